"""What a user names as audio: sound files, and corpora of any kind, with or without transcripts."""

import logging
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from plm.audio.files import is_audio
from plm.corpora.corpus import Corpus, ReadOptions
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.files.ids import as_id, file_id
from plm.text.normalise import Normaliser

log = logging.getLogger(__name__)


def read_sources(paths: Sequence[Path], normaliser: Normaliser | None = None) -> Corpus:
    """Return all their utterances. A sound file is one, named after it. An unknown `text` is empty."""
    merged = Corpus(paths[0])
    for path in paths:
        if path.is_file() and is_audio(path):
            corpus = _read_sound_file(path)
        else:
            corpus = read_corpus(path, ReadOptions(needs_text=False), normaliser)
        merged.dropped.add(corpus.dropped)
        merged.has_unreadable_audio |= corpus.has_unreadable_audio
        for line in corpus.describe_dropped():
            log.warning("%s: %s", path, line)
        for key, supervision in corpus.supervisions.items():
            recording = corpus.recordings[supervision["recording_id"]]
            supervision["id"] = key = as_id(normalize("NFC", key))
            if (
                key in merged.supervisions
                or merged.recordings.setdefault(recording["id"], recording) != recording
            ):
                raise InputError(
                    f"{path}: the name {key!r} is taken by an earlier input; run them separately"
                )
            merged.supervisions[key] = supervision
    return merged


def _read_sound_file(path: Path) -> Corpus:
    corpus, key = Corpus(path, needs_text=False), file_id(path)
    corpus.add_recording(key, path)
    if not corpus.recordings.get(key, {}).get("duration"):
        raise InputError(f"{path}: holds no audio that can be read; export it again")
    corpus.add_utterance(key, key, "")
    return corpus
