"""Holding utterances out of a training set, with equal sentences kept together."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from plm.corpora.corpus import Record

_ENOUGH_SPEAKERS = 6
_MOST_SHARES = 2  # of a held-out set's words, from one speaker


def hold_out(
    pool: Sequence[Record], *, words: float, max_seconds: float, min_words: int, taken: Collection[str]
) -> tuple[list[Record], list[Record]]:
    """What stays in `pool`, and about `words` words held out, none of them a sentence in `taken`.

    Sentences are drawn in the order of their hashes, so file names and order make no difference. Those
    that are too long, too short or too frequent come last, and are drawn only if nothing else was.
    """
    groups: defaultdict[str, list[Record]] = defaultdict(list)
    for record in pool:
        groups[record["text"]].append(record)
    size = {text: len(text.split()) * len(group) for text, group in groups.items()}
    unfit = {
        text
        for text, group in groups.items()
        if size[text] > words
        or len(text.split()) < min_words
        or any(record["duration"] > max_seconds for record in group)
    }
    order = sorted(
        groups.keys() - taken, key=lambda text: (text in unfit, hashlib.sha256(text.encode()).digest())
    )
    held: set[str] = set()
    for text in order[: len(groups) - 1]:
        if held and (words <= 0 or text in unfit):
            break
        held.add(text)
        words -= size[text]
    return [r for r in pool if r["text"] not in held], [r for r in pool if r["text"] in held]


def _speaker_words(pool: Sequence[Record]) -> Counter[str]:
    size: Counter[str] = Counter()
    for record in pool:
        if "speaker" in record:
            size[record["speaker"]] += len(record["text"].split())
    return size


def has_enough_speakers(pool: Sequence[Record], *, words: float) -> bool:
    """Whether there are speakers to fill two sets of `words` words, none of whom would take too much away."""
    size = _speaker_words(pool)
    small = [count for count in size.values() if count <= _MOST_SHARES * words]
    return len(size) >= _ENOUGH_SPEAKERS and sum(small) >= (2 + _MOST_SHARES) * words


def hold_out_speakers(pool: Sequence[Record], *, words: float) -> tuple[list[Record], list[Record]]:
    """What stays in `pool`, and whole speakers with about `words` words, drawn by their names' hashes.

    Speakers who said far more than that come last.
    """
    size, held, most = _speaker_words(pool), set(), _MOST_SHARES * words
    order = sorted(size, key=lambda name: (size[name] > most, hashlib.sha256(name.encode()).digest()))
    for speaker in order[:-1]:
        if words > 0:
            held.add(speaker)
            words -= size[speaker]
    return [r for r in pool if r.get("speaker") not in held], [r for r in pool if r.get("speaker") in held]
