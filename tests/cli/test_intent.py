import io
import json
import shutil
from itertools import product

import numpy as np
import pytest
import soundfile

from plm.cli.main import main
from plm.lattice.formats.files import save_lattices
from plm.pipeline.bundle import export_model
from plm.pipeline.intents.sources import SourceOptions, Sources
from plm.pipeline.settings import Settings
from tests.acoustic.conftest import RATE, whistle
from tests.lattice.examples import from_arcs
from tests.pipeline.transcribe.conftest import STORED

TINY = ["--units", "16", "--layers", "1", "--lm-units", "16", "--lm-layers", "1"]
TINY += ["--text-epochs", "1", "--lattice-epochs", "1"]
WORDS = {"Tea": "chai", "Self": "ich"}  # of the language of `whistle`


def lattice(word):
    return from_arcs([(0, 1, "ia", 0), (1, 2, word, -0.1), (1, 2, "ia", -3), (2, 3, "", 0)])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intents")
    kinds = list(product(WORDS.items(), range(3), range(3)))
    rows = [f"{n},{'ia ' * a}{word}{' ia' * b},{label}\n" for n, ((label, word), a, b) in enumerate(kinds)]
    (folder / "text.csv").write_text("id,text,label\n" + "".join(rows))
    save_lattices(folder / "train.lat", [(word, lattice(word)) for word in [*WORDS.values(), "unlabelled"]])
    (folder / "labels").write_text("chai Tea\nich Self\n")
    (folder / "more.txt").write_text("Ia, chai!\n")
    data = [folder / "text.csv", folder / "train.lat", "--labels", folder / "labels"]
    args = [*data, "--text", folder / "more.txt", "--out", folder / "my model", "--epochs", "80"]
    assert main(["intent", "train", *map(str, args), *TINY]) == 0
    return folder / "my model"


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "test.csv").write_text("id,text,label\na,Ia CHAI!,Tea\nb,ich,Self\n")
    return path


def test_predict_prints_ids_and_labels(plm, model, table):
    assert plm("intent", "predict", model, table) == (0, "a Tea\nb Self\n", "accuracy 100.00% (2 of 2)\n")


def test_probabilities(plm, model, table, tmp_path):
    assert plm("intent", "predict", model, table, "--json", "--out", tmp_path / "out")[:2] == (0, "")
    found = list(map(json.loads, (tmp_path / "out").read_text().splitlines()))
    for each in found:
        assert each["probabilities"].keys() == WORDS.keys()
        assert sum(each["probabilities"].values()) == pytest.approx(1)
        assert each["probability"] == each["probabilities"][each["label"]] > 0.5
    lines = plm("intent", "predict", model, table, "--probability")[1].splitlines()
    assert lines == [f"{each['id']} {each['label']} {each['probability']:.4f}" for each in found]


def test_bad_rows_are_named_and_the_rest_go_on(plm, model, table):
    table.write_text('id,text,label\na,"[],[]",Tea\nb,ich,Coffee\nc,"chai,Tea\nd,chai,Tea\n')
    status, out, err = plm("intent", "predict", model, table)
    assert (status, out) == (1, "b Self\nd Tea\n")
    assert len(err.splitlines()) == 4
    for part in (":2: id 'a': the lattice is empty", "id 'b': the label 'Coffee'", ":4: id 'c'", "50.00%"):
        assert part in err


def test_sentences_on_standard_input(plm, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(b"Ich.\n\nia, chai\n"))))
    assert plm("intent", "predict", model, "-") == (0, "1 Self\n3 Tea\n", "")


@pytest.mark.parametrize("format", ["plm", "kaldi", "kaldi-text", "slf", "plf", "k2"])
def test_lattice_files(plm, model, tmp_path, format):
    (words := tmp_path / "words.txt").write_text("<eps> 0\nia 1\nich 2\nchai 3\n")
    save_lattices(tmp_path / "lat", [("1", lattice("ich")), ("2", lattice("chai"))], format, words=words)
    status, out, _ = plm(
        "intent", "predict", model, tmp_path / "lat", "--words", words, "--acoustic-scale", 1
    )
    assert (status, [line.split()[1] for line in out.splitlines()]) == (0, ["Self", "Tea"])


@pytest.fixture
def clips(tmp_path):
    (folder := tmp_path / "clips").mkdir()
    for word in WORDS.values():
        soundfile.write(folder / f"say {word}.wav", whistle(["ia", word], np.random.default_rng(0)), RATE)
    return folder


def test_audio(plm, model, clips):
    soundfile.write(clips / "silence.wav", np.zeros(RATE), RATE)
    status, out, err = plm("intent", "predict", model, clips, "--model", STORED)
    assert (status, out) == (1, "say_chai Tea\nsay_ich Self\n")
    assert "silence.wav: holds no speech" in err
    (table := clips / "list.csv").write_text("id,audio,label\na,lost.wav,Tea\nb,say ich.wav,Self\n")
    status, out, err = plm("intent", "predict", model, table, "--model", STORED)
    assert (status, out) == (1, "b Self\n")
    assert "list.csv:2: id 'a': " in err
    assert "--model" in plm("intent", "predict", model, table)[2]


def test_audio_takes_the_recognisers_scale(clips, tmp_path):
    parts = {"acoustic": STORED / "acoustic", "lm": STORED / "lm", "lexicon": STORED / "lexicon.txt"}
    recogniser = export_model(tmp_path / "asr", **parts, settings=Settings(posterior_scale=0.25))

    def totals(scale):
        with Sources(SourceOptions(model=recogniser, scale=scale)) as sources:
            return next(sources.examples([clips])).lattice.total

    assert totals(None).any()
    assert totals(None) == pytest.approx(0.25 * totals(1.0))


def test_training_goes_on_past_bad_rows_and_replaces_a_model(plm, model, table, tmp_path):
    out = shutil.copytree(model, tmp_path / "model")
    table.write_text(table.read_text() + "c,chai,TEA.\n")
    (valid := tmp_path / "valid.csv").write_text("id,text,label\nv,ich,Coffee\nw,,Tea\nx,chai,Tea\n")
    status, _, err = plm("intent", "train", table, "--valid", valid, "--out", out, "--no-lm", "--epochs", 1)
    assert status == 1
    assert "id 'v': the label 'Coffee'" in err
    assert "id 'w': the sentence is empty" in err
    assert "'TEA.' and 'Tea' are taken as two labels" in err
    assert not (out / "lm").exists()
    assert plm("intent", "predict", out, table)[0] == 0


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("train test.csv --out .", "not an earlier output"),
        ("train test.csv --out test.csv/model", "not a folder"),
        ("train test.csv missing.csv --out new", "missing.csv: No such file"),
        ("train test.csv --text missing.txt --out new", "missing.txt"),
        ("train test.csv --valid bare.csv --out new", "check --valid"),
        ("train test.csv --units 7 --out new", "multiple of 8"),
        ("train bare.csv --out new", "no utterance has a label"),
        ("predict MODEL test.csv --out test.csv", "choose another name"),
        ("predict MODEL empty.csv --out new.txt", "no utterance that can be used"),
        ("predict MODEL test.csv --scale nan", "must be above 0"),
        ("predict . test.csv", "intent.json"),
    ],
)
def test_refusals_change_nothing(plm, model, table, monkeypatch, args, cause):
    monkeypatch.chdir(table.parent)
    table.with_name("bare.csv").write_text("id,text\n1,chai\n")
    table.with_name("empty.csv").write_text("id,text\n")
    before = {path: path.read_bytes() for path in table.parent.iterdir()}
    status, out, err = plm("intent", *(model if arg == "MODEL" else arg for arg in args.split()))
    assert (status, out) == (1, "")
    assert cause in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in table.parent.iterdir()} == before


def test_predictions_do_not_replace_the_lm(plm, model, table):
    before = (weights := model / "lm" / "weights.safetensors").read_bytes()
    assert plm("intent", "predict", model, table, "--out", weights)[0] == 1
    assert weights.read_bytes() == before
