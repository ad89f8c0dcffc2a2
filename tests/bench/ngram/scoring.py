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
model, lines = kenlm.Model(sys.argv[1]), json.load(sys.stdin)
lists, seconds = [line.split() for line in lines], {{"lines": [], "word lists": []}}
for _ in range({ROUNDS}):
    for form, batch in ("lines", lines), ("word lists", map(" ".join, lists)):  # it takes only strings
        start = time.process_time()
        scores = list(map(model.score, batch))
        seconds[form].append(time.process_time() - start)
print(json.dumps([seconds, scores]))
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
        batches = {"lines": lines, "word lists": lists}
        ours, theirs = dict.fromkeys(batches, math.inf), dict.fromkeys(batches, math.inf)
        for _ in range(TURNS):
            peer = subprocess.run(
                command, input=json.dumps(lines), capture_output=True, text=True, check=True
            )
            peer_seconds, expected = json.loads(peer.stdout)
            for form, batch in batches.items():
                seconds, scores = least_seconds(model.score, batch, ROUNDS)
                np.testing.assert_allclose(scores / math.log(10), expected, rtol=1e-5, atol=1e-4)
                ours[form], theirs[form] = min(ours[form], seconds), min(theirs[form], *peer_seconds[form])
    tokens = sum(map(len, lists)) + len(lists)
    print(f"{ngrams:,} n-grams, read from ARPA in {reading:.2f} s; {tokens:,} tokens")
    for form in batches:
        times = f"kenlm {1e9 * theirs[form] / tokens:.0f}, plm {1e9 * ours[form] / tokens:.0f} ns per token"
        print(f"{form}: {times}; {theirs[form] / ours[form]:.2f} times as fast")
    if min(theirs[form] / ours[form] for form in batches) < REQUIRED_RATIO:
        sys.exit(f"plm is less than {REQUIRED_RATIO} times as fast")


if __name__ == "__main__":
    main()
