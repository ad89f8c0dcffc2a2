"""The half of `meetings.py` that runs in another environment: the peer, and the scoring of every system."""

import multiprocessing
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate

# S4D dates from 2021. What its other systems need is left out, and NumPy gets its old names back.
for unused in ("sidekit.nnet", "s4d.nnet", "bottleneck", "torch", "matplotlib", "matplotlib.pyplot"):
    sys.modules[unused] = MagicMock()
np.int, np.NAN, np.NaN, np.lib.pad = int, np.nan, np.nan, np.pad


def peer(audio, reference):
    """Run the BIC system of S4D's tutorial, with its features and thresholds. A frame is 10 ms."""
    from s4d import HAC_BIC, Diar, bic_linear, segmentation
    from s4d.viterbi import viterbi_decoding
    from sidekit.frontend.features import mfcc

    samples, rate = soundfile.read(audio, dtype="float32")
    assert rate == 16000
    cepstra, energy, *_ = mfcc(samples * 2**15, 133.3333, 6855.4976, nlogfilt=40, nceps=13)
    frames, speech, found = np.column_stack([energy, cepstra]), reference.get_timeline().support(), Diar()
    for one in speech:
        found.append(
            show=audio.stem, start=round(100 * one.start), stop=min(round(100 * one.end), len(frames))
        )
    found = bic_linear(frames, segmentation(frames, found, 250), 2)
    found = viterbi_decoding(frames, HAC_BIC(frames, found, 3).perform(), -250)
    turns = Annotation()
    for one in found:
        turns[Segment(one["start"] / 100, one["stop"] / 100)] = one["cluster"]
    return turns.crop(speech)


def main(folder, hypotheses):
    multiprocessing.set_start_method("fork")  # which SIDEKIT's workers expect
    references = load_rttm(folder / "turns.rttm")
    systems = {path.stem: load_rttm(path) for path in sorted(hypotheses.glob("*.rttm"))}
    systems["S4D"] = {key: peer(folder / f"{key}.opus", turns) for key, turns in references.items()}
    for name, found in systems.items():
        for collar, skip_overlap in ((0, False), (0.25, True)):
            metric = DiarizationErrorRate(collar=2 * collar, skip_overlap=skip_overlap)
            for key, reference in references.items():
                whole = Timeline([Segment(0, soundfile.info(folder / f"{key}.opus").duration)])
                metric(reference, found.get(key, Annotation()).support(), uem=whole)
            parts = ", ".join(
                f"{part} {value / metric['total']:.1%}"
                for part, value in metric[:].items()
                if part not in ("total", "correct")
            )
            overlap = "skipped" if skip_overlap else "scored"
            print(f"{name:<26} collar {collar}, overlap {overlap}: {abs(metric):.1%} ({parts})")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
