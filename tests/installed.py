"""What tests/install.sh asks of an installed plm, in a folder that holds its archives and these tests."""

import os
import subprocess
import sys
import tarfile
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from plm.text.symbols import write_symbols
from tests.search.toys import LETTERS, frames

WORK = Path.cwd()
LIGHT = bool(os.environ.get("PLM_LIGHT"))
full = pytest.mark.skipif(LIGHT, reason="the light install")
light = pytest.mark.skipif(not LIGHT, reason="the full install")
wheel = pytest.mark.skipif(not (WORK / "dist").exists(), reason="installed from Git")


def run(line, status=0):
    """The installed command, with nothing but its own folder on the path."""
    programs = Path(sys.executable).parent
    done = subprocess.run(
        [programs / "plm", *line.split()],
        env=os.environ | {"PATH": str(programs), "PYTHONPATH": str(WORK / "tests/tone_detector")},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    """By ear the last word is more "cap" than "cat"; one text holds each."""
    monkeypatch.chdir(tmp_path)
    write_symbols("tokens.txt", LETTERS)
    words = ["go", "home", "a", "cat", "cap"]
    Path("lexicon.txt").write_text("".join(f"{word} {' '.join(word)}\n" for word in words))
    lines = [
        " ".join(parts) for count in range(1, 5) for parts in product(["go home", "a cat"], repeat=count)
    ]
    Path("cats.txt").write_text("\n".join([*lines, "cap"]))
    Path("caps.txt").write_text("go home\na cap\n" * 30 + "cat\n")
    np.savez("in.npz", one=frames("go|home"), two=frames([*"a|ca", {"t": 0.3, "p": 0.7}]))


def decode_and_rescore(lm):
    run(f"decode in.npz --tokens tokens.txt --lexicon lexicon.txt --lm {lm} --lattices lat --out first.txt")
    assert Path("first.txt").read_text() == "one go home\ntwo a cat\n"
    run("ngram count caps.txt --order 3 --out caps")
    run("rescore lat --lm caps --out second.txt")
    assert Path("second.txt").read_text() == "one go home\ntwo a cap\n"
    assert run("score first.txt second.txt").startswith("%WER 25.00")


@wheel
def test_the_archives_hold_the_package_and_nothing_else():
    package = set((WORK / "files.txt").read_text().splitlines())
    with zipfile.ZipFile(*WORK.glob("dist/*.whl")) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == package
    with tarfile.open(*WORK.glob("dist/*.tar.gz")) as archive:
        names = {member.name.partition("/")[2] for member in archive if member.isfile()}
    assert {name for name in names if "/" in name and ".egg-info/" not in name} == package


def test_count_tune_decode_and_rescore():
    run("ngram count cats.txt --order 3 --out cats")
    run("ngram arpa cats --out cats.arpa.gz")
    decode_and_rescore("cats.arpa.gz")
    run("tune in.npz first.txt --tokens tokens.txt --lexicon lexicon.txt --lm cats --out tuned.json")
    assert "lm_weight" in Path("tuned.json").read_text()


def test_a_phoneme_lstm_from_elsewhere_decodes_and_rescores():
    Path("lm").symlink_to(WORK / "tests/lm/lm-v1")
    entries = [line.split() for line in Path("lm/lexicon.txt").read_text().splitlines()]
    symbols = ["<blk>", "|", *sorted({phone for entry in entries for phone in entry[1:]})]
    write_symbols("tokens.txt", symbols)
    word, *phones = entries[0]
    path = [index for phone in phones for index in (symbols.index(phone), 0)]
    np.savez("in.npz", one=30 * np.eye(len(symbols), dtype=np.float32)[path])
    run("decode in.npz --tokens tokens.txt --lexicon lm/lexicon.txt --lm lm --lattices lat --out first.txt")
    run("rescore lat --lm lm --out second.txt")
    assert Path("first.txt").read_text() == Path("second.txt").read_text() == f"one {word}\n"


def test_missing_k2_and_kenlm_say_how_to_get_them():
    decode = "decode in.npz --tokens tokens.txt --lexicon lexicon.txt --out hyp.txt"
    run("ngram count cats.txt --order 3 --out cats")
    assert "K2_PYTHON" in run(f"{decode} --lm cats --method wfst", status=1)
    Path("lm.bin").write_bytes(b"mmap lm http://kheafield.com/code format version 5\n\0")
    assert "local/install_kenlm.sh" in run(f"{decode} --lm lm.bin", status=1)


@light
@pytest.mark.parametrize(
    "line",
    [
        "lm train cats.txt --lexicon lexicon.txt --out lm",
        "lexicon cats.txt --lang spa --out spanish.txt",
        "transcribe story.wav --model model",
    ],
)
def test_the_rest_names_the_full_install(line):
    Path("story.wav").touch()
    Path("model").symlink_to(WORK / "tests/pipeline/transcribe/model-folder-v1")
    assert run(line, status=1).endswith("pip install .\n")


@full
def test_missing_onnxruntime_and_scikit_learn_say_how_to_get_them():
    import soundfile

    soundfile.write("story.wav", np.zeros(8000), 8000)
    Path("model.onnx").touch()
    assert "pip install '.[onnx]'" in run("posteriors story.wav --model model.onnx --out out", status=1)
    assert "./run.sh" in run("snips", status=1)
    Path("study.toml").touch()
    assert "pip install '.[snips]'" in run("snips --settings study.toml", status=1)


@full
def test_pronunciations():
    Path("spanish.txt").write_text("¡Chica!\n", encoding="utf-8")
    run("lexicon spanish.txt --lang spa --out spanish.lex")
    assert Path("spanish.lex").read_text(encoding="utf-8") == "chica t͡ʃ i k a\n"


@full
def test_train_an_lm():
    run("lm train cats.txt --lexicon lexicon.txt --units 64 --out lm")
    decode_and_rescore("lm")


@full
def test_train_a_language_and_transcribe():
    import soundfile

    from tests.recipe.conftest import RATE, SETTINGS, speak

    run("train --new tones")
    assert "[language]" in Path("tones/settings.toml").read_text()
    Path("tones/settings.toml").write_text(SETTINGS)
    Path("tones/speech files").mkdir()
    rng, words = np.random.default_rng(0), ["kami", "musa", "siku", "tatu", "kiti", "sumu"]
    for number, sentence in enumerate(rng.choice(words, (80, 4))):
        soundfile.write(f"tones/speech files/{number}.wav", speak(sentence, rng), RATE)
        Path(f"tones/speech files/{number}.txt").write_text(" ".join(sentence))
    Path("tones/bible.txt").write_text("".join(" ".join(line) + "\n" for line in rng.choice(words, (30, 6))))
    run("train tones --nj 1")
    for name in ("one.flac", "two.mp3"):  # each has its own reader
        soundfile.write(name, np.repeat(speak(words, rng), 2), 2 * RATE)
    assert run("transcribe one.flac two.mp3 --model tones/exp/model").count(" ".join(words)) == 2


@full
def test_transcribe_with_a_hugging_face_model():
    """Its output layer hears "a" in everything."""
    import soundfile
    import transformers

    small = dict.fromkeys(("hidden_size", "intermediate_size"), 16)
    config = transformers.Wav2Vec2Config(
        vocab_size=3, num_hidden_layers=1, num_attention_heads=1, conv_dim=[8] * 7, **small
    )
    model = transformers.Wav2Vec2ForCTC(config)
    model.lm_head.bias.data[2] = 30
    model.save_pretrained("model")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained("model")
    Path("model/vocab.json").write_text('{"<pad>": 0, "|": 1, "a": 2}')
    soundfile.write("story.wav", np.pad(0.3 * np.sin(np.arange(8000) / 3), 4000), 8000)
    assert run("transcribe story.wav --model model").split()[-1] == "a"


@full
def test_intents():
    rows = [
        f"{word}{n},{'please ' * (n % 3)}{word},{word.title()}\n" for word in ("go", "stop") for n in range(9)
    ]
    Path("train.csv").write_text("id,text,label\n" + "".join(rows))
    Path("test.csv").write_text("id,text\na,stop please\nb,go please\n")
    run("intent train train.csv --units 16 --lm-units 16 --epochs 80 --out intents")
    assert run("intent predict intents test.csv") == "a Stop\nb Go\n"
