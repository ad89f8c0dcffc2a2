"""From text to a model that can be queried: `plm ngram count` beside KenLM's lmplz, at order 4.

Each is timed as a whole command, on synthetic Zipf text. lmplz and build_binary are taken from PATH if they
are there, and are otherwise built into .tools/. The default size needs about 8 GB of disk.

Example: tests/bench/run.sh ngram.counting --trie
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from plm.files.atomic import atomic_write
from plm.ngram.store import CountStore
from tests.bench.ngram.measure import COUNT_COMMAND, folder_bytes, measure
from tests.bench.ngram.synthetic import vocabulary, zipf_text

VOCABULARY, EXPONENT = 500_000, 1.18
MIN_SPEED_UP = 5


def kenlm_program(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    script = Path(__file__).resolve().with_name("build_kenlm.sh")
    subprocess.run([script], stdout=sys.stderr, check=True)
    return script.parents[3] / ".tools/kenlm/bin" / name


def synthetic_file(folder: Path, millions: int) -> Path:
    path = folder / f"zipf-{millions}M.txt"
    if not path.exists():
        with atomic_write(path, binary=True) as file:
            file.writelines(zipf_text(vocabulary(VOCABULARY), millions * 10**6, exponent=EXPONENT))
    return path


def arpa_sizes(path: Path) -> list[int]:
    with path.open("rb") as file:
        return [int(line.split(b"=")[1]) for line in file.readlines(200) if line.startswith(b"ngram ")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--millions", type=int, default=50, help="millions of words")
    parser.add_argument("--folder", type=Path, default="exp/bench", help="keeps the text for the next run")
    parser.add_argument("--trie", action="store_true", help="also turn lmplz's ARPA file into a trie")
    args = parser.parse_args()

    lmplz, text = kenlm_program("lmplz"), synthetic_file(args.folder, args.millions)
    with tempfile.TemporaryDirectory(dir=args.folder) as temporary:
        work = Path(temporary)
        store, arpa, trie = work / "store", work / "lm.arpa", work / "lm.trie"
        measure([*COUNT_COMMAND, "-", "--out", store], [b"compile the code once\n"])
        with text.open("rb") as file:  # both find the text in the page cache
            while file.read(1 << 24):
                pass
        ours = measure([*COUNT_COMMAND, text, "--out", store])
        options = ["-o", "4", "-S", "4G", "--discount_fallback"]
        theirs = measure([lmplz, *options, "-T", work, "--text", text, "--arpa", arpa])
        rows = [("plm ngram count", ours, folder_bytes(store)), ("lmplz", theirs, arpa.stat().st_size)]
        if args.trie:
            cost = measure([kenlm_program("build_binary"), "-T", work, "trie", arpa, trie])
            rows.append(("then build_binary trie", cost, trie.stat().st_size))
        sizes = [level.size for level in CountStore(store).levels]
        if arpa_sizes(arpa) != [sizes[0] + 1, *sizes[1:]]:  # lmplz also lists <unk>
            sys.exit(f"the numbers of n-grams differ: {sizes} here, {arpa_sizes(arpa)} from lmplz")

    print(f"{args.millions}M words of synthetic text, {sum(sizes):,} n-grams\n")
    print("| Command | Wall time, s | CPU time, s | Peak memory, GB | Bytes per n-gram |")
    print("| --- | --- | --- | --- | --- |")
    for name, (seconds, cpu_seconds, peak), size in rows:
        print(f"| {name} | {seconds:.1f} | {cpu_seconds:.1f} | {peak / 1e9:.2f} | {size / sum(sizes):.2f} |")
    speed_up, memory = theirs.seconds / ours.seconds, ours.peak_bytes / theirs.peak_bytes
    print(f"\n{speed_up:.1f} times as fast as lmplz, in {memory:.0%} of its memory")
    if speed_up < MIN_SPEED_UP or memory > 1:
        sys.exit(f"missed the target: {MIN_SPEED_UP} times as fast, in no more memory")


if __name__ == "__main__":
    main()
