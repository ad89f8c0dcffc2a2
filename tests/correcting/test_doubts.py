import csv
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from pympi import Eaf

from plm.acoustic.encoders import Encoder, open_encoder
from plm.acoustic.joined import JoinedEncoders
from plm.acoustic.model import AcousticModel
from plm.acoustic.network import Network
from plm.acoustic.options import FeatureOptions, NetworkOptions
from plm.acoustic.quick_head import principal_frames
from plm.annotations.document import Document, Segment
from plm.annotations.files import write_document
from plm.correcting import listeners
from plm.correcting.differences import Comparison, Difference
from plm.correcting.doubts import find_doubts
from plm.errors import InputError
from plm.pipeline.bundle import Model
from plm.text.normalise import Normaliser
from plm.text.tokens import Tokens
from tests.acoustic.conftest import HERTZ, RATE, whistle
from tests.acoustic.joined import save_tiny_whisper
from tests.pipeline.transcribe.conftest import model, parts  # noqa: F401  (fixtures)

# ruff: noqa: F811

TOKENS = Tokens.from_symbols(["<blk>", "|", *"aikmstu"])
WORDS = ["kama", "sita", "tumi", "misu", "taki", "suka"]
SAID = [["chai", "ia", "ich"], ["ich", "chai", "ia"], ["ia", "ich", "chai"], ["ia", "chai", "ich"]] * 2
SLIP = 5  # "ich chai ia" is written without its last word


def path_of(words):
    return [token for letter in "|".join(words) for token in (TOKENS.symbols.index(letter), TOKENS.blank)]


def sure_of(words):
    return torch.eye(len(TOKENS))[path_of(words)].mul(12).log_softmax(1).numpy()


def sentences(count):
    rng = np.random.default_rng(0)
    return [rng.permutation(WORDS)[:4].tolist() for _ in range(count)]


def comparison(written):
    return Comparison(written, TOKENS, {word: [tuple(word)] for word in WORDS}, Normaliser("und"))


def test_each_kind_of_slip_is_found_with_its_words():
    said = sentences(40)
    said[:5] = [["kama", "sita", "tumi"]] * 5
    slips = {
        "kama misu tumi": (["misu"], ["sita"]),
        "kama tumi": ([], ["sita"]),
        "kama sita suka tumi": (["suka"], []),
        "kama sika tumi": (["sika"], ["sita"]),
        "kama": ([], ["sita", "tumi"]),
    }
    text = sentences(100) * 60  # one wrong letter is strong evidence only beside a large text
    found = comparison([*map(str.split, slips), *said[5:], *text]).worst([[*map(sure_of, said)]])
    assert [(one.written, one.heard) for one in found[:5]] == list(slips.values())
    assert [one.doubt > 1 for one in found] == [True] * 5 + [False] * 35


def test_a_weak_model_doubts_only_what_stands_far_out(monkeypatch):
    usual = [0] * 50 + [12] * 20 + [24] * 24 + [45, 55, 65, 75, 85]
    monkeypatch.setattr(Comparison, "_in_nats", lambda *_: [[*map(Difference, [*usual, 150])]])
    assert [one.doubt > 1 for one in comparison([]).worst([[]])] == [False] * len(usual) + [True]


def test_numbers_and_unwritten_speech_raise_no_doubt_and_one_sentence_is_enough():
    heard = [sure_of(["kama", "sita", "tumi"])]
    for text, is_doubted in ("kama 25 tumi", False), ("kama ???", False), ("kama", True):
        [found] = comparison([text.split()]).worst([heard])
        assert (found.doubt > 1) == is_doubted, text


def test_a_slip_that_the_model_has_learnt_by_heart_is_found_by_the_heads():
    said, generator = sentences(120), torch.Generator().manual_seed(0)
    written = [words[:-1] if number == SLIP else words for number, words in enumerate(said)]
    sounds = torch.randn(len(TOKENS), 12, generator=generator)
    clean = [sounds[path_of(words)] for words in said]
    noisy = [one + 0.1 * torch.randn(one.shape, generator=generator) for one in clean]
    compared, by_heart = comparison(written), [*map(sure_of, written)]
    assert compared.targets()[0] == path_of(said[0])[::2]
    held_out = listeners.held_out_posteriors(
        principal_frames(120, noisy.__getitem__), compared.targets(), TOKENS
    )
    assert not any(one.doubt for one in compared.worst([by_heart]))
    found = compared.worst([by_heart, held_out])
    assert [number for number, one in enumerate(found) if one.doubt > 1] == [SLIP]
    assert found[SLIP].heard == said[SLIP][-1:]


@pytest.fixture
def story(tmp_path, monkeypatch):
    """A recording with one slip, and with a wrong draft that nobody has checked."""
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    rng = np.random.default_rng(0)
    clips = [whistle(words, rng) for words in SAID]
    soundfile.write("corpus/story.wav", np.concatenate([np.zeros(RATE), *clips]), RATE)
    edges = np.round(1 + np.cumsum([0, *map(len, clips)]) / RATE, 3).tolist()
    segments = [Segment(*edges[n : n + 2], " ".join(words), tier="tx") for n, words in enumerate(SAID)]
    segments[SLIP] = replace(segments[SLIP], text="=Ich chai.")
    segments[0] = replace(segments[0], text="ia", checked=False)
    return Document(segments, edges[-1], "story", "corpus/story.wav")


def listed(plm, *arguments):
    status, out, err = plm("doubts", *arguments)
    assert status == 0, err
    return list(csv.DictReader(io.StringIO(out), delimiter="\t"))


@pytest.mark.parametrize("suffix", ["eaf", "TextGrid", "json"])
def test_the_table_leads_to_the_slip(plm, model, story, suffix):
    write_document(story, path := Path(f"corpus/story.{suffix}"))
    [row] = listed(plm, "corpus", "--model", model)
    slip = story.segments[SLIP]
    assert list(row.values())[:5] == [str(path), "tx", str(slip.begin), str(slip.end), "'=Ich chai."]
    assert (row["written"], row["heard"]) == ("", "ia")


def test_a_project_is_read_as_it_is_now_with_the_times_that_elan_shows(plm, model, story):
    document = Eaf()
    document.add_linked_file("story.wav", time_origin=1000)
    for tier in ("tx", "ft"):
        document.add_tier(tier)
        for one in story.segments[1:]:
            times = round(1000 * one.begin) - 1000, round(1000 * one.end) - 1000
            document.add_annotation(tier, *times, one.text if tier == "tx" else "chai")
    document.to_file("corpus/story.eaf")
    settings = 'corpus_dir = "corpus"\n[language]\nlang = "swa"\n[corpus]\ntiers = ["tx"]\n'
    Path("settings.toml").write_text(settings, encoding="utf-8")
    assert "plm train" in plm("doubts", ".")[2]
    [row] = listed(plm, ".", "--model", model)
    assert float(row["begin"]) == pytest.approx(story.segments[SLIP].begin - 1)


def test_a_document_needs_its_recording_and_a_checked_segment(model, story):
    assert [one.heard for one in find_doubts([story], model)] == ["ia"]
    with pytest.raises(InputError, match="recording is missing"):
        find_doubts([replace(story, audio="gone.wav")], model)
    with pytest.raises(InputError, match="no checked segment"):
        find_doubts([replace(story, segments=story.segments[:1])], model)


def test_stored_frames_are_not_encoded_again(story, parts, tmp_path, monkeypatch):
    save_tiny_whisper(tmp_path / "whisper")
    encoders = JoinedEncoders([open_encoder(tmp_path / "whisper", [1])], coarse=False)
    tokens = Tokens.from_symbols(["<blk>", "|", *HERTZ])
    network = Network(24, len(tokens), NetworkOptions(width=8, coarse_blocks=1), encoded=encoders.size).eval()
    model = Model(
        AcousticModel(network, tokens, FeatureOptions(16000, 24), encoders), "fused", None, parts["lexicon"]
    )
    monkeypatch.setattr(listeners, "LEAST_SECONDS", 0)
    monkeypatch.setattr(listeners, "_EPOCHS", (1, 1))
    first = find_doubts([story], model, max_doubt=0, store=tmp_path / "frames")
    assert len(list(tmp_path.glob("frames/*/*.safetensors"))) == len(SAID) - 1
    monkeypatch.setattr(Encoder, "frozen", None)
    assert find_doubts([story], model, max_doubt=0, store=tmp_path / "frames") == first
