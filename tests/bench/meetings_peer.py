"""The half of `meetings.py` that runs in another environment: the peer, and the scoring of every system."""

import sys
from pathlib import Path

import numpy as np
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate
from resemblyzer import VoiceEncoder, normalize_volume
from spectralcluster import SpectralClusterer, configs


def peer(encoder, audio, reference):
    """Yield turns with the number found, under the settings of the ICASSP 2018 paper, and with it given."""
    samples, rate = soundfile.read(audio, dtype="float32")
    assert rate == 16000
    _, vectors, parts = encoder.embed_utterance(
        normalize_volume(samples, -30), return_partials=True, rate=2.5
    )
    middles, speech = (
        np.array([(one.start + one.stop) / 2 / rate for one in parts]),
        reference.get_timeline().support(),
    )
    heard = [place for place, middle in enumerate(middles) if speech.overlapping(middle)]
    for least, most in ((1, 7), (len(reference.labels()),) * 2):
        labels, turns = np.zeros(len(heard), int), Annotation()
        if 1 < most < len(heard):
            options = {"refinement_options": configs.icassp2018_refinement_options, "custom_dist": "cosine"}
            labels = SpectralClusterer(least, most, **options).predict(vectors[heard])
        edges = [0, *np.convolve(middles[heard], [0.5, 0.5], "valid")[: len(heard) - 1], len(samples) / rate]
        for place, label in enumerate(labels):
            turns[Segment(edges[place], edges[place + 1])] = label
        yield turns.crop(speech)


def main(folder, hypotheses):
    references, encoder = load_rttm(folder / "turns.rttm"), VoiceEncoder("cpu", verbose=False)
    systems = {path.stem: load_rttm(path) for path in sorted(hypotheses.glob("*.rttm"))}
    for key, reference in references.items():
        for name, turns in zip(
            ("auto", "given"), peer(encoder, folder / f"{key}.opus", reference), strict=True
        ):
            systems.setdefault(f"Resemblyzer, {name}", {})[key] = turns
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
