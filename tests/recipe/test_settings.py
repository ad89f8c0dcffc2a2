import random
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from typing import get_args, get_origin, get_type_hints

import pytest

from plm.acoustic.options import PRESETS
from plm.errors import InputError
from plm.options import parse_change
from plm.recipe.experiment import Experiment
from plm.recipe.settings import EGS, Recipe, find_settings, read_recipe
from plm.studies.multilingual import settings as multilingual
from plm.studies.snips import settings as snips

LEAST = 'corpus_dir = "speech"\n[language]\nlang = "swa"\n'


def read(tmp_path, text, *changes):
    (tmp_path / "settings.toml").write_bytes(text.encode())
    return read_recipe(find_settings(str(tmp_path)), [parse_change(change) for change in changes])


@pytest.mark.parametrize(
    "name", sorted({path.parent.name for path in EGS.glob("*/run.sh")} - {"multilingual", "snips"})
)
def test_recipes_in_egs(name):
    recipe = read_recipe(find_settings(name), [("corpus_dir", ".")])
    assert recipe.babel or recipe.download.script.is_file()


def test_paths_start_where_they_were_written(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    recipe = read(tmp_path, LEAST + '[texts]\nnews = "a b.txt"', "texts.web=c=d.txt")
    assert recipe.corpus_dir == tmp_path / "speech"
    assert recipe.texts == {"news": tmp_path / "a b.txt", "web": tmp_path / "elsewhere" / "c=d.txt"}


def test_so_does_an_encoders_folder(tmp_path, monkeypatch):
    for folder in ("enc", "working/enc", "home/enc"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "working")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    text = LEAST + '[acoustic]\nencoder = "enc"'
    assert read(tmp_path, text).acoustic.encoder == str(tmp_path / "enc")
    for given, found in {
        "enc": tmp_path / "working/enc",
        "~/enc": tmp_path / "home/enc",
        "a/b": "a/b",
    }.items():
        assert read(tmp_path, text, f"acoustic.encoder={given}").acoustic.encoder == str(found)


def test_changes_go_over_the_file_and_the_file_over_its_preset(tmp_path):
    text = "\ufeff" + (LEAST + '[acoustic]\npreset = "gpu"\nhours = 2\nseed = 1').replace("\n", "\r\n")
    options = read(tmp_path, text, "acoustic.seed=5").acoustic
    assert (options.width, options.hours, options.seed) == (PRESETS["gpu"].width, 2.0, 5)


@pytest.mark.parametrize("key", ["decoder.weights.lm_weight", "decoder.lm_weight"])
def test_a_recipe_holds_only_the_decoder_settings_that_it_names(tmp_path, key):
    assert read(tmp_path, LEAST, f"{key}=2").decoder == {"lm_weight": 2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("lm.unit=64", "lm.unit is not a setting; did you mean lm.units?"),
        ("lm.units=big", 'lm.units must be a whole number, not "big"'),
        ("lm.units=true", "lm.units must be a whole number, not true"),
        ("lm.swap=nan", "lm.swap must be a number"),
        ("lm.units=65", "lm: units must be a multiple"),
        ("decoder.lm_wieght=2", "did you mean decoder.lm_weight?"),
        ("decoder.beam=0", "decoder: beam must be from 1"),
        ("lm=3", "lm must be a table"),
        ("acoustic=3", "acoustic must be a table"),
        ("acoustic.preset=huge", "no acoustic preset 'huge'"),
        ("language.lang.x=1", "lang is not a table"),
        ("decoding.methods=fused", "must be a list"),
        ('decoding.methods=["fast"]', "must be one of greedy, wfst"),
        ("first_pass.order=5", "from 1 to lm.word_order"),
        ("first_pass.cutoffs=[2, 1]", "may not be negative or decrease"),
        ("texts.a/b=c.txt", "name a text in lower-case"),
        ("bible=", "bible must be a path"),
        ("units", "expected KEY=VALUE"),
    ],
)
def test_bad_settings(tmp_path, change, message):
    with pytest.raises(InputError) as error:
        read(tmp_path, LEAST, change)
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "language is missing"), ("[lm\n", "not TOML"), ('[language]\nlang = "swa"', "no speech corpus")],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(InputError, match=f"settings.toml: {message}"):
        read(tmp_path, text)


def test_a_corpus_from_disk_uses_a_bible_only_if_one_is_at_hand(tmp_path):
    recipe = read_recipe(find_settings("swahili_news"), [("corpus_dir", str(tmp_path))])
    exp = Experiment("swahili_news", recipe, tmp_path / "exp", tmp_path / "download")
    assert exp.texts == ["transcripts"] and "--bible" in exp.bible_notice
    (tmp_path / "download" / recipe.download.bible).mkdir(parents=True)
    exp = Experiment("swahili_news", recipe, tmp_path / "exp", tmp_path / "download")
    assert exp.texts == ["transcripts", "bible"] and not exp.bible_notice


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (1 << 21), "may hold"),
        ("a" + ".a" * 100_000 + " = 1", "nested 32 deep"),
        ("a = " + "[" * 50 + "]" * 50, "nested 32 deep"),
        ("a = " + "[" * 50_000, "not TOML"),
        ("little_text = " + "9" * 400 + "\n" + LEAST, "too large"),
        ('bible = "a\\u0000"', r"U\+0000"),
    ],
    ids=range(6),
)
def test_limits(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert read(tmp_path, "\ufeff" + LEAST.replace("\n", " \t\r\n\r\n")) == read(tmp_path, LEAST)


def keys(kind, prefix=""):
    for name, hint in get_type_hints(kind).items():
        yield prefix + name
        for inner in filter(is_dataclass, (hint, *get_args(hint))):
            yield from keys(inner, f"{prefix}{name}.{'x.' * (get_origin(hint) is Mapping)}")


ODD_VALUES = ["0", "-1", "1", "0.5", "inf", "-inf", "nan", "1e308", "9" * 18, "true", '""', "x", "(", "{}"]
ODD_VALUES += ["[]", "[0]", "[-1.5]", "[[1]]", '[""]', '["("]', "{a=1}", '{""=""}', "1979-05-27", "x" * 300]


@pytest.mark.parametrize(
    ("reader", "kind", "path"),
    [
        (read_recipe, Recipe, EGS / "mboshi/settings.toml"),
        (multilingual.read_study, multilingual.MultilingualStudy, multilingual.DEFAULT_SETTINGS),
        (snips.read_study, snips.SnipsStudy, snips.SIZES["small"]),
    ],
)
def test_odd_settings_raise_only_input_errors(reader, kind, path):
    rng, names = random.Random(0), list(keys(kind))
    for _ in range(100):
        with suppress(InputError):
            reader(path, [parse_change(f"{rng.choice(names)}={rng.choice(ODD_VALUES)}")])
