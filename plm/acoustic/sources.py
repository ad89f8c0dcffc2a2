"""What a user names as audio: sound files, and corpora of any kind, with or without transcripts."""

import logging
from collections.abc import Sequence
from pathlib import Path

from plm.audio.files import is_audio
from plm.corpora.corpus import Corpus, ReadOptions
from plm.corpora.speech import read_corpus
from plm.errors import InputError
from plm.files.names import readable
from plm.text.normalise import Normaliser
from plm.text.words import split_words

log = logging.getLogger(__name__)


def read_sources(paths: Sequence[Path], normaliser: Normaliser | None = None) -> Corpus:
    """All their utterances. A sound file is one, named after the file; `text` is empty where unknown."""
    merged = Corpus(paths[0])
    for path in paths:
        if path.is_file() and is_audio(path):
            corpus = _read_sound_file(path)
        else:
            corpus = read_corpus(path, ReadOptions(needs_text=False), normaliser)
        for reason, keys in corpus.dropped.items():
            merged.dropped[reason] += keys
        for line in corpus.describe_dropped():
            log.warning("%s: %s", path, line)
        for key, supervision in corpus.supervisions.items():
            recording = corpus.recordings[supervision["recording_id"]]
            supervision["id"] = key = "_".join(split_words(readable(key)))
            if (
                key in merged.supervisions
                or merged.recordings.setdefault(recording["id"], recording) != recording
            ):
                raise InputError(
                    f"{path}: the name {key!r} is taken by an earlier input; run them separately"
                )
            merged.supervisions[key] = supervision
    return merged


def has_unreadable(corpus: Corpus) -> bool:
    return any("unreadable" in reason for reason in corpus.dropped)


def _read_sound_file(path: Path) -> Corpus:
    corpus = Corpus(path, needs_text=False)
    corpus.add_recording(path.stem, path)
    if not corpus.recordings.get(path.stem, {}).get("duration"):
        raise InputError(f"{path}: holds no audio that can be read; export it again")
    corpus.add_utterance(path.stem, path.stem, "")
    return corpus
