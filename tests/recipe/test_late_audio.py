"""A recording that was missing at first is used once it is there."""

import numpy as np
import pytest
import soundfile
from pympi.Elan import Eaf

from plm.recipe.experiment import make_experiment
from plm.recipe.settings import read_recipe
from plm.recipe.stages import data
from plm.tasks.queue import Queue

NUMBERS = range(12)


def write_kaldi(corpus):
    (corpus / "wav.scp").write_text("".join(f"u{n} sound/{n}.wav\n" for n in NUMBERS))
    (corpus / "text").write_text("".join(f"u{n} {'ka' * n}ta\n" for n in NUMBERS))


def write_elan(corpus):
    for n in NUMBERS:
        document = Eaf()
        document.add_linked_file(f"file:///gone/{n}.wav", f"../sound/{n}.wav")
        document.add_annotation("default", 0, 400, f"{'ka' * n}ta")
        document.to_file(corpus / f"story{n}.eaf")


@pytest.mark.parametrize("write_corpus", [write_kaldi, write_elan])
@pytest.mark.parametrize("at_first", [None, b"half copied"])
def test_audio_outside_the_corpus_is_noticed(tmp_path, write_corpus, at_first):
    def run():
        exp = make_experiment(settings, read_recipe(settings), tmp_path / "exp", 1)
        ran = Queue([next(data.tasks(exp))], exp.folder).run()
        return ran, sum(len(data.audio_files(exp, split)) for split in data.SPLITS)

    for folder in ("corpus", "sound"):
        (tmp_path / folder).mkdir()
    write_corpus(tmp_path / "corpus")
    (settings := tmp_path / "settings.toml").write_text('corpus_dir = "corpus"\nlanguage.lang = "swa"')
    for n in NUMBERS[1:]:
        soundfile.write(tmp_path / f"sound/{n}.wav", np.zeros(4000), 8000)
    if at_first:
        (tmp_path / "sound/0.wav").write_bytes(at_first)
    assert (run(), run()) == ((1, 11), (0, 11))
    soundfile.write(tmp_path / "sound/0.wav", np.zeros(4000), 8000)
    assert (run(), run()) == ((1, 12), (0, 12))
