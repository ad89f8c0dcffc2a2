"""From stored features to a file of log-posteriors."""

from pathlib import Path

from plm.acoustic.features import read_cuts
from plm.acoustic.model import load_acoustic_model
from plm.acoustic.posteriors import write_posteriors
from plm.errors import InputError


def compute_posteriors(
    model_dir: str | Path, cuts: str | Path, out_npz: str | Path, store: str | Path | None = None
) -> None:
    """Run the model over a manifest from `compute_features`. The folder `store` keeps encoders' frames."""
    model = load_acoustic_model(model_dir)
    utterances, features = read_cuts(cuts)
    if features != model.features:
        raise InputError(
            f"{cuts}: the model in {model_dir} needs features with sample_rate {model.features.sample_rate} "
            f"and mel_bins {model.features.mel_bins}; compute them again"
        )
    write_posteriors(out_npz, model.cut_posteriors(utterances, store), model.frame_seconds)
