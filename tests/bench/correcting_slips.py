"""Spoil 5% of an experiment's transcripts, and count those that `plm doubts` finds.

By default the speech is dev's and test's, which the scored model has not learnt. With --trained it is the
training speech, and a quick head that is trained on the slips stands for the model.

Example: python -m tests.bench.correcting_slips exp/mboshi --trained --every 5
"""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np

from plm.acoustic.posteriors import read_posteriors
from plm.acoustic.quick_head import QuickHead
from plm.correcting.differences import Comparison
from plm.correcting.listeners import held_out_posteriors
from plm.lexicon.entries import read_lexicon
from plm.text.normalise import Normaliser
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts
from tests.bench.slips import Slips
from tests.bench.stored_speech import read_speech

SHARE = 0.05
PLAIN = Normaliser("und")


def count(doubts, kinds):
    """Count the slips of each kind, and the false alarms, in each list."""
    order = np.argsort(-np.array(doubts), kind="stable")
    lengths = {
        "default": sum(doubt > 1 for doubt in doubts),
        "top 5%": len(order) // 20,
        "top 10%": len(order) // 10,
    }
    lists = {"all": order} | {name: order[:length] for name, length in lengths.items()}
    return Counter((name, kinds.get(number, "right")) for name, listed in lists.items() for number in listed)


def show(title, counts):
    print(f"{title}: {', '.join(Slips.KINDS)}; all slips; right transcripts")
    for name in ("all", "default", "top 5%", "top 10%"):
        found = [counts[name, kind] for kind in Slips.KINDS]
        print(f"  {name}: {found}; {sum(found)}; {counts[name, 'right']}", flush=True)


def held_out(said, posteriors, tokens, lexicon, text, seeds):
    counts = Counter()
    for seed in seeds:
        written, kinds = Slips(said, random.Random(seed)).spoil(SHARE)
        found = Comparison([*written, *text], tokens, lexicon, PLAIN).worst([posteriors])
        counts += count([one.doubt for one in found], kinds)
    show("Held-out speech", counts)


def trained(speech, seed, epochs):
    written, kinds = Slips([one.words for one in speech.train], random.Random(seed)).spoil(SHARE)
    comparison, frames = (
        Comparison(written, speech.tokens, speech.lexicon, PLAIN),
        [one.frames for one in speech.train],
    )
    head, targets = QuickHead(frames[0].shape[1], speech.tokens, seed), comparison.targets()
    head.learn(frames, targets, epochs)
    own, others = head.posteriors(frames), held_out_posteriors(frames, targets, speech.tokens)
    for title, opinions in ("The model alone", [own]), ("With the second opinion", [own, others]):
        show(title, count([one.doubt for one in comparison.worst(opinions)], kinds))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("exp", type=Path)
    parser.add_argument("--splits", nargs="+", default=["dev", "test"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trained", action="store_true")
    parser.add_argument("--every", type=int, default=1, help="take one in so many training utterances")
    parser.add_argument("--epochs", type=int, default=10)
    args = parser.parse_args()
    if args.trained:
        speech = read_speech(args.exp, args.every)
        for seed in range(args.seeds):
            trained(speech, seed, args.epochs)
        return
    said, posteriors = [], []
    for split in args.splits:
        stored = read_posteriors(args.exp / f"posteriors/{split}.npz")
        for key, words in read_transcripts(args.exp / f"data/{split}/text").items():
            said.append(list(words))
            posteriors.append(stored[key].astype(np.float32))
    tokens, lexicon = read_tokens(args.exp / "tokens.txt"), read_lexicon(args.exp / "lang/lexicon.txt")
    text = read_transcripts(args.exp / "data/train/text").values()
    held_out(said, posteriors, tokens, lexicon, text, range(args.seeds))


if __name__ == "__main__":
    main()
