"""The voices whose names a training corpus gives, and their file in a model folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from plm.files.formats import Format
from plm.speakers.features import BROAD
from plm.speakers.voice import FEWEST_SECONDS, Voice, divergence

FORMAT = Format("list of voices", 1)

Known = Mapping[str, Voice]  # by name

# Chance only adds to a divergence, so a short sample needs no stricter limit, and mostly gets no name.
_SAME = 0.2


def names_of(voices: Sequence[Voice], known: Known) -> dict[int, str]:
    """Name those of a recording's voices that are surely known.

    A voice gets only its nearest name, and none if another is nearer to that.
    """
    matches = [
        min((divergence(voice, known[name]), number, name) for name in known)
        for number, voice in enumerate(voices)
        if known and voice.seconds >= FEWEST_SECONDS
    ]
    names: dict[int, str] = {}
    for unlikeness, number, name in sorted(matches):
        if unlikeness <= _SAME and name not in names.values():
            names[number] = name
    return names


def write_voices(path: Path, known: Known) -> None:
    voices = {name: one._asdict() | {"covariance": one.covariance.tolist()} for name, one in known.items()}
    FORMAT.write(path, voices=voices)


def read_voices(path: Path) -> dict[str, Voice]:
    fields, known = FORMAT.read(path), {}
    with FORMAT.checking(path):
        for name, one in fields["voices"].items():
            covariance = np.array(one["covariance"], float).reshape(BROAD, BROAD)
            known[name] = voice = Voice(float(one["seconds"]), float(one["pitch"]), covariance)
            if not (
                voice.seconds > 0 and np.isfinite(voice.pitch) and np.linalg.eigvalsh(covariance)[0] > -1e-3
            ):
                raise ValueError(f"the voice of {name} is impossible")
    return known
