"""What a model folder and a shared model hold, and what opening a shared model may do."""

import json
import pickle
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from plm import Aligner, Decoder, InputError, Transcriber
from plm.acoustic.loading import find_acoustic, open_acoustic
from plm.acoustic.posteriors import write_posteriors
from plm.files import shared_model
from plm.ngram.load import load_model
from plm.pipeline.bundle import export_model, open_model
from plm.recipe.given_model import GivenModel
from tests.acoustic.conftest import whistle
from tests.pipeline.transcribe.conftest import ACOUSTIC, PHRASE, RATE, STORED, phrases

SAMPLE = Path(__file__).with_name("shared-model-v1.plm")
LM_FOLDER = Path(__file__).parents[2] / "lm/lm-v1"
SECRET = "/home/rosalia/field trip/elders"


@pytest.fixture(autouse=True)
def leaves_nothing(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder := tmp_path_factory.mktemp("temporary")))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield
    assert not list(folder.glob("*plm-*"))


@pytest.fixture
def speech(tmp_path):
    soundfile.write(path := tmp_path / "speech.wav", phrases(1)[0], RATE)
    return path


def change_json(path, change):
    change(table := json.loads(path.read_text("utf-8")))
    path.write_text(json.dumps(table), "utf-8")


def holding(pattern, *places):
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    assert files
    return [path for path in files if re.search(pattern, path.name.encode() + path.read_bytes())]


def test_no_name_or_path_of_an_earlier_release_reaches_the_folder_or_the_file(plm, tmp_path):
    acoustic = shutil.copytree(ACOUSTIC.with_name("model-v2"), tmp_path / "rosalia acoustic")
    lm = shutil.copytree(LM_FOLDER, tmp_path / "rosalia lm")
    skipped = {"rosalia-meeting-1": "a word that the lexicon lacks (rosalia)", "rosalia-2": "no transcript"}
    record = {"options": {"encoder": SECRET, "seed": 3}, "skipped": {"train": skipped}, "history": []}
    change_json(acoustic / "model.json", lambda table: table.update(training=record))
    change_json(acoustic / "encoder/config.json", lambda table: table.update(_name_or_path=SECRET))
    for folder in acoustic, lm:
        (folder / "notes.txt").write_text(SECRET)
    model = export_model(tmp_path / "rosalia model", acoustic=acoustic, lm=lm)
    assert not holding(b"rosalia", model)
    assert json.loads((model / "acoustic/model.json").read_text("utf-8"))["training"] == {
        "options": {"encoder": "a local folder", "seed": 3},
        "encoders": ["a local folder"],
        "skipped": {"train": {"a word that the lexicon lacks": 1, "no transcript": 1}},
        "history": [],
    }

    shutil.copytree(acoustic, model / "acoustic", dirs_exist_ok=True)  # as 0.3.0 exported it
    file = tmp_path / "out.plm"
    assert plm("share", model, "--out", file)[0] == 0
    assert not holding(b"rosalia", file)
    heard = [dict(open_acoustic(x).posteriors([("u", phrases(1)[0])]))["u"] for x in (file, acoustic)]
    np.testing.assert_array_equal(*heard)


def test_a_hugging_face_model_loses_its_trainers_paths_and_is_shared(plm, tmp_path):
    from tests.acoustic.test_external import run, wav2vec2

    source, tokenizer = tmp_path / "source", {"name_or_path": SECRET, "special_tokens_map_file": SECRET}
    wav2vec2(source, {"<pad>": 0, "|": 1, "a": 2}, tokenizer, vocab_size=3, pad_token_id=0)
    change_json(source / "config.json", lambda table: table.update(_name_or_path=SECRET))
    (source / "trainer_state.json").write_text(json.dumps({"best_model_checkpoint": SECRET}))
    model = export_model(tmp_path / "model", acoustic=source, method="greedy")
    status, out, _ = plm("share", model, "--out", file := tmp_path / "out.plm")
    assert status == 0 and "unchanged" in out and not holding(b"rosalia", model, file)
    np.testing.assert_array_equal(run(open_acoustic(file)), run(open_acoustic(source)))
    with pytest.raises(InputError, match="no LM in it"):
        load_model(file)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_an_onnx_export_is_shared_and_torchscript_is_not(plm, tmp_path):
    from tests.acoustic.test_external import ForOnnx, Traced, export, run

    onnx, file = export(tmp_path / "a/model.onnx", ForOnnx), tmp_path / "out.plm"
    assert plm("share", export_model(tmp_path / "m", acoustic=onnx, method="greedy"), "--out", file)[0] == 0
    np.testing.assert_array_equal(run(open_acoustic(file)), run(open_acoustic(onnx)))
    model = export_model(tmp_path / "n", acoustic=export(tmp_path / "b/jit.pt", Traced), method="greedy")
    assert "is a program" in plm("share", model, "--out", tmp_path / "other.plm")[2]


def test_only_words_and_pairs_are_shared_of_an_lm_folder(plm, tmp_path):
    settings = {"lm_weight": 3.0, "blank_cost": 0.5}
    model = export_model(
        tmp_path / "model", acoustic=ACOUSTIC, lm=LM_FOLDER, method="graph", settings=settings
    )
    status, out, _ = plm("share", model, "--out", file := tmp_path / "out")
    assert status == 0 and "the cost is not known" in out and "the word list" in out
    names = {name for name in zipfile.ZipFile(file).namelist() if not name.startswith("acoustic/")}
    assert names == {"plm-shared-model.json", "lexicon.txt", "lm", "settings.json"}
    assert open_model(file).settings == {"blank_cost": 0.5}
    assert open_model(file).method == "fused" and load_model(file).order <= 2


def test_the_cost_is_measured_in_the_experiment(plm, tmp_path, model):
    exp, said = tmp_path / "exp", [["chai", "ia"], ["ich", "ia", "chai"]]
    shutil.copytree(model, exp / "model")
    samples = (
        (f"u{i}", whistle(words, np.random.default_rng(i)).astype("f4")) for i, words in enumerate(said)
    )
    write_posteriors(exp / "posteriors/dev.npz", open_acoustic(model).posteriors(samples), 0.02)
    (exp / "data/dev").mkdir(parents=True)
    (exp / "data/dev/text").write_text("u0 chai ia\nu1 ich ia rosalia\n")  # one word of five is not heard
    status, out, _ = plm("share", exp / "model", "--out", tmp_path / "a.plm")
    assert status == 0 and "Dev WER: 20.0% with the model folder, 20.0% with this file" in out
    assert not holding(b"rosalia", tmp_path / "a.plm")
    assert "20.0%" in plm("share", model, "--exp-dir", exp, "--out", tmp_path / "b.plm")[1]
    assert (tmp_path / "a.plm").read_bytes() == (tmp_path / "b.plm").read_bytes()

    other = export_model(exp / "other", acoustic=ACOUSTIC.with_name("model-v2"), lm=model)
    assert "not known" in plm("share", other, "--out", tmp_path / "c.plm")[1]
    assert "another acoustic model" in plm("share", other, "--exp-dir", exp, "--out", tmp_path / "d.plm")[2]


def test_the_stored_file_serves_wherever_a_model_does(tmp_path, speech):
    transcriber = Transcriber(SAMPLE)
    assert not list(Path(tempfile.gettempdir()).glob("*plm-*"))
    assert transcriber(speech).text.split() == PHRASE
    assert (transcriber.decoder.settings.search.beam, transcriber.model.normaliser.lang) == (7, "swa")
    assert [word.word for word in Aligner(SAMPLE)(speech, " ".join(PHRASE)).words] == PHRASE
    scores = dict(open_acoustic(SAMPLE).posteriors([("u", phrases(1)[0])]))["u"]
    assert pickle.loads(pickle.dumps(Decoder(SAMPLE, SAMPLE, SAMPLE)))(scores).text.split() == PHRASE
    assert GivenModel(find_acoustic(SAMPLE), "swa", False).trained_by_plm
    assert Transcriber(ACOUSTIC, lm=SAMPLE)(speech).text.split() == PHRASE
    assert (
        Transcriber(export_model(tmp_path / "m", acoustic=SAMPLE, lm=SAMPLE))(speech).text.split() == PHRASE
    )


def test_a_folder_of_an_earlier_release_is_shared_and_runs_in_two_jobs(plm, tmp_path, speech):
    file = tmp_path / "my model"
    assert plm("share", STORED, "--out", file)[0] == 0
    second = shutil.copy(speech, tmp_path / "two.wav")
    status, out, error = plm("transcribe", speech, second, "--model", file, "--jobs", 2)
    assert status == 0, error
    assert [line.split()[1:] for line in out.splitlines()] == [PHRASE, PHRASE]


@pytest.mark.parametrize(
    ("name", "message"), [(SAMPLE, "a shared model already"), (ACOUSTIC, "not a model folder")]
)
def test_only_a_model_folder_is_shared(plm, tmp_path, name, message):
    assert message in plm("share", name, "--out", tmp_path / "out")[2]
    assert not (tmp_path / "out").exists()


def repacked(path, changes, compression=zipfile.ZIP_STORED):
    """The sample with these files added, replaced or, for None, left out."""
    with zipfile.ZipFile(SAMPLE) as sample, zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in ({name: sample.read(name) for name in sample.namelist()} | changes).items():
            if data is not None:
                archive.writestr(name, data)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        *(
            ({name: "x"}, "is no part of a model")
            for name in (
                "../x.txt",
                "acoustic/../../x.txt",
                "acoustic/..\\x.txt",
                "/x.txt",
                "acoustic/jit.pt",
            )
        ),
        ({"lm": None}, "a part is missing"),
        ({f"acoustic/{n}.txt": "" for n in range(100)}, "100 files"),
        ({"plm-shared-model.json": '{"format": "plm shared model", "version": 3}', "new": ""}, "upgrade plm"),
        ({"acoustic/model.json": "{"}, r"bad\.plm.acoustic.model\.json: not a plm"),
    ],
)
def test_an_unfit_archive_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        open_model(repacked(tmp_path / "bad.plm", changes))
    assert [path.name for path in tmp_path.iterdir()] == ["bad.plm"]


def test_nothing_large_is_unpacked(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="not stored as it is"):
        open_model(repacked(tmp_path / "small.plm", {"lm": bytes(1 << 24)}, zipfile.ZIP_DEFLATED))
    monkeypatch.setattr(shared_model, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="may hold"):
        open_model(SAMPLE)


def test_damage_is_refused_or_changes_nothing(tmp_path):
    def parts(path):
        shared_model.check_shared_model(path)
        fields, names = shared_model.read_shared_model(path)
        found = [fields]
        for name in names:
            with shared_model.unpacked(path, name) as part:
                found += [x.read_bytes() for x in (part, *sorted(part.rglob("*"))) if x.is_file()]
        return found

    data, expected, path = SAMPLE.read_bytes(), parts(SAMPLE), tmp_path / "bad.plm"
    for end in (60, 1000, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:end])
        with pytest.raises(InputError, match="cut short or damaged"):
            open_model(path)
    refused = 0
    for place in (*range(100), *range(100, len(data), 997), *range(len(data) - 500, len(data))):
        path.write_bytes(data[:place] + bytes([data[place] ^ 0x81]) + data[place + 1 :])
        try:
            assert parts(path) == expected
        except InputError:
            refused += 1
    assert refused > 300
