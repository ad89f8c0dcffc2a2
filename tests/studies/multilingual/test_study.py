"""The recipe as its users run it, on made-up languages."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from plm.cli.main import main
from plm.errors import InputError
from plm.recipe.settings import find_settings, read_recipe
from plm.studies.multilingual.settings import DEFAULT_SETTINGS, read_study
from plm.studies.multilingual.sources import find_sources, text_folder, text_tasks
from plm.studies.multilingual.text import read_prepared
from plm.studies.study_tasks import read_result
from tests.babel_pack import make_pack, pronunciations

ROOT = Path(__file__).parents[3]
CONSONANTS = {"aaa": "kmst", "bbb": "kmnp", "ccc": "ksl"}
SETTINGS = """
pooled = ["aaa", "bbb"]
new = ["ccc"]
sizes = [150, 9000]
text_dir = "my texts"
languages.ccc.name = "Third"
small = { units = 64, passes = 1 }
large = { units = 64, passes = 4 }
multilingual = { units = 64, passes = 4 }
base = { units = 64, passes = 4 }
scratch = { units = 64, passes = 2 }
adapted = { passes = 2 }
"""


@pytest.fixture
def options(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "my texts").mkdir()
    for code, consonants in CONSONANTS.items():
        syllables = [consonant + vowel for consonant in consonants for vowel in "aiu"]
        lines = (" ".join(map("".join, rng.choice(syllables, (5, 2)))) + ".\n" for _ in range(100))
        (tmp_path / "my texts" / f"{code}.txt").write_text("".join(lines))
    (tmp_path / "study.toml").write_text(SETTINGS)
    return ["--settings", str(tmp_path / "study.toml"), "--exp-dir", str(tmp_path / "my exp"), "--jobs", "1"]


def test_from_texts_to_the_page(options, tmp_path, capsys):
    exp = tmp_path / "my exp"
    command = [ROOT / "run.sh", "--recipe", "multilingual", *options, "--only", "ngram/aaa"]
    first = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "no posteriors are given" in first.stderr and "Adaptation" not in first.stdout
    assert main(["multilingual", *options]) == 0
    page, log = capsys.readouterr()
    assert "ngram/aaa: starting" not in log and "ngram/bbb: starting" in log

    ngram, large = (read_result(exp, f"{kind}/aaa")["test"] for kind in ("ngram", "large"))
    shared = read_result(exp, "multilingual")["languages"]["aaa"]["test"]
    assert ngram["symbols"] == large["symbols"] == shared["symbols"] == 9 * (5 * 5 + 1)
    assert 12 ** (10 / 26) < ngram["per_phone"] < 4  # between knowing all but the syllables, and bigrams
    assert re.search(rf"\| Multilingual / large +\| +{shared['per_phone'] / large['per_phone']:.3f} \|", page)
    scratch, adapted = (read_result(exp, f"curves/ccc/150/{kind}") for kind in ("scratch", "adapted"))
    assert adapted["test"]["per_phone"] < scratch["test"]["per_phone"]
    assert re.findall(r"^\| +(\d+) \|", page.split("### Third")[1], re.MULTILINE) == ["150", "410"]
    assert "Third" in (exp / "curves.svg").read_text()

    (exp / "RESULTS.md").write_text("my remarks")
    assert main(["multilingual", *options]) == 0
    assert [path.read_text() for path in (exp / "edited").iterdir()] == ["my remarks"]
    again, log = capsys.readouterr()
    assert again == page and "starting" not in log
    assert main(["multilingual", *options, "--stage", "2", "--only", "huge"]) == 1
    assert "their groups are ngram, small, large, multilingual, base, curves" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--stage 2", "train.txt is missing; run stage 1"),
        ("--stage 3 --stop-stage 2", "comes after"),
        ("--text aaa", "expected ISO=FILE"),
        ("--text aaa=absent.txt", "absent.txt: no such file"),
        ("--text zzz=a.txt", "zzz, which is in neither"),
        ('--set new=["ddd"]', "--text ddd=FILE"),
        ('--set new=["aaa"]', "twice"),
        ("--set sizes=[500,200]", "sizes must rise"),
        ("--set large.pases=2", "did you mean large.passes"),
        ("--set recognition.t.lang=aaa --posteriors t=.", "the base model has seen aaa"),
    ],
)
def test_mistakes(options, more, message, capsys):
    assert main(["multilingual", *options, *more.split()]) == 1
    assert message in capsys.readouterr().err


def test_the_languages_have_their_babel_numbers():
    study = read_study(DEFAULT_SETTINGS)
    for code in study.used:
        recipe = read_recipe(find_settings(study.name(code).lower()), [("corpus_dir", ".")])
        assert (recipe.language.lang, recipe.babel.code) == (code, study.language(code).babel)


def test_a_pack_comes_before_a_text_and_a_text_before_a_download(tmp_path):
    make_pack(tmp_path, "zulu")
    bible = str(tmp_path / "bible.txt")
    changes = [("packs", [str(tmp_path / "LDC pack")]), ("texts", {"zul": bible, "swa": bible})]
    study = read_study(DEFAULT_SETTINGS, [*changes, ("languages.zul.g2p.method", "letters")])
    sources = find_sources(study, tmp_path / "download")
    assert [sources[code].kind for code in ("zul", "swa", "jav")] == ["Babel", "given", "public"]
    (task := next(text_tasks(study, sources, tmp_path))).make()
    assert read_result(tmp_path, task.name)["sentences"] == 70
    said = {word for line in read_prepared(text_folder(tmp_path, "zul").part("train")) for word in line}
    assert said <= {word.lower() for word in pronunciations("zulu")}
    with pytest.raises(InputError, match="Babel language 206, which is in neither"):
        find_sources(read_study(DEFAULT_SETTINGS, [changes[0], ("pooled", ["jav", "tgl"])]), tmp_path)


def test_a_misspelt_code_in_held_out_is_refused():
    with pytest.raises(InputError, match=r"held_out names 'sw'.*choose from .*swa"):
        read_study(DEFAULT_SETTINGS, [("held_out", ["sw"])])
