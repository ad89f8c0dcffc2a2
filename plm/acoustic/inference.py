"""From audio or stored features to a file of log-posteriors."""

from pathlib import Path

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
    """Fill `out_dir` with what tuning and decoding need: posteriors, tokens, and any references."""
    if foreign := {path.name for path in Path(out_dir).glob("[!.]*")} - {POSTERIORS, TOKENS, REFERENCE}:
        raise InputError(f"{out_dir}: would be replaced, but holds {min(foreign)}; choose another folder")
    recordings = [Recording.from_dict(dict(record)) for record in corpus.recordings.values()]
    segments = [SupervisionSegment.from_dict(dict(record)) for record in corpus.supervisions.values()]
    with atomic_folder(out_dir, marker=POSTERIORS) as aside:
        audio = utterance_audio(recordings, segments, model.sample_rate, jobs)
        write_posteriors(aside / POSTERIORS, model.posteriors(audio), model.frame_seconds)
        write_symbols(aside / TOKENS, model.tokens.symbols)
        if references := {one.id: split_words(one.text) for one in segments if one.text}:
            write_transcripts(aside / REFERENCE, references)
