"""`plm transcribe --speakers` on scenes that are joined from their lines: the words' speakers, and the time.

Each SPLIT is a folder of manifests. With --model the words are those that it hears, and a word's true speaker
is whoever speaks at its middle. Without, they are the transcript's, spread over the sound of their line.
Voices are named from the model's own, or from the split that --names gives.

Example: tests/bench/run.sh speakers exp/czech/data/dev exp/czech/data/test --model exp/czech/scored-model
"""

import argparse
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from plm import Document, Segment, Transcriber
from plm.acoustic.long_audio import sound_of
from plm.annotations.unnamed import is_unnamed
from plm.speakers.enrolment import enrol_splits
from plm.speakers.known import read_voices
from plm.speakers.labelling import with_speakers
from tests.bench.scenes import RATE, joined, scenes_of


def draft_of(turns):
    """Cut the words into segments of 5 seconds, whoever said them."""
    words = sorted((word for turn in turns for word in turn.words), key=lambda word: word.begin)
    groups = (tuple(own) for _, own in groupby(words, lambda word: word.begin // 5))
    return Document(
        [Segment(own[0].begin, max(one.end for one in own), "", own, checked=False) for own in groups]
    )


def pairs_of(document, turns):
    """Count the words by their true speaker and their given one."""
    own = {word: turn.speaker for turn in turns for word in turn.words}

    def speaker(word):
        middle = (word.begin + word.end) / 2
        return own.get(word) or min(turns, key=lambda one: max(one.begin - middle, middle - one.end)).speaker

    return Counter((speaker(word), one.speaker) for one in document.segments for word in one.words)


def matched(pairs):
    """Count the words that are right under the best one-to-one pairing of speakers."""
    true, given = (sorted(set(side)) for side in zip(*pairs, strict=True))
    table = np.array([[pairs[one, other] for other in given] for one in true])
    return table[linear_sum_assignment(-table)].sum()


def timed(spent, name, function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    spent[name] += time.process_time() - start
    return result


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("splits", nargs="+", type=Path, metavar="SPLIT")
    parser.add_argument("--model")
    parser.add_argument("--names", type=Path, metavar="SPLIT")
    args = parser.parse_args()
    transcriber, known = args.model and Transcriber(args.model), {}
    if args.names:
        known = enrol_splits([[args.names / f"{kind}.jsonl.gz" for kind in ("recordings", "supervisions")]])
    elif transcriber and transcriber.model.voices:
        known = read_voices(transcriber.model.voices)
    (recordings, scenes), spent, rows, naming = scenes_of(args.splits), Counter(), [], Counter()
    for name, lines in sorted(scenes.items()):
        samples, turns = joined(name, recordings, lines)
        count, sound = len({turn.speaker for turn in turns}), sound_of(samples, RATE)
        if transcriber and not rows:
            with_speakers(transcriber(samples[: 20 * RATE], RATE), sound)  # loads and compiles
        draft = timed(spent, "transcribing", transcriber, samples, RATE) if transcriber else draft_of(turns)
        if not draft.words:
            continue
        found = pairs_of(timed(spent, "speakers", with_speakers, draft, sound, "auto", known), turns)
        given, number = pairs_of(with_speakers(draft, sound, count), turns), len({one for _, one in found})
        rows.append((count, number, found.total(), matched(found), matched(given)))
        spent["audio"] += len(samples) / RATE
        for (true, label), words in found.items():
            outcome = "no name" if is_unnamed(label) else "their name" if label == true else "another's name"
            naming["known" if true in known else "strange", outcome] += words
        print(
            name,
            "voices {}, found {}; words {}, right {}, with the number given {}".format(*rows[-1]),
            flush=True,
        )
    table = np.array(rows)
    for label, own in (
        ("all", table),
        ("up to 2", table[table[:, 0] <= 2]),
        ("3 or more", table[table[:, 0] > 2]),
    ):
        words, auto, given = own[:, 2:].sum(0)
        print(
            f"{label}: {len(own)} scenes, {np.sum(own[:, 0] == own[:, 1])} with the right number; "
            f"{words} words, {auto / max(words, 1):.1%} right, "
            f"{given / max(words, 1):.1%} with the number given"
        )
    for (kind, outcome), words in sorted(naming.items()) if known else ():
        print(f"words of {kind} voices with {outcome}: {words}")
    print("seconds:", ", ".join(f"{name} {seconds:.1f}" for name, seconds in spent.items()))


if __name__ == "__main__":
    main()
