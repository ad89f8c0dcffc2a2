"""Every kind of LM, by every command. All the kinds hold the same n-grams, so their answers must agree."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from plm.acoustic.posteriors import write_posteriors
from plm.errors import InputError
from plm.files.shared_model import write_shared_model
from plm.lattice.archive import write_lattices
from plm.lattice.weights import Weights
from plm.lm.options import LmOptions
from plm.lm.train import train_lm
from plm.ngram.arpa_write import write_arpa
from plm.ngram.load import load_model, load_trie
from plm.ngram.mixture import Component, write_mixture
from plm.ngram.options import ModelOptions
from plm.pipeline.bundle import export_model, open_model
from tests.acoustic.conftest import LEXICON, RATE
from tests.lattice.examples import from_arcs
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, phrases

# Each kind's path, and what it has beyond answers to queries.
KINDS = {
    "lm": {"list", "counts", "lstm"},
    "model": {"list", "lstm"},
    "lm/words.counts": {"list", "counts"},
    "lm/words.model": {"list"},
    "mixture.json": {"list"},
    "lm.arpa": {"list"},
    "shared.plm": {"list"},
    "hf": {"list"},
    "hf/language_model": {"list"},
    "lm.bin": set(),
}
REFUSALS = {"list": "queried but not listed", "counts": "holds no counts", "lstm": "holds no phoneme LSTM"}
SEARCH = "--tokens model --lexicon lexicon.txt --lm LM"
COMMANDS = {
    f"decode speech.npz {SEARCH} --out OUT": None,
    f"tune speech.npz reference.txt {SEARCH} --out OUT": None,
    f"stream {SEARCH}": None,
    "transcribe speech.wav --model model --lm LM": None,
    "rescore decode/in.lat --lm lm.arpa --old-lm LM --out OUT": None,
    "rescore decode/in.lat --lm LM --only phones --out OUT": "lstm",
    "sweep decode --lm LM --text reference.txt --lm-weights 1 --penalties 0 --out OUT": None,
    "ngram info LM": "counts",
    "ngram count LM --order 3 --out OUT": "counts",
    "lm score LM dev.txt": "lstm",
    "lm sample LM --count 1": "lstm",
    "lm train text.txt --lexicon lexicon.txt --init LM --effort 0.001 --out OUT": "lstm",
}
# What these write must score a text as the ARPA file does.
CONVERSIONS = {
    "ngram arpa LM --out OUT": "list",
    "ngram compile LM --out OUT": "list",
    "ngram arpa LM --only dev.txt --out OUT": None,
    "ngram mix LM lm.arpa --weights 1 3 --out OUT": None,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("kinds"), np.random.default_rng(0)
    for name, lines in ("text.txt", 50), ("dev.txt", 20):
        (folder / name).write_text("".join(" ".join(rng.choice(PHRASE, 4)) + "\n" for _ in range(lines)))
    entries = "".join(f"{word} {' '.join(phones)}\n" for word, [phones] in LEXICON.items())
    (folder / "lexicon.txt").write_text(entries, encoding="utf-8")
    options = LmOptions(units=64, effort=0.01, word_order=3, phone_order=2)
    train_lm([folder / "text.txt"], folder / "lexicon.txt", folder / "lm", options=options)
    write_arpa(load_trie(folder / "lm/words.counts"), folder / "lm.arpa")
    parts = [Component(folder / name, 0.5, ModelOptions()) for name in ("lm.arpa", "lm/words.counts")]
    write_mixture(folder / "mixture.json", parts)
    (folder / "hf/language_model").mkdir(parents=True)
    (folder / "hf/language_model/attrs.json").write_text("{}")
    shutil.copy(folder / "lm.arpa", folder / "hf/language_model")
    acoustic = open_model(export_model(folder / "model", acoustic=ACOUSTIC, lm=folder / "lm")).acoustic
    shutil.copytree(ACOUSTIC, folder / "parts/acoustic")
    shutil.copy(folder / "lexicon.txt", folder / "parts")
    shutil.copy(folder / "lm.arpa", folder / "parts/lm")  # whole, so that it agrees with the others
    write_shared_model(folder / "shared.plm", folder / "parts", {"method": "fused"})
    soundfile.write(folder / "speech.wav", samples := phrases(1)[0], RATE)
    scores = dict(acoustic.posteriors([("u", samples)]))
    write_posteriors(folder / "speech.npz", scores.items(), acoustic.frame_seconds)
    np.save(folder / "speech.npy", scores["u"])
    (folder / "reference.txt").write_text(f"u {' '.join(PHRASE)}\n")
    arcs = [(state, state + 1, word, -1) for state in range(3) for word in PHRASE]
    write_lattices(folder / "decode/in.lat", [("u", from_arcs([*arcs, (3, 4, "", 0)]))], Weights())
    return folder


@pytest.fixture(params=KINDS)
def kind(request, folder, monkeypatch):
    monkeypatch.chdir(folder)
    if request.param == "lm.bin" and not (folder / "lm.bin").exists():
        pytest.importorskip("kenlm")
        if not shutil.which("build_binary"):
            pytest.skip("KenLM's build_binary is not on the path")
        subprocess.run(["build_binary", "lm.arpa", "lm.bin"], check=True)
    return request.param


@pytest.fixture
def serves(plm, kind, tmp_path):
    """Runs a command. A kind that lacks what it needs must get one line that says so, and gives None."""

    def run(command, needs=None):
        status, out, error = plm(*({"LM": kind, "OUT": tmp_path / "out"}.get(x, x) for x in command.split()))
        if needs is None or needs in KINDS[kind]:
            assert status == 0, error
            return out
        assert (status, error.count("\n")) == (1, 1)
        assert f"{kind}: " in error and REFUSALS[needs] in error
        return None

    return run


def scores(plm, lm):
    status, out, error = plm("ngram", "score", lm, "dev.txt")
    assert status == 0, error
    return [float(line.split()[0]) for line in out.splitlines()]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_each_kind_that_can_serve(serves, command, kind, folder, tmp_path, monkeypatch):
    if command.startswith("ngram count") and (folder / kind).is_file():
        command = "ngram info LM"  # to `count`, a file is a text
    with (folder / "speech.npy").open(encoding="utf-8") as frames:
        monkeypatch.setattr(sys, "stdin", frames)
        out = serves(command, COMMANDS[command])
    if command.startswith("decode"):
        assert (tmp_path / "out").read_text().split()[1:] == PHRASE
    elif command.startswith("stream"):
        assert json.loads(out.splitlines()[-1])["text"].split() == PHRASE
    elif command.startswith("transcribe"):
        assert out.split() == PHRASE


@pytest.mark.parametrize("command", CONVERSIONS)
def test_a_conversion_keeps_the_scores(plm, serves, command, tmp_path):
    if serves(command, CONVERSIONS[command]) is not None:
        assert scores(plm, tmp_path / "out") == pytest.approx(scores(plm, "lm.arpa"), abs=1e-3)


def test_scoring_and_rescoring_agree_with_the_arpa_file(plm, kind, tmp_path):
    assert scores(plm, kind) == pytest.approx(scores(plm, "lm.arpa"), abs=1e-3)

    def ranked(lm):
        outputs = "--out", tmp_path / "hyp", "--lattices", tmp_path / "out.lat"
        assert plm("rescore", "decode/in.lat", "--lm", lm, "--only", "words", *outputs)[0] == 0
        rows = map(str.split, plm("lattice", "nbest", tmp_path / "out.lat", "-n", 27)[1].splitlines())
        return {" ".join(words): float(score) for _, score, *words in rows}

    expected = ranked("lm.arpa")
    assert len(expected) == 27 and ranked(kind) == pytest.approx(expected, abs=0.01)


def test_export_model_and_load_model(plm, kind, tmp_path):
    out = export_model(tmp_path / "out", acoustic="model", lm=kind, lexicon="lexicon.txt")
    assert scores(plm, out) == pytest.approx(scores(plm, "lm.arpa"), abs=1e-3)
    if "list" in KINDS[kind]:
        assert load_model(kind).order == 3
    else:
        with pytest.raises(InputError, match=REFUSALS["list"]):
            load_model(kind)
