"""What has been measured in a corpus's sound, kept so that a later run decodes only what is new."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.audio.fingerprints import Fingerprint, KnownUtterances
from plm.corpora.channels import channel_choices, recording_sound
from plm.corpora.corpus import Record, span_of
from plm.corpora.identity import Digest
from plm.tasks.digests import Memo, digest_of

RATE = 16000


class Spoken(NamedTuple):
    """A supervision with its recording."""

    recording: Record
    record: Record


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


class Measurements:
    """Results go into `memo`, which the caller saves, under the content of their sound files."""

    def __init__(self, digest: Digest = _content, memo: Memo | None = None) -> None:
        self._digest, self._memo = cache(digest), memo or Memo(None)

    def content(self, recording: Record) -> str:
        return digest_of([self._digest(Path(source["source"])) for source in recording["sources"]])[:16]

    def measure(self, recording: Record, question: Any, answer: Callable[[], list[Any]]) -> list[Any]:
        """Return what `answer` gave for this sound and question. Both must be fit for JSON."""
        layout = [source["channels"] for source in recording["sources"]]
        key = digest_of([self.content(recording), layout, question])[:24]
        if not self._memo.get(key):
            self._memo.put(key, answer())
        return self._memo.get(key)

    def bits(self, one: Spoken, *, loud: bool = False) -> np.ndarray:
        """Return an utterance's fingerprint. Ask `in_order`, so that each file is decoded once."""
        span, channels = span_of(one.record), channel_choices(one.record)[0]

        def listen() -> list[str]:
            fingerprint = Fingerprint(RATE)
            fingerprint.add(recording_sound(one.recording).stretch(*span, RATE, channels))
            return [as_text(fingerprint.bits()), as_text(fingerprint.loud_bits())]

        all_bits, loud_bits = self.measure(one.recording, [span, channels], listen)
        return as_bits(loud_bits if loud else all_bits)

    def index(self, utterances: Iterable[Spoken]) -> KnownUtterances:
        return KnownUtterances([self.bits(one, loud=True) for one in in_order(utterances)])


def in_order(utterances: Iterable[Spoken]) -> Sequence[Spoken]:
    return sorted(utterances, key=lambda one: (one.recording["id"], one.record["start"]))


def as_text(bits: np.ndarray) -> str:
    return b64encode(bits.tobytes()).decode()


def as_bits(text: str) -> np.ndarray:
    return np.frombuffer(b64decode(text), np.uint32)
