import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from plm import InputError, Settings, Transcriber
from plm.acoustic.loading import open_acoustic
from plm.pipeline.bundle import export_model, open_model
from plm.text.normalise import Normaliser, SourceRules
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, RATE, STORED, phrases

LM_FOLDER = Path(__file__).parents[2] / "lm/lm-v1"


def test_a_model_folder_outlives_its_sources_and_moves(tmp_path, parts):
    sources = shutil.copytree(parts["lm"].parent, tmp_path / "sources")
    normaliser = Normaliser("swa", "'", respellings={"c": "ch"}, sources={"bible": SourceRules({"1": "ia"})})
    settings = Settings().with_values(beam=7)
    export_model(
        tmp_path / "out",
        acoustic=shutil.copytree(ACOUSTIC, sources / "acoustic"),
        lm=sources / "lm.arpa",
        lexicon=sources / "lexicon.txt",
        settings=settings,
        normaliser=normaliser,
    )
    shutil.rmtree(sources)
    model = open_model((tmp_path / "out").rename(tmp_path / "moved"))
    assert (model.method, model.decoder().settings) == ("fused", settings)
    assert model.normaliser == replace(normaliser, word_rules=2)
    assert Transcriber(model)(phrases(1)[0], RATE).text.split() == PHRASE


def test_the_stored_folder_opens():
    transcriber = Transcriber(STORED)
    assert transcriber(phrases(1)[0], RATE).text.split() == PHRASE
    assert (transcriber.decoder.settings.search.beam, transcriber.model.normaliser.lang) == (7, "swa")
    assert transcriber.model.normaliser("ma˥ l·l") == ["ma", "l", "l"]  # as its release did


@pytest.mark.parametrize(
    ("options", "text"),
    [({}, "我们吃饭"), ({"spaces": True}, "我们 吃 饭"), ({"word_rules": 1}, "我们 吃 饭")],
)
def test_a_script_without_spaces_comes_out_without_them(tmp_path, parts, options, text):
    words = dict(zip(PHRASE, ["我们", "吃", "饭"], strict=True))
    for name, path in parts.items():
        respelt = re.sub("|".join(words), lambda match: words[match[0]], path.read_text(encoding="utf-8"))
        (tmp_path / name).write_text(respelt, encoding="utf-8")
    given = {name: tmp_path / name for name in parts}
    model = export_model(
        tmp_path / "out", acoustic=ACOUSTIC, **given, normaliser=Normaliser("cmn", **options)
    )
    document = Transcriber(model)(phrases(1)[0], RATE)
    assert (document.text, [word.word for word in document.words]) == (text, [*words.values()])


def test_counts_are_left_behind_and_an_lm_folder_brings_its_lexicon(tmp_path):
    out = export_model(tmp_path / "out", acoustic=ACOUSTIC, lm=LM_FOLDER)
    assert not list(out.rglob("*.counts")) and (out / "lm/lstm.safetensors").is_file()
    assert open_model(out).lexicon.read_text() == (LM_FOLDER / "lexicon.txt").read_text()
    assert open_model(STORED, lm=LM_FOLDER).lexicon == LM_FOLDER / "lexicon.txt"


def test_a_bare_model_is_searched_with_no_lm_unless_it_has_or_gets_one(tmp_path, parts):
    speech = phrases(1)[0]
    assert Transcriber(ACOUSTIC)(speech, RATE).text == "t͡ʃai ia it͡ʃ"
    assert Transcriber(ACOUSTIC, hot_words=["ia"])(speech, RATE).text == "t͡ʃai ia it͡ʃ"
    assert open_model(export_model(tmp_path / "bare", acoustic=ACOUSTIC)).method == "fused"
    assert open_model(ACOUSTIC, **parts).method == "fused"
    (own := shutil.copytree(ACOUSTIC, tmp_path / "model") / "language_model").mkdir()
    (own / "attrs.json").write_text("{}")
    shutil.copy(parts["lm"], own)
    assert (
        open_model(own.parent, lexicon=parts["lexicon"]).decoder().backend.searcher.word_lm.words[-1] == "ich"
    )


def test_a_hub_model_opens_when_the_hub_cannot_say_whether_it_has_an_lm(monkeypatch, caplog):
    def offline(*_):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("plm.pipeline.bundle.open_acoustic", lambda *_, **__: open_acoustic(ACOUSTIC))
    assert open_model("someone/cached").lm is None
    assert "none is used" in caplog.text


def test_damage_and_users_folders_are_refused(tmp_path, model):
    copy = shutil.copytree(model, tmp_path / "copy")
    shutil.rmtree(copy / "lm")
    with pytest.raises(InputError, match="lm: is missing"):
        open_model(copy)
    (copy / "plm.json").write_text(json.dumps({"format": "plm model folder", "version": 99}))
    with pytest.raises(InputError, match="upgrade plm"):
        open_model(copy)
    with pytest.raises(InputError, match="not an earlier output"):
        export_model(tmp_path, acoustic=ACOUSTIC, method="greedy")
