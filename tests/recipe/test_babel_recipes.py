"""Each Babel recipe from a small synthetic pack to its table, in one process."""

import re

import pytest

from plm.errors import InputError
from plm.lexicon.entries import read_lexicon
from plm.recipe.experiment import make_experiment
from plm.recipe.runner import run_stage
from plm.recipe.settings import find_settings, read_recipe
from plm.recipe.stages import STAGES
from plm.recipe.stages.data import read_records
from tests.babel_pack import LANGUAGES, make_pack, pronunciations

TINY = {
    "little_text": 0.6,  # an LM needs a hundred words
    "features.mel_bins": 24,
    "lm": {"units": 64, "effort": 0.05, "phone_order": 3},
    "acoustic": {
        "width": 32,
        "coarse_blocks": 1,
        "front_channels": 0,
        "max_epochs": 12,
        "batch_seconds": 6,
        "learning_rate": 0.015,
        "warp": 0,
        "time_masking": 0,
        "frequency_masking": 0,
    },
    "decoding": {"methods": ["targeted"], "rescore": [], "graph_order": 3},
}
WITH_K2, WITH_PACK_LEXICON = "cebuano", ("kazakh", "zulu")


def experiment(language, folder, changes):
    settings = find_settings(language)
    changes = {"corpus_dir": str(folder / "LDC pack")} | changes
    return make_experiment(settings, read_recipe(settings, list(changes.items())), folder / "exp", 1)


@pytest.mark.parametrize("language", LANGUAGES)
def test_pack_and_bible_give_the_three_conditions(language, tmp_path):
    make_pack(tmp_path, language)
    methods = ["wfst", "wfst_lexicon"] * (language == WITH_K2) + ["targeted"]
    changes = {"decoding.methods": methods, "babel.lexicon": language in WITH_PACK_LEXICON}
    exp = experiment(language, tmp_path, TINY | changes | {"bible": str(tmp_path / "bible.txt")})
    for stage in STAGES:
        run_stage(exp, stage)

    page = exp.results.read_text("utf-8")
    cells = [re.split(r" *\| *", line)[1:-1] for line in page.splitlines()]
    rates = {(row[0], row[1]): float(row[3]) for row in [row for row in cells if len(row) == 10][2:]}
    labels = [*(["targeted"] if exp.why_no_k2 else methods), "character_lm"]
    texts = ["transcripts", "little", "bible"]
    always = [
        (text, label) for text in texts for label in labels if (text, label) != ("little", "wfst_lexicon")
    ]
    assert [row for row in rates if row != ("little", "wfst_lexicon")] == always
    assert max(rates.values()) < 60, page
    assert rates["transcripts", "targeted"] < 30, page

    sizes = {row[0]: int(row[1]) for row in cells if len(row) == 4 and row[0] in texts}
    assert sizes["bible"] == 160 and 0 <= sizes["little"] - sizes["transcripts"] * 0.6 < 4
    train, dev, test = (
        {r["speaker"] for r in read_records(exp.manifests(s)[1])} for s in ("train", "dev", "test")
    )
    assert dev and not train & dev and len(train | dev) == 12
    assert test == {f"{exp.recipe.babel.code}_10006_{side}" for side in "AB"}

    *words, dev_only = (exp.recipe.language(word)[0] for word in pronunciations(language))
    assert dev_only in exp.reference("test").read_text("utf-8").split()
    lexicon, letters = read_lexicon(exp.lexicon), read_lexicon(exp.letters.lexicon)
    assert lexicon.keys() == letters.keys() == set(words)
    assert all(letters[word] == [tuple(filter(str.isalpha, word))] for word in words)
    if language == "zulu":  # the pack pronounces training words; the Bible's own word is G2P's
        assert lexicon["cha"] == [("ǀʰ", "a")] and lexicon["bona"] == [("ɓ", "ɔ", "n", "a")]
        assert lexicon["noma"] == [("n", "ɔ", "m", "a")]  # G2P's o is no phone of the pack
    if language == "kazakh":
        assert lexicon["қала"] == [("q", "ɑ", "l", "ɑ")]


def test_without_its_pack_a_recipe_names_the_ldc_item(tmp_path):
    with pytest.raises(InputError, match="needs LDC2016S10, the IARPA Babel Turkish Language Pack"):
        read_recipe(find_settings("turkish"))
    with pytest.raises(InputError, match=r"holds no conversational/training.*LDC2016S10"):
        experiment("turkish", tmp_path, {})
    make_pack(tmp_path, "zulu")
    with pytest.raises(InputError, match=r"language 206, not 105.*LDC2016S10"):
        experiment("turkish", tmp_path, {})
    assert "--bible" in experiment("zulu", tmp_path, {}).bible_notice
