"""How well `plm align` finds utterances in long recordings whose transcripts have been corrupted.

DATA is a Kaldi directory whose `segments` give the true times, several to a recording.

Example: tests/bench/run.sh aligning DATA --model exp/mboshi/model
"""

import argparse
import random
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from plm import Aligner, AlignOptions
from plm.aligning.inputs import audio_path
from plm.annotations.document import Passage
from plm.corpora.corpus import ReadOptions
from plm.corpora.speech import read_corpus

KINDS = ("unread", "replaced", "reworded", "word changed", "word added", "word missing")
THRESHOLDS = (6, 8, 10, 12, 14, 16, 20)


def corrupt(words, kind, others, rng):
    """The new words, and the runs of places that make an utterance wrong if it holds one."""
    other = rng.choice([one for one in others if len(set(one) & set(words)) < len(words) / 2])
    if kind in ("unread", "replaced"):
        return other, [{at} for at in range(len(other))]

    def new():
        return rng.choice(sorted(set(rng.choice(others)) - set(words)) or ["mama"])

    at = rng.randrange(1, len(words) - 1)
    if kind == "word missing":
        return words[:at] + words[at + 1 :], [{at - 1, at}]
    if kind == "word added":
        return [*words[:at], new(), *words[at:]], [{at}]
    places = {at} if kind == "word changed" else set(rng.sample(range(len(words)), max(2, len(words) // 3)))
    return [new() if n in places else word for n, word in enumerate(words)], [{n} for n in places]


def script(records, others, rng, share):
    """Each passage's words, kind of fault, faulty places and true segment."""
    for record in records:
        words = record["text"].split()
        kind = rng.choice([*KINDS, "unwritten"]) if len(words) > 2 and rng.random() < share else ""
        if kind in KINDS:
            yield *corrupt(words, kind, others, rng), kind, record
        if kind in ("", "unread"):
            yield words, [], "", record


def measure(align, recordings, share, rounds=1):
    """Each kind's doubts, inf where dropped whatever the threshold; and the errors in time."""
    rng, doubts, errors = random.Random(0), defaultdict(list), defaultdict(list)
    others = [record["text"].split() for records in recordings.values() for record in records]
    for key, records in [*recordings.items()] * rounds:
        if not (rows := list(script(records, others, rng, share))):
            continue
        parts = defaultdict(list)
        for one in align(key, [Passage(" ".join(row[0]), str(n)) for n, row in enumerate(rows)]).utterances:
            parts[int(one.passage.name)].append(one)
        for n, (_, wrong, kind, record) in enumerate(rows):
            first, bad = 0, []
            begin, end = record["start"], record["start"] + record["duration"]
            for one in parts[n]:
                places = set(range(first, first := first + len(one.text.split())))
                doubt = np.inf if one.fault else one.doubt
                if not kind:
                    doubts["good"].append(doubt)
                    if doubt <= AlignOptions.max_doubt:
                        errors["overrun"].append(max(begin - one.words[0].begin, one.words[-1].end - end, 0))
                elif any(run <= places for run in wrong):
                    bad.append(doubt)
            doubts[kind] += [min(bad)] if bad else []
            if not share and n and parts[n][0].words and parts[n - 1][-1].words:
                left, right = parts[n - 1][-1], parts[n][0]
                errors["boundary"].append(abs((left.end + right.begin) / 2 - begin))
                errors["in pause"].append(left.words[-1].end - 0.1 <= begin <= right.words[0].begin + 0.1)
    return doubts, errors


def report(doubts):
    print("kept, %", *(f"{kind} ({len(doubts[kind])})" for kind in ("good", *KINDS)), sep="\t")
    for limit in THRESHOLDS:
        kept = (100 * np.mean(np.array(doubts[kind]) <= limit) for kind in ("good", *KINDS))
        print(f"doubt {limit}", *(f"{share:.1f}" for share in kept), sep="\t")


class Remembering:
    """An acoustic model that computes a recording's posteriors once for all its transcripts."""

    def __init__(self, model):
        self.model, self.seen = model, {}
        self.tokens, self.sample_rate, self.frame_seconds = (
            model.tokens,
            model.sample_rate,
            model.frame_seconds,
        )

    def posteriors(self, utterances):
        for key, samples in utterances:
            if (digest := hash(samples.tobytes())) not in self.seen:
                self.seen[digest] = next(self.model.posteriors([(key, samples)]))[1]
            yield key, self.seen[digest]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--lexicon")
    parser.add_argument("--rounds", type=int, default=2, help="corrupted transcripts of each recording")
    args = parser.parse_args()
    corpus, recordings = read_corpus(args.data, ReadOptions()), defaultdict(list)
    for record in sorted(corpus.supervisions.values(), key=lambda record: record["start"]):
        recordings[audio_path(corpus, record)].append(record)
    aligner = Aligner(args.model, lexicon=args.lexicon, options=AlignOptions(max_doubt=np.inf))
    aligner.acoustic = Remembering(aligner.acoustic)
    started = time.process_time()
    doubts, errors = measure(aligner, recordings, 0)
    hours = sum(record["duration"] for record in corpus.recordings.values()) / 3600
    print(f"true transcripts: {(time.process_time() - started) / hours:.0f} CPU seconds an hour")
    print(f"  kept {100 * np.mean(np.array(doubts['good']) <= AlignOptions.max_doubt):.1f}%")
    print("  boundary error, median and 95th centile:", np.percentile(errors["boundary"], (50, 95)).round(2))
    print(f"  true boundary within 0.1 s of the pause found: {100 * np.mean(errors['in pause']):.1f}%")
    doubts, errors = measure(aligner, recordings, 0.5, args.rounds)
    report(doubts)
    print(f"good and kept, but over 0.25 s outside: {100 * np.mean(np.array(errors['overrun']) > 0.25):.1f}%")


if __name__ == "__main__":
    main()
