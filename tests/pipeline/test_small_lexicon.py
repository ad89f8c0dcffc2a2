"""The defaults for a small lexicon fill in whatever is not given, wherever the settings come from."""

import pytest

from plm import Decoder, Settings
from plm.options import parse_change
from plm.pipeline.bundle import export_model, open_model
from plm.pipeline.settings import FORMAT
from plm.recipe.settings import read_recipe
from tests.acoustic.conftest import LEXICON
from tests.pipeline.transcribe.conftest import ACOUSTIC


@pytest.mark.parametrize("source", ["dict", "file", "model folder", "recipe"])
def test_values_that_are_not_given_follow_the_lexicon(tmp_path, source):
    settings = {"beam": 16, "word_bonus": 2}
    if source == "file":
        settings = tmp_path / "settings.json"
        FORMAT.write(settings, search={"beam": 16}, word_bonus=2)
    elif source == "model folder":
        export_model(tmp_path / "model", acoustic=ACOUSTIC, method="greedy", settings=settings)
        settings = open_model(tmp_path / "model").settings
    elif source == "recipe":
        path = tmp_path / "settings.toml"
        path.write_text('corpus_dir = "."\n[language]\nlang = "swa"\n[decoder.search]\nbeam = 16\n')
        settings = read_recipe(path, [parse_change("decoder.word_bonus=2")]).decoder
    found = Decoder(ACOUSTIC, LEXICON, method="greedy", settings=settings).settings
    assert (found.search.beam, found.weights.word_bonus) == (16, 2)
    assert (found.weights.lm_weight, found.search.join_cost) == (0.56, 12.5)


def test_a_file_that_names_every_value_keeps_them(tmp_path):
    Settings().write(tmp_path / "settings.json")
    assert Decoder(ACOUSTIC, LEXICON, settings=tmp_path / "settings.json").settings == Settings()
