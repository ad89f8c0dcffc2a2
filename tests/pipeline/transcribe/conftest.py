from pathlib import Path

import numpy as np
import pytest

from plm import Transcriber
from plm.pipeline.bundle import export_model
from tests.acoustic.conftest import LEXICON, RATE, whistle

ACOUSTIC = Path(__file__).parents[2] / "acoustic/samples/model-v1"  # it knows the language of `whistle`
STORED = Path(__file__).parent / "model-folder-v1"
PHRASE = ["chai", "ia", "ich"]


def phrases(count, pause=1.0):
    """PHRASE, `count` times over, and when each starts."""
    rng = np.random.default_rng(0)
    gap = RATE // 10  # between words, and before the first
    clips = [
        np.append(whistle(PHRASE, rng)[:-gap], rng.normal(0, 0.002, round(pause * RATE)))
        for _ in range(count)
    ]
    clips[-1] = np.append(clips[-1], rng.normal(0, 0.002, gap))
    starts = np.cumsum([0, *map(len, clips)])[:-1] / RATE + 0.1
    return np.concatenate(clips).astype(np.float32), starts


@pytest.fixture(scope="session")
def parts(tmp_path_factory):
    """A lexicon and an ARPA file for the language of tones."""
    folder = tmp_path_factory.mktemp("parts")
    entries = "".join(f"{word} {' '.join(phones)}\n" for word, [phones] in LEXICON.items())
    (folder / "lexicon.txt").write_text(entries, encoding="utf-8")
    unigrams = "".join(f"-0.7\t{word}\n" for word in ["<unk>", "<s>", "</s>", *LEXICON])
    (folder / "lm.arpa").write_text(f"\\data\\\nngram 1=6\n\n\\1-grams:\n{unigrams}\n\\end\\\n")
    return {"lexicon": folder / "lexicon.txt", "lm": folder / "lm.arpa"}


@pytest.fixture(scope="session")
def model(tmp_path_factory, parts):
    return export_model(tmp_path_factory.mktemp("exported") / "my model", acoustic=ACOUSTIC, **parts)


@pytest.fixture(scope="session")
def transcriber(model):
    return Transcriber(model)
