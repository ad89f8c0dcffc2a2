"""Count a billion distinct n-grams within 8 GB of memory: a real text, then synthetic text from a pipe.

The likeliest synthetic words are the real text's, so real histories get synthetic successors. It needs about
14 GB of disk while it runs.

Example: tests/bench/run.sh ngram.billion DATA/swahili/lm_news.txt --out exp/bench/billion
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from plm.files.lines import read_lines
from plm.ngram.store import CountStore
from plm.text.words import split_words
from tests.bench.ngram.measure import COUNT_COMMAND, folder_bytes, measure
from tests.bench.ngram.synthetic import vocabulary, zipf_text

VOCABULARY, EXPONENT = 500_000, 0.9
MIN_NGRAMS, MAX_BYTES = 10**9, 8 * 10**9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path, help="real text, a sentence a line")
    parser.add_argument("--out", type=Path, default="exp/bench/billion", help="the store to write")
    parser.add_argument("--words", type=int, default=420_000_000, help="synthetic words")
    args = parser.parse_args()

    real = Counter(word for _, line in read_lines(args.text) for word in split_words(line))
    words = vocabulary(VOCABULARY, [word for word, _ in real.most_common()])
    command = [*COUNT_COMMAND, args.text, "-", "--order", "4", "--out", args.out]
    cost = measure(command, zipf_text(words, args.words, exponent=EXPONENT))

    sizes = [level.size for level in CountStore(args.out).levels]
    stored = folder_bytes(args.out)
    print(f"words: {real.total():,} real, {args.words:,} synthetic")
    for order, size in enumerate(sizes, 1):
        print(f"{order}-grams: {size:,}")
    print(f"distinct n-grams: {sum(sizes):,}")
    print(f"on disk: {stored / 1e9:.2f} GB, {stored / sum(sizes):.2f} bytes per n-gram")
    print(f"peak memory: {cost.peak_bytes / 1e9:.2f} GB")
    print(f"time: {cost.seconds:.0f} s with making the text; {cost.cpu_seconds:.0f} s of CPU for counting")
    if sum(sizes) < MIN_NGRAMS or cost.peak_bytes > MAX_BYTES:
        sys.exit(f"missed the target: {MIN_NGRAMS:,} n-grams within {MAX_BYTES / 1e9:.0f} GB")


if __name__ == "__main__":
    main()
