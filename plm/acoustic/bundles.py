"""The speech models of `torchaudio.pipelines`, by name. Only `open_bundle` imports torchaudio."""

import re
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.extras import require

PREFIX = "torchaudio.pipelines."

_BARE_NAME = re.compile(r"(WAV2VEC2|HUBERT|WAVLM|VOXPOPULI|MMS)_[A-Z0-9_]+")


def bundle_name(name: str | Path) -> str | None:
    """Return `MMS_FA` for that or for `torchaudio.pipelines.MMS_FA`, unless a file or folder has the name."""
    text = str(name)
    is_bundle = text.startswith(PREFIX) or _BARE_NAME.fullmatch(text)
    return text.removeprefix(PREFIX) if is_bundle and not Path(name).exists() else None


def open_bundle(name: str | Path) -> Any:
    """Return the bundle of a wav2vec 2.0, HuBERT or WavLM model. Nothing is downloaded yet."""
    require("torchaudio", "torchaudio", str(name))
    from torchaudio import pipelines

    bundle = getattr(pipelines, bundle_name(name) or "", None)
    if not isinstance(bundle, pipelines.Wav2Vec2Bundle):
        raise InputError(
            f"{name}: torchaudio has no wav2vec 2.0, HuBERT or WavLM bundle of that name; "
            f"name one such as {PREFIX}MMS_FA"
        )
    return bundle


def bundle_network(name: str | Path) -> Any:
    """Return a bundle's bare `Wav2Vec2Model`, whose weights torchaudio downloads once.

    Its input needs `layer_norm` over all the samples if the bundle has `_normalize_waveform`.
    """
    bundle = open_bundle(name)
    try:
        # By default, torchaudio would unpickle whatever its cache holds under that file's name.
        network = bundle.get_model(dl_kwargs={"weights_only": True, "map_location": "cpu"})
    except Exception as error:  # those of the download and of a damaged file share no base
        from torch.hub import get_dir

        raise InputError(
            f"{name}: torchaudio could not load its weights ({type(error).__name__}); check the network, "
            f"and remove any damaged {bundle._path.rpartition('/')[2]} from {Path(get_dir(), 'checkpoints')}"
        ) from error
    return getattr(network, "model", network)
