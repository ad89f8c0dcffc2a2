"""From audio or stored features to a file of log-posteriors."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from lhotse import Recording, SupervisionSegment

from plm.acoustic.features import read_cuts
from plm.acoustic.interface import Acoustic
from plm.acoustic.model import TOKENS, load_model
from plm.acoustic.posteriors import write_posteriors
from plm.acoustic.utterances import utterance_audio
from plm.corpora.corpus import Corpus
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.text.symbols import write_symbols
from plm.text.transcripts import write_transcripts
from plm.text.words import split_words

log = logging.getLogger(__name__)

POSTERIORS = "posteriors.npz"
REFERENCE = "reference.txt"


def compute_posteriors(model_dir: str | Path, cuts: str | Path, out_npz: str | Path) -> None:
    """Run the model over a manifest from `compute_features`."""
    model = load_model(model_dir)
    utterances, features = read_cuts(cuts)
    if features != model.features:
        raise InputError(
            f"{cuts}: the model in {model_dir} needs features with sample_rate {model.features.sample_rate} "
            f"and mel_bins {model.features.mel_bins}; compute them again"
        )
    write_posteriors(out_npz, model.cut_posteriors(utterances), model.frame_seconds)


def export_posteriors(model: Acoustic, corpus: Corpus, out_dir: str | Path, jobs: int = 1) -> None:
    """Fill `out_dir` with what tuning and decoding need: posteriors, tokens, and any references.

    Utterances whose audio proves unreadable are dropped from `corpus`.
    """
    if foreign := {path.name for path in Path(out_dir).glob("[!.]*")} - {POSTERIORS, TOKENS, REFERENCE}:
        raise InputError(f"{out_dir}: would be replaced, but holds {min(foreign)}; choose another folder")
    with atomic_folder(out_dir, marker=POSTERIORS) as aside:
        audio = _readable_audio(corpus, model.sample_rate, jobs)
        write_posteriors(aside / POSTERIORS, model.posteriors(audio), model.frame_seconds)
        write_symbols(aside / TOKENS, model.tokens.symbols)
        texts = {key: record.get("text") for key, record in corpus.supervisions.items()}
        if references := {key: split_words(text) for key, text in texts.items() if text}:
            write_transcripts(aside / REFERENCE, references)


def _readable_audio(corpus: Corpus, sample_rate: int, jobs: int) -> Iterator[tuple[str, np.ndarray]]:
    """Damage past a file's header shows only here."""
    recordings = [Recording.from_dict(dict(record)) for record in corpus.recordings.values()]
    segments = [SupervisionSegment.from_dict(dict(record)) for record in corpus.supervisions.values()]
    unread, faults = set(corpus.supervisions), list[str]()
    for key, samples in utterance_audio(recordings, segments, sample_rate, jobs, faults):
        unread.remove(key)
        yield key, samples
    if faults and len(unread) == len(segments):
        raise InputError(faults[0])
    for fault in faults:
        log.warning("%s", fault)
    for key in sorted(unread):
        corpus.drop(key, "the audio is unreadable")
