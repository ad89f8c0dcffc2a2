"""CPU time and peak memory of a process that loads an ARPA file, against the kenlm module.

If the file does not exist, lmplz first writes a 4-gram of synthetic text there, of about 340 MB.

Example: tests/bench/run.sh ngram.loading big.arpa
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.bench.ngram.measure import measure
from tests.bench.ngram.synthetic import vocabulary, zipf_text

TYPES, SHORT_TYPES = 200_000, 8190  # made-up words of under three syllables are passed over
TINY = """\\data\\
ngram 1=3
ngram 2=1

\\1-grams:
-1\t<unk>
-9\t<s>
-1\t</s>

\\2-grams:
-1\t<s> </s>

\\end\\
"""
OURS = "import sys; from plm.ngram.load import load_model; load_model(sys.argv[1])"
PEER = "import sys, kenlm; kenlm.Model(sys.argv[1])"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arpa", type=Path)
    parser.add_argument("--words", type=int, default=3_750_000, help="of synthetic text")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not args.arpa.exists():
            text = zipf_text(vocabulary(SHORT_TYPES + TYPES)[SHORT_TYPES:], args.words, exponent=1.1)
            measure(
                ["lmplz", "-o", "4", "-S", "1G", "-T", folder, "--discount_fallback", "--arpa", args.arpa],
                text,
            )
        (tiny := Path(folder) / "tiny.arpa").write_text(TINY, encoding="utf-8")
        commands = {"plm": [sys.executable, "-c", OURS], "kenlm": [os.environ["PEERS_PYTHON"], "-c", PEER]}
        measure([*commands["plm"], tiny])  # compiles
        costs = {
            name: [measure([*command, path]) for path in (args.arpa, tiny)]
            for name, command in commands.items()
        }
    print(f"{args.arpa.stat().st_size / 1e6:.0f} MB of ARPA")
    for name, (whole, start) in costs.items():
        print(
            f"{name}: {whole.cpu_seconds:.1f} s and {whole.peak_bytes / 1e6:.0f} MB, "
            f"of which start-up takes {start.cpu_seconds:.1f} s and {start.peak_bytes / 1e6:.0f} MB"
        )


if __name__ == "__main__":
    main()
