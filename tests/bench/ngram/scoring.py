"""CPU time to score sentences from Python, against the kenlm module on the same model.

Nine lines in ten make the model, and the tenth is scored. The text should not be sorted.

Example: tests/bench/run.sh ngram.scoring news.txt
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from plm.files.lines import read_lines
from plm.ngram.arpa_write import write_arpa
from plm.ngram.count import count_sentences
from plm.ngram.load import load_model, load_trie
from plm.text.words import split_words

TURNS = 5  # the two take turns, so that both meet the same load on the machine
ROUNDS = 10
REQUIRED_RATIO = 2
PEER = f"""
import json, sys, time, kenlm
model, lines, seconds = kenlm.Model(sys.argv[1]), json.load(sys.stdin), []
for _ in range({ROUNDS}):
    start = time.process_time()
    scores = list(map(model.score, lines))
    seconds.append(time.process_time() - start)
print(json.dumps([min(seconds), scores]))
"""


def least_seconds(function, argument, rounds):
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        result = function(argument)
        seconds.append(time.process_time() - start)
    return min(seconds), result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("--order", type=int, default=4)
    args = parser.parse_args()
    sentences = [split_words(line) for _, line in read_lines(args.text)]
    lines = [" ".join(words) for words in sentences[::10]]
    lists = [line.split() for line in lines]
    del sentences[::10]
    with tempfile.TemporaryDirectory() as folder:
        store, arpa = Path(folder) / "counts", Path(folder) / "lm.arpa"
        ngrams = sum(level.size for level in count_sentences(sentences, store, order=args.order).levels)
        write_arpa(load_trie(store), arpa)
        reading, model = least_seconds(load_model, arpa, 2)
        command = [os.environ["PEERS_PYTHON"], "-c", PEER, arpa]
        best = dict.fromkeys(["kenlm", "plm, lines", "plm, word lists"], math.inf)
        for _ in range(TURNS):
            peer = subprocess.run(
                command, input=json.dumps(lines), capture_output=True, text=True, check=True
            )
            seconds, expected = json.loads(peer.stdout)
            best["kenlm"] = min(best["kenlm"], seconds)
            for name, batch in ("plm, lines", lines), ("plm, word lists", lists):
                seconds, scores = least_seconds(model.score, batch, ROUNDS)
                np.testing.assert_allclose(scores / math.log(10), expected, rtol=1e-5, atol=1e-4)
                best[name] = min(best[name], seconds)
    tokens = sum(map(len, lists)) + len(lists)
    print(f"{ngrams:,} n-grams, read from ARPA in {reading:.2f} s; {tokens:,} tokens")
    for name, seconds in best.items():
        print(
            f"{name}\t{1e9 * seconds / tokens:.0f} ns per token\t{best['kenlm'] / seconds:.2f} times as fast"
        )
    if best.pop("kenlm") / max(best.values()) < REQUIRED_RATIO:
        sys.exit(f"plm is less than {REQUIRED_RATIO} times as fast")


if __name__ == "__main__":
    main()
