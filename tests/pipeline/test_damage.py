"""The decoder's files: what is written is read again, and damage gives an InputError or still decodes.

PLM_FUZZ multiplies the number of trials.
"""

import io
import json
import math
import os
import random
import shutil
import unicodedata
import zipfile
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from plm import Decoder, InputError, IntentModel, Settings
from plm.acoustic.loading import open_acoustic, open_tokens
from plm.acoustic.posteriors import read_piped_arrays, read_posteriors, write_posteriors
from plm.intent.rows import read_examples
from plm.lm.folder import LmFolder
from plm.lm.weights import read_weights
from plm.pipeline.hot_words import read_hot_words
from plm.pipeline.transcriber import Transcriber
from tests.search.toys import LETTERS, frames, spelled, word_model

TESTS = Path(__file__).parents[1]
LM, INTENTS = TESTS / "lm/lm-v1", TESTS / "intent/model-v1"
ACOUSTIC, BUNDLE = TESTS / "acoustic/samples/model-v1", TESTS / "pipeline/transcribe/model-folder-v1"

ODD = [None, True, -1, 0, 1, 0.5, 10**400, 2**63, 1e300, 1e-300, math.inf, math.nan, "", "x", [], [[1]], {}]
NOISE = np.random.default_rng(0).normal(0, 0.1, 4000).astype(np.float32)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def trials(count):
    return map(random.Random, range(count * int(os.environ.get("PLM_FUZZ", "1"))))


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(min(len(data), rng.choice([200, len(data)])) + 1)
        new = rng.choice([rng.randbytes(1), rng.choice([b"9", b"-", b"\xff", b"\x7f", b"\0", b"\n"])])
        data[at : at + rng.choice([0, 1, 1, 1, 1, 50])] = new
    return bytes(data)


def with_odd_value(value, rng):
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.05:
        return rng.choice(ODD)
    value, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = with_odd_value(value[key], rng)
    return value


def damaged(path, count):
    """Yield once for each way of damaging the file."""
    whole = path.read_bytes()
    for rng in trials(count):
        if path.suffix == ".json" and rng.random() < 0.8:
            path.write_text(json.dumps(with_odd_value(json.loads(whole), rng)))
        else:
            path.write_bytes(mutated(whole, rng))
        yield


def decode_with(lm):
    symbols = read_weights(LM / "lstm.safetensors").symbols[1:]
    scores = np.random.default_rng(0).normal(0, 3, (30, len(symbols) + 1))
    return Decoder(["<blk>", *symbols], LmFolder(lm).lexicon, lm)(scores).words


@pytest.fixture(scope="module")
def decoder():
    return Decoder(LETTERS, spelled("go", "home", "cat"), word_model(["go home", "cat"]))


def test_posteriors_are_read_as_they_were_saved(tmp_path):
    for rng in trials(10):
        numbers, seconds = np.random.default_rng(rng.randrange(99)), rng.choice([0.01, 0.04])
        arrays = {
            key: numbers.normal(size=(rng.randrange(4), 3)) for key in rng.sample(["a/b", "é", "x.npy"], 2)
        }
        write_posteriors(tmp_path / "ours.npz", arrays.items(), seconds)
        odd = {key: np.asfortranarray(x.astype(np.float16).astype(">f8")) for key, x in arrays.items()}
        np.savez_compressed(tmp_path / "numpy.npz", **odd)
        for name, length in [("ours.npz", seconds), ("numpy.npz", 0.02)]:
            found = read_posteriors(tmp_path / name)
            assert (list(found), found.frame_seconds) == (list(arrays), length)
            assert all(np.array_equal(found[key], x.astype(np.float16)) for key, x in arrays.items())


def test_damaged_posteriors_are_never_read_as_other_numbers(tmp_path):
    path, scores = tmp_path / "a.npz", frames("go|home").astype(np.float16)
    for save in (
        lambda: write_posteriors(path, [("a", scores)]),
        lambda: np.savez_compressed(path, a=scores),
    ):
        save()
        for _ in damaged(path, 150):
            with suppress(InputError):
                found = read_posteriors(path)
                assert found.frame_seconds > 0
                assert all(np.array_equal(each, scores) for each in found.values())


def test_damaged_pieces(decoder):
    np.save(piece := io.BytesIO(), frames("go|home"))
    for rng in trials(200):
        with suppress(InputError):
            for scores in read_piped_arrays(io.BufferedReader(io.BytesIO(mutated(piece.getvalue(), rng)))):
                assert math.isfinite(decoder(scores).score)


def test_a_header_that_promises_too_much_and_a_newer_version(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 30)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
        archive.comment = b'{"format": "plm posteriors", "version": 99}'
    found = read_posteriors(tmp_path / "a.npz")
    with pytest.raises(InputError, match="needs over 128 bytes"):
        found["a"]
    with pytest.raises(InputError, match="upgrade plm"):
        assert found.frame_seconds


def test_settings_that_are_taken_can_be_searched_with(decoder, tmp_path):
    path, start = tmp_path / "settings.json", decoder.settings
    values = asdict(start.weights) | asdict(start.search) | {"posterior_scale": 1, "consensus": False}
    for rng in trials(300):
        choices = [*ODD, 20, 50, -50, 1e30, 1000, -10, 10, 0.95]
        with suppress(InputError):
            changes = {name: rng.choice(choices) for name in rng.sample(list(values), rng.choice([1, 2]))}
            decoder.settings = start.with_values(**changes)
            assert all(0 <= word.confidence <= 1 for word in decoder(frames("go|homt", doubt=0.01)).words)
            decoder.settings.write(path)
            assert Settings.read(path).values() == decoder.settings.values()
    start.write(path)
    for _ in damaged(path, 200):
        with suppress(InputError):
            decoder.settings = Settings.read(path)
            assert isinstance(decoder(frames("go|home")).text, str)
    decoder.settings = start


def test_hot_words(decoder, tmp_path):
    path = tmp_path / "hot.txt"
    for rng in trials(20):
        bonuses = {word: rng.randrange(40) / 2 for word in rng.sample(["goat", "café", "mat", "ŋo"], 3)}
        gap, end = rng.choice([" ", "\t", "  "]), rng.choice(["\n", "\r\n", " \n\n"])
        text = "".join(f"{word}{gap}{bonus}{end}" for word, bonus in bonuses.items())
        text = unicodedata.normalize(rng.choice(["NFC", "NFD"]), text.replace(".", rng.choice(".,")))
        path.write_bytes(text.encode(rng.choice(["utf-8", "utf-8-sig"])))
        assert read_hot_words(path) == bonuses
    path.write_text("goat 3.5\nthe cat\nhome 99\n")
    for _ in damaged(path, 100):
        with suppress(InputError):
            assert math.isfinite(decoder(frames("go|home"), hot_words=read_hot_words(path)).score)


def test_damaged_tables_of_intents(tmp_path):
    (path := tmp_path / "rows.csv").write_text(
        "id,text,label\n1,Play jazz,A\n2,\"((('play', -0.3, 1),('pay', -1.35, 1),),)\",B\n"
        "3,\"[('<s>', 0, 0, 0), ('rain', -0.1, 0, 0), ('</s>', 0, 0, 0)],[(0, 1), (1, 2)]\",A\n"
    )
    for _ in damaged(path, 100):
        with suppress(InputError):
            assert all(np.isfinite(each.lattice.total).all() for each in read_examples(path, []))


@pytest.mark.parametrize("name", ["vocab.json", "tokenizer_config.json", "config.json"])
def test_a_damaged_vocabulary(tmp_path, name):
    (tmp_path / "vocab.json").write_text('{"<pad>": 0, "|": 1, "a": 2}')
    marks = {"pad_token": {"content": "<pad>"}, "added_tokens_decoder": {"3": {"content": "<s>"}}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(marks | {"word_delimiter_token": "|"}))
    (tmp_path / "config.json").write_text(
        '{"pad_token_id": 0}' if name == "vocab.json" else '{"vocab_size": 4}'
    )
    for _ in damaged(tmp_path / name, 60):
        with suppress(InputError):
            assert len(open_tokens(tmp_path)) < 10_000


FOLDERS = [
    (LM, decode_with, "lm.json"),
    (LM, decode_with, "lstm.safetensors"),
    (ACOUSTIC, lambda path: dict(open_acoustic(path).posteriors([("a", NOISE)])), "model.json"),
    (BUNDLE, lambda path: Transcriber(path)(NOISE, 8000), "plm.json"),
    (BUNDLE, lambda path: Transcriber(path)(NOISE, 8000), "settings.json"),
    (BUNDLE, lambda path: Transcriber(path)(NOISE, 8000), "acoustic/weights.safetensors"),
    (INTENTS, lambda path: list(IntentModel.load(path).predict("play it")), "intent.json"),
    (INTENTS, lambda path: list(IntentModel.load(path).predict("play it")), "lm/lattice-lm.json"),
]


@pytest.mark.parametrize(("sample", "use", "name"), FOLDERS, ids=[name for *_, name in FOLDERS])
def test_damaged_and_newer_folders(tmp_path, sample, use, name):
    path = shutil.copytree(sample, tmp_path / "copy") / name
    use(tmp_path / "copy")
    for _ in damaged(path, 15):
        with suppress(InputError):
            use(tmp_path / "copy")
    if path.suffix == ".json":
        path.write_text(json.dumps(json.loads((sample / name).read_text()) | {"version": 99}))
        with pytest.raises(InputError, match="upgrade plm"):
            use(tmp_path / "copy")


def test_weights_that_would_overflow_in_the_search_are_refused():
    weights = read_weights(LM / "lstm.safetensors")
    with pytest.raises(ValueError, match="output_weight"):
        replace(weights, output_weight=weights.output_weight + np.float32(1e37))
