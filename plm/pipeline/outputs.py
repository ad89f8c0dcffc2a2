"""The files that a decode can write beside the words: times, n-best lists, and words to review."""

import json
import math
from collections import Counter, defaultdict, deque
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from plm.annotations.nist import ctm_line
from plm.files.atomic import atomic_write
from plm.files.sheets import write_sheet
from plm.lattice.paths import best_texts, path_words
from plm.lattice.word import Word, stretches
from plm.pipeline.stream import Stream
from plm.pipeline.transcript import Transcript

_CAPTION_WORDS = 20


class Output(Protocol):
    def add(self, key: str, transcript: Transcript) -> None: ...

    def write(self) -> None: ...


class Ctm:
    """NIST's lines of `id channel begin duration word confidence`, sorted as sclite wants them."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        self._words: dict[str, list[Word]] = {}

    def add(self, key: str, transcript: Transcript) -> None:
        self._words[key] = transcript.words

    def write(self) -> None:
        with atomic_write(self._path) as file:
            for key in sorted(self._words):
                for word in self._words[key]:
                    print(ctm_line(key, word), file=file)


def describe_word(word: Word) -> dict[str, Any]:
    return {
        "word": word.word,
        "pronunciation": word.pronunciation,
        "begin": round(word.begin, 3),
        "end": round(word.end, 3),
        "confidence": round(word.confidence or 0.0, 4),
    }


def describe(transcript: Transcript, nbest: int = 0) -> dict[str, Any]:
    """Return a transcript as JSON data. Scores are natural logs; one that is -inf becomes null."""
    words = list(map(describe_word, transcript.words))
    result = {"text": transcript.text, "partial": transcript.partial, "words": words}
    if nbest:
        paths = best_texts(transcript.lattice, nbest)
        result["nbest"] = [_describe_path(transcript, text, arcs) for text, arcs in paths.items()]
    return result


def _describe_path(transcript: Transcript, text: str, arcs: np.ndarray) -> dict[str, Any]:
    """The words are listed where the text's spaces do not show them, since rescoring needs them."""
    _, score, parts = transcript.hypothesis(text, arcs)
    result: dict[str, Any] = {"text": text, "score": round(score, 3)}
    if (words := path_words(transcript.lattice, arcs)) != text.split():
        result["words"] = words
    return result | {name: round(part, 3) if math.isfinite(part) else None for name, part in parts.items()}


def describe_stream(stream: Stream, pieces: Iterable[ArrayLike]) -> Iterator[dict[str, Any]]:
    """Feed the pieces, and yield JSON data of what each one changes. The last has all the words too."""
    recent: deque[Word] = deque(maxlen=_CAPTION_WORDS)

    def news() -> dict[str, Any]:
        update = stream.update()
        settled, tentative = update.settled, update.tentative
        recent.extend(settled)
        return {
            "settled": " ".join(stretches(settled)),
            "tentative": " ".join(stretches(tentative)),
            "text": " ".join(stretches([*recent, *tentative][-_CAPTION_WORDS:])),
            "segments": list(map(describe, update.segments)),
        }

    for piece in pieces:
        stream.feed(piece)
        yield {"final": False} | news()
    whole = describe(stream.finish())
    yield {"final": True} | news() | whole


class JsonLines:
    """One object per utterance: its id and what `describe` gives."""

    def __init__(self, path: str | Path, nbest: int) -> None:
        self._path, self._nbest = path, nbest
        self._lines: list[str] = []

    def add(self, key: str, transcript: Transcript) -> None:
        self._lines.append(json.dumps({"id": key} | describe(transcript, self._nbest), ensure_ascii=False))

    def write(self) -> None:
        with atomic_write(self._path) as file:
            file.writelines(f"{line}\n" for line in self._lines)


class UnlistedWords:
    """The words that were heard but are not in the lexicon, for a linguist to review."""

    def __init__(self, path: str | Path, lexicon: Container[str], writing_system: str = "") -> None:
        self._path, self._lexicon, self._writing_system = path, lexicon, writing_system
        self._heard: dict[str, list[tuple[str, Word]]] = defaultdict(list)

    def add(self, key: str, transcript: Transcript) -> None:
        for word in transcript.words:
            if word.word not in self._lexicon:
                self._heard[word.word].append((key, word))

    def rows(self) -> list[tuple[str, str, int, float, str]]:
        """Rank the words by their summed confidences: how often each is expected to have been said."""
        rows = []
        for spelling, heard in self._heard.items():
            variants = Counter(" ".join(word.pronunciation) for _, word in heard).most_common()
            places = "; ".join(f"{key} {word.begin:.2f}-{word.end:.2f}" for key, word in heard)
            expected = round(sum(word.confidence or 0.0 for _, word in heard), 3)
            rows.append((spelling, "; ".join(phones for phones, _ in variants), len(heard), expected, places))
        return sorted(rows, key=lambda row: (-row[3], row[0]))

    def write(self, path: str | Path | None = None) -> None:
        """Write LIFT if the file's name ends in `.lift`, or else a table."""
        from plm.lexicon.lift import NewEntry, is_lift_name, write_lift

        if not is_lift_name(path := path or self._path):
            write_sheet(path, ["word", "pronunciations", "count", "confidence", "times"], self.rows())
            return
        entries = []
        for word, variants, count, confidence, places in self.rows():
            # Units that only spell the word are letters or pieces, and no IPA.
            ipa = [one for one in variants.replace(" ", "").split(";") if one and one.strip("▁") != word]
            note = f"Heard by plm, and not checked. Count: {count}. Confidence: {confidence}. At: {places}"
            entries.append(NewEntry(word, ipa, note))
        write_lift(path, entries, self._writing_system)
