"""Fit the weights of untuned confidences, and check them on each acoustic model with that model left out.

Each line of the table has an acoustic model's name, a folder, and an LM or `-` for none. The folder holds
tokens.txt, dev.npz and dev.txt, and may hold lexicon.txt, test.npz and test.txt. Only dev is fitted.

  python -m tests.bench.decoders.confidence table.txt
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from plm import Decoder
from plm.acoustic.posteriors import read_posteriors
from plm.lattice.build import split
from plm.lattice.consensus import consensus
from plm.pipeline.confidence import frame_features, log_odds
from plm.scoring.calibration import calibration, correct_words, fit_logistic
from plm.text.transcripts import read_transcripts


class Sample(NamedTuple):
    model: str
    name: str
    part: str
    features: np.ndarray  # the posterior's log-odds, then `frame_features`
    correct: list[bool]
    shipped: list[float]  # the confidences that the decoder gave


def samples(model, folder, lm, method):
    lexicon = folder / "lexicon.txt" if (folder / "lexicon.txt").exists() else None
    seconds = read_posteriors(folder / "dev.npz").frame_seconds
    given = lexicon if lm or method == "greedy" else None
    decoder = Decoder(folder / "tokens.txt", given, lm, method=method, frame_seconds=seconds)
    for part in ("dev", "test"):
        if not (folder / f"{part}.npz").exists():
            continue
        references, features, correct, shipped = read_transcripts(folder / f"{part}.txt"), [], [], []
        for key, found in decoder.decode_all(read_posteriors(folder / f"{part}.npz")):
            correct += correct_words(references[key], [word.word.lower() for word in found.words])
            shipped += [word.confidence for word in found.words]
            for segment in split(found.lattice):
                if words := consensus(segment, decode=False):
                    odds = log_odds(np.array([word.confidence for word in words])) * (method != "greedy")
                    features.append(np.column_stack([odds, frame_features(words, segment.doubts[0])]))
        name = f"{folder.name}, {Path(lm).name if lm else 'greedy' if method == 'greedy' else 'no LM'}"
        yield Sample(model, name, part, np.vstack(features), correct, shipped)


def fit(found):
    """Each acoustic model counts alike."""
    found = [one for one in found if one.part == "dev"]
    models = [one.model for one in found]
    counts = [np.full(len(one.correct), 1000 / len(one.correct) / models.count(one.model)) for one in found]
    features = np.vstack([one.features for one in found])
    correct = np.concatenate([one.correct for one in found])
    return fit_logistic(features, correct, np.zeros(features.shape[1]), np.concatenate(counts))


def report(found):
    print("weights", fit(found).round(2).tolist())
    print("| Model and LM | Set | Words | % right | Left out: NCE, error | As shipped |")
    for one in found:
        weights = fit([other for other in found if other.model != one.model])
        both = (calibration(sure, one.correct) for sure in (expit(one.features @ weights), one.shipped))
        cells = [f"{x.information:.2f}, {100 * x.error:.1f}" for x in both]
        share = f"{100 * np.mean(one.correct):.0f}"
        print("|", " | ".join([one.name, one.part, str(len(one.correct)), share, *cells]), "|")


def measure(table):
    lines = [line.split() for line in table.read_text(encoding="utf-8").splitlines()]
    folders = dict.fromkeys((model, folder) for model, folder, _ in lines)
    yield [x for model, folder in folders for x in samples(model, Path(folder), None, "greedy")]
    yield [x for model, at, lm in lines for x in samples(model, Path(at), None if lm == "-" else lm, "fused")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    for each in measure(parser.parse_args().table):
        report(each)
