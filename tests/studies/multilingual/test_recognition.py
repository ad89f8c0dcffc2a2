import re
from dataclasses import replace

import numpy as np
import pytest

from plm.errors import InputError
from plm.graph.process import why_no_k2
from plm.lexicon.entries import write_lexicon
from plm.lm.folder import LmFolder
from plm.lm.options import LmOptions
from plm.lm.train import train_lm
from plm.report.markdown import markdown
from plm.studies.multilingual.recognition import SpeechTest, recognition_section, recognition_tasks
from plm.text.transcripts import write_transcripts
from tests.search.toys import frames

SOUNDS = {"a": "a", "i": "i", "b": "ɓ", "y": "j", "r": "ɾ"}
WORDS = ["baba", "yaya", "riba", "bira", "yari", "rabi"]
UNWRITTEN = "biyi"  # in the lexicon, but not in the text
SPOKEN = {"one": ["baba", "riba"], "two": ["yaya", UNWRITTEN, "yari"]}
OPTIONS = LmOptions(units=64, effort=0.05, phone_order=3)


def plant(folder, sounds):
    """In the first utterance, a consonant of the first word is narrowly lost to another."""
    folder.mkdir()
    tokens = ["<blk>", "|", *sounds.values()]
    (folder / "tokens.txt").write_text("".join(f"{token} {i}\n" for i, token in enumerate(tokens)), "utf-8")
    paths = {key: [sounds.get(c, c) for c in "_".join("|".join(words))] for key, words in SPOKEN.items()}
    paths["one"][0] = {sounds["y"]: 0.55, sounds["b"]: 0.45}
    for split in ("dev", "test"):
        np.savez(folder / f"{split}.npz", **{key: frames(path, tokens) for key, path in paths.items()})
        write_transcripts(folder / f"{split}.txt", SPOKEN)
    write_lexicon(folder / "lexicon.txt", {w: [tuple(map(sounds.get, w))] for w in [*WORDS, UNWRITTEN]})
    return folder


@pytest.fixture(name="test")
def speech_test(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "text.txt").write_text("".join(" ".join(rng.choice(WORDS, 5)) + "\n" for _ in range(60)))
    (tmp_path / "toy.ipa").write_text("".join(f"{a} {b}\n" for a, b in SOUNDS.items()), "utf-8")
    phones, letters = plant(tmp_path / "phones", SOUNDS), plant(tmp_path / "letters", {c: c for c in SOUNDS})
    return SpeechTest("Toy", phones, tmp_path / "text.txt", (150,), letters, tmp_path / "toy.ipa")


@pytest.fixture
def no_k2(monkeypatch, tmp_path):
    monkeypatch.setenv("K2_PYTHON", str(tmp_path / "absent"))


def rows(section):
    cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines())
    return {row[0]: row[1:] for row in cells if row}


@pytest.mark.usefixtures("no_k2")
def test_every_system_is_trained_tuned_and_scored(test, tmp_path, caplog):
    base, exp = tmp_path / "base", tmp_path / "exp"
    train_lm([test.text], test.folder / "lexicon.txt", base, OPTIONS)
    jobs = recognition_tasks(test, base, exp, OPTIONS)
    assert recognition_section([test], exp) == []
    for job in jobs:
        assert all(path.exists() for path in job.inputs)
        job.make()
        assert all(path.exists() for path in job.outputs)
    section = markdown(recognition_section([test], exp))
    found = rows(section)
    for system in ("Phoneme LM, `targeted`", "Default, `fused`"):
        assert found[f"{system}, scratch"] == found[f"{system}, adapted"] == ["0.0"]
    assert {"Character LM, `open`, adapted", "Phoneme LM, `open`, scratch"} < found.keys()
    assert "20.0 on the phone posteriors and 20.0 on the letter posteriors" in " ".join(section.split())
    assert "The WFST is left out" in caplog.text and "The WFST is left out" in " ".join(section.split())
    folder = exp / "recognition/Toy/150"
    assert len((folder / "text.txt").read_text().split()) == 150
    assert set(LmFolder(folder / "lm-characters-adapted").lstm().symbols[2:]) == set(SOUNDS)
    assert set(LmFolder(folder / "lm-lexicon-adapted").lstm().symbols[2:]) == set(SOUNDS.values())


@pytest.mark.skipif(bool(why_no_k2()), reason="no Python with k2")
def test_the_wfst_can_be_given_the_whole_lexicon(test, tmp_path):
    for job in recognition_tasks(test, tmp_path / "base", tmp_path / "exp", OPTIONS):
        if re.search("/(text|lm-lexicon-scratch|wfst_lexicon.*)$", job.name):
            job.make()
    assert rows(markdown(recognition_section([test], tmp_path / "exp")))["WFST, whole lexicon"] == ["0.0"]


def test_the_table_pairs_adapted_with_scratch(test, tmp_path):
    folder = tmp_path / "exp/recognition/Toy/all"
    write_transcripts(folder / "fused-lexicon-scratch/test.txt", {"one": ["baba"], "two": SPOKEN["two"]})
    write_transcripts(folder / "fused-lexicon-adapted/test.txt", SPOKEN)
    found = rows(markdown(recognition_section([replace(test, sizes=(0, 1000, None))], tmp_path / "exp")))
    assert found["System"] == ["1,000", "All"]
    assert found["Default, `fused`, scratch"] == ["–", "20.0"]
    assert found["… difference"] == ["–", "-20.0 (-50.0, +0.0)"]  # the first utterance twice, or never


def test_the_letter_table_and_the_character_lm_go_with_letters_only(test, tmp_path):
    def lms(test):
        jobs = recognition_tasks(test, tmp_path / "base", tmp_path / "exp", OPTIONS)
        return {job.name.rpartition("/lm-")[2]: test.ipa in job.inputs for job in jobs if "/lm-" in job.name}

    plain = {"lexicon-scratch": False, "lexicon-adapted": False}
    characters = {"characters-scratch": False, "characters-adapted": True}
    assert lms(test) == plain | characters
    assert lms(replace(test, letters=None)) == plain
    assert lms(replace(test, folder=test.letters, letters=None)) == plain | characters | {
        "lexicon-adapted": True
    }


def test_bad_tasks_are_refused_before_any_work(test, tmp_path):
    for bad in ({"name": "../up"}, {"sizes": ()}, {"sizes": (-5,)}, {"sizes": (20,)}):
        with pytest.raises(InputError, match=next(iter(bad))):
            replace(test, **bad)
    (test.letters / "dev.npz").unlink()
    with pytest.raises(InputError, match=r"dev\.npz: no such file"):
        recognition_tasks(test, tmp_path / "base", tmp_path / "exp", OPTIONS)
