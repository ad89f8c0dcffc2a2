"""Other people's models: tiny ones saved in their layouts, and the real wav2vec2."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from lhotse import Fbank
from safetensors.torch import load_file, save_file
from scipy.signal import resample_poly
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace

from plm import Decoder
from plm.acoustic.external import WINDOW_SECONDS, ExternalModel, plain_tokens
from plm.acoustic.hub import transformers
from plm.acoustic.loading import open_acoustic
from plm.acoustic.posteriors import read_posteriors
from plm.errors import InputError
from plm.text.token_files import read_tokens
from plm.text.tokens import Tokens
from plm.training.device import best_device, has_fast_bfloat16
from tests.skips import excuse

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

NOISE = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)
PIECES = ["<blk>", "<sos/eos>", "<unk>", "▁A", "B"]
LANGUAGES = {
    "eng": {"<pad>": 0, "|": 1, "a": 2, "b": 3},
    "srp-script_latin": {"č": 0, "|": 1, "ž": 2, "š": 3, "<unk>": 4, "<pad>": 5},
} | {f"x{letter}x": {"<pad>": 0} for letter in "abcdefghij"}


def run(model, samples=NOISE):
    return dict(model.posteriors([("a", samples)]))["a"]


def wav2vec2(folder, vocabulary, tokenizer=None, **config):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers().Wav2Vec2Config(conv_dim=[8] * 7, initializer_range=0.3, **sizes, **config)
    network = transformers().Wav2Vec2ForCTC(config).eval()
    network.save_pretrained(folder)
    transformers().Wav2Vec2FeatureExtractor().save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer or {}))
    return network


def expected(network):
    with torch.no_grad():
        return network(torch.tensor((NOISE - NOISE.mean()) / NOISE.std())[None]).logits[0].log_softmax(1)


@pytest.fixture
def posteriors(plm, tmp_path):
    soundfile.write(tmp_path / "a.wav", NOISE, 16000, "FLOAT")
    return lambda *model: plm("posteriors", tmp_path / "a.wav", "--out", tmp_path / "out", "--model", *model)


def test_the_blank_and_the_delimiter_reach_tokens_txt(posteriors, tmp_path):
    vocabulary = {"<pad>": 0, "A": 1, "_": 2, "é": 3, "e\u0301": 4, "[PAD]": 5}
    tokenizer = {"word_delimiter_token": {"content": "_"}}
    network = wav2vec2(tmp_path / "model", vocabulary, tokenizer, vocab_size=7, pad_token_id=5)
    assert posteriors(tmp_path / "model")[0] == 0
    tokens = read_tokens(tmp_path / "out/tokens.txt")
    assert (len(tokens), tokens.blank, tokens.boundary) == (7, 5, 2)
    assert tokens.units == {"A": 1, "é": 3, "e\u0301": 4}
    stored = read_posteriors(tmp_path / "out/posteriors.npz")
    np.testing.assert_allclose(stored["a"], expected(network), atol=0.01)
    assert stored.frame_seconds == 0.02
    clips = {"none": NOISE[:0], "click": NOISE[:8], "short": NOISE[:350], "quiet": 0 * NOISE, "a": NOISE}
    found = dict(open_acoustic(tmp_path / "model").posteriors(clips.items()))
    assert [x.shape for x in found.values()] == [(n, 7) for n in (0, 0, 1, 50, 49)]
    assert (found["quiet"].argmax(axis=1) == 5).all()
    np.testing.assert_allclose(found["a"], expected(network), atol=1e-4)


@pytest.mark.parametrize("form", ["processor", "tokenizer", "folder"])
def test_a_decoder_takes_its_tokens_from_transformers(tmp_path, form):
    """The tokenizer adds <s> and </s>, for which this network has no outputs."""
    (tmp_path / "vocab.json").write_text(json.dumps({"b": 1, "A": 0, "/": 2, "[UNK]": 3, "∅": 4}))
    library = transformers()
    marks = {"pad_token": "∅", "unk_token": "[UNK]", "word_delimiter_token": "/"}
    tokenizer = library.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json", **marks)
    processor = library.Wav2Vec2Processor(library.Wav2Vec2FeatureExtractor(), tokenizer)
    processor.save_pretrained(tmp_path)
    decoder = Decoder(
        {"processor": processor, "tokenizer": tokenizer, "folder": tmp_path}[form], method="greedy"
    )
    path = [0, 0, 4, 0, 1, 2, 4, 1]
    for outputs in (5, 7):
        assert decoder(9.0 * torch.eye(outputs)[path]).text == tokenizer.decode(path) == "AAb b"
    with pytest.raises(InputError, match="4 columns"):
        decoder(-torch.eye(4))


def test_a_model_of_word_pieces_has_only_tokenizer_json(tmp_path):
    from tokenizers import Tokenizer, models

    library, pieces = transformers(), {"<unk>": 0, "▁a": 1, "b": 2, "<pad>": 3}
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = library.ParakeetCTCConfig(
        vocab_size=4, pad_token_id=3, encoder_config=sizes | {"subsampling_conv_channels": 4}
    )
    library.ParakeetForCTC(config).save_pretrained(tmp_path)
    library.ParakeetFeatureExtractor().save_pretrained(tmp_path)
    Tokenizer(models.BPE(pieces, [])).save(str(tmp_path / "tokenizer.json"))
    model = open_acoustic(tmp_path)
    assert (model.tokens.blank, list(model.tokens.units), model.frame_seconds) == (3, ["▁a", "b"], 0.08)
    assert run(model).shape == (13, 4)
    Tokenizer(models.BPE({"<unk>": 0, "Ġa": 1, "b": 2, "<pad>": 3}, [])).save(
        str(tmp_path / "tokenizer.json")
    )
    assert open_acoustic(tmp_path).tokens.texts[1:3] == (" a", "b")
    assert plain_tokens(["<pad>", " a", " b", " ", "|"], 0, "|", "test").texts[1:] == (" a", " b", " ", "|")


def test_bfloat16_serves_only_where_it_is_fast(posteriors, tmp_path):
    network = wav2vec2(tmp_path / "model", LANGUAGES["eng"], vocab_size=4, pad_token_id=0)
    assert posteriors(tmp_path / "model", "--bfloat16")[0] == 0
    error = abs(read_posteriors(tmp_path / "out/posteriors.npz")["a"] - expected(network).numpy())
    assert error.mean() < 0.1 and (error.max() > 0.01) == has_fast_bfloat16(best_device())


def test_a_letter_that_looks_like_the_boundary_is_not_taken_for_it():
    assert plain_tokens(["|", "<pad>", "/", "a"], 1, "/", "test").boundary == 2


def test_a_spare_space_and_a_twin_in_nfc_displace_no_token():
    tokens = plain_tokens(["<pad>", " ", "|", "\u037e", ";"], 0, "|", "test")
    assert tokens.boundary == 2 and tokens.texts[3:] == ("\u037e", ";")


def test_lang_chooses_an_mms_adapter(posteriors, tmp_path):
    layout = {"adapter_attn_dim": 4, "do_stable_layer_norm": True, "feat_extract_norm": "layer"}
    english = wav2vec2(tmp_path / "mms", LANGUAGES, vocab_size=4, **layout)
    serbian = wav2vec2(tmp_path / "other", {}, vocab_size=6, **layout)
    adapter = {key: torch.randn_like(x) / 3 for key, x in serbian._get_adapters().items()}
    serbian.load_state_dict(english.state_dict() | adapter)
    save_file(adapter, tmp_path / "mms/adapter.srp-script_latin.safetensors")
    assert posteriors(tmp_path / "mms", "--lang", "srp-script_latin")[0] == 0
    np.testing.assert_allclose(
        read_posteriors(tmp_path / "out/posteriors.npz")["a"], expected(serbian), atol=0.01
    )
    tokens = read_tokens(tmp_path / "out/tokens.txt")
    assert (tokens.blank, list(tokens.units)) == (5, ["č", "ž", "š"])
    for options, message in [
        (["--lang", "srp"], "one of the 12 in its vocab.json, such as srp-script_latin\n"),
        ([], "give --lang"),
        (["--lang", "xax"], "adapter.xax.safetensors is missing"),
    ]:
        status, _, error = posteriors(tmp_path / "mms", *options)
        assert (status, error.count("\n")) == (1, 1)
        assert message in error


def test_pickles_remote_code_and_missing_heads_are_refused(tmp_path):
    network = wav2vec2(tmp_path, LANGUAGES["eng"], vocab_size=4)
    weights = tmp_path / "model.safetensors"
    save_file({key: x for key, x in load_file(weights).items() if "lm_head" not in key}, weights)
    with pytest.raises(InputError, match="lack lm_head"):
        open_acoustic(tmp_path)
    weights.unlink()
    torch.save(network.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="a pickle is never read"):
        open_acoustic(tmp_path)
    weights.touch()
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    with pytest.raises(InputError, match="custom code"):
        open_acoustic(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_our_own_model_opens_inside_an_exported_folder(tmp_path):
    shutil.copytree(Path(__file__).parent / "samples/model-v1", tmp_path / "acoustic")
    assert open_acoustic(tmp_path).tokens == read_tokens(tmp_path / "acoustic/tokens.txt")
    with pytest.raises(InputError, match="acustic: no such folder"):
        open_acoustic(tmp_path / "acustic")


@pytest.mark.parametrize("seconds", [29.99, 30.01, 54, 54.03, 3600])
def test_joins_lose_and_double_nothing(seconds):
    """Every other window is late by a frame, so a join beside a token would lose or double it."""
    rate, hop, windows = 100, 2, []
    frames = np.zeros(int(seconds * rate) // hop + 1, int)
    frames[4:-3] = np.resize([1, 0, 2, 0] * 5 + [0] * 9, len(frames) - 7)

    def scorer(samples):
        windows.append(len(samples))
        return 9 * np.eye(3)[np.pad(samples[::hop].astype(int) - 1, (len(windows) % 2, 0))[:-1]]

    model = ExternalModel(scorer, Tokens.from_symbols(["<blk>", "a", "b"]), rate, hop)
    heard = run(model, np.repeat(frames + 1.0, hop)[: round(seconds * rate)]).argmax(axis=1)
    assert heard[heard > 0].tolist() == frames[frames > 0].tolist()
    assert np.abs(np.flatnonzero(heard) - np.flatnonzero(frames)).max() <= 1
    assert max(windows) <= WINDOW_SECONDS * rate


class Encoder(nn.Module):
    """Subsamples as Zipformer does, to ((T - 7) // 2 + 1) // 2 frames."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(80, 8, 9, 2), nn.Conv1d(8, 8, 1, 2))

    def forward(self, x, x_lens):
        return self.layers(x.transpose(1, 2)).transpose(1, 2), ((x_lens - 7) // 2 + 1) // 2


class Zipformer(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.encoder, self.ctc_output = Encoder(), nn.Sequential(nn.Linear(8, len(PIECES)), nn.LogSoftmax(2))


class ForOnnx(Zipformer):
    def forward(self, x, x_lens):
        out, lens = self.encoder(x, x_lens)
        return self.ctc_output(out), lens


class Conformer(nn.Module):
    """As in conformer_ctc, where `ctc_output` is a method and `encoder` takes no lengths."""

    def __init__(self):
        super().__init__()
        parts = Zipformer()
        self.encoder, self.head = parts.encoder.layers, parts.ctc_output

    def forward(self, x, supervision: torch.Tensor | None = None):
        memory = self.encoder(x.transpose(1, 2)).permute(2, 0, 1)
        return self.ctc_output(memory), memory, supervision

    def ctc_output(self, x):
        return self.head(x).permute(1, 0, 2)


class Traced(ForOnnx):
    """As in conformer_ctc3, whose head has another name."""

    def __init__(self):
        super().__init__()
        self.ctc_output_module = self.ctc_output
        del self.ctc_output

    def forward(self, x, x_lens):
        out, lens = self.encoder(x, x_lens)
        return self.ctc_output_module(out), lens


def export(path, kind, outputs=("log_probs", "log_probs_len")):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("tokens.txt").write_text(
        "".join(f"{x} {i}\n" for i, x in enumerate([*PIECES, "#0", "#1"]))
    )
    if kind is not ForOnnx:
        example = torch.zeros(1, 100, 80), torch.tensor([100])
        (trace(kind(), example) if kind is Traced else script(kind())).save(str(path))
        path.with_name("pretrained.pt").touch()
        return path
    example, axes = (
        (torch.zeros(1, 100, 80), torch.tensor([100])),
        {"x": {0: "N", 1: "T"}, "x_lens": {0: "N"}},
    )
    names = {"input_names": ["x", "x_lens"], "output_names": list(outputs)}
    torch.onnx.export(kind(), example, path, dynamic_axes=axes, dynamo=False, **names)
    return path


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("model.onnx", ForOnnx),
        ("jit_script.pt", Zipformer),
        ("cpu_jit.pt", Conformer),
        ("jit_trace.pt", Traced),
    ],
)
def test_icefall_exports_decode_with_40_ms_frames(posteriors, tmp_path, name, kind):
    path, out = export(tmp_path / "model" / name, kind), tmp_path / "out"
    if kind is not ForOnnx:
        assert "add --allow-code" in posteriors(path)[2]
    assert posteriors(path.parent, *["--allow-code"] * (kind is not ForOnnx))[0] == 0
    features = torch.from_numpy(Fbank().extract(NOISE, 16000))[None]
    reference = ForOnnx()(features, torch.tensor([100]))[0][0].detach()
    assert len(reference) == ((100 - 7) // 2 + 1) // 2
    np.testing.assert_allclose(np.load(out / "posteriors.npz")["a"], reference, atol=0.01)
    assert read_posteriors(out / "posteriors.npz").frame_seconds == 0.04
    assert run(open_acoustic(path, allow_code=True), NOISE[:700]).shape == (1, 5)


def test_decode_takes_the_frame_length_from_the_file(plm, tmp_path):
    stored = Path(__file__).parent / "samples/posteriors-v1.npz"  # 40 ms; the token 1 in frames 5 and 6
    (tmp_path / "tokens.txt").write_text("<blk> 0\na 1\n| 2\n")
    options = "--tokens", tmp_path / "tokens.txt", "--method", "greedy", "--ctm", tmp_path / "ctm"
    for more, times in [([], [0.2, 0.08]), (["--frame-seconds", 0.01], [0.05, 0.02])]:
        assert plm("decode", stored, *options, "--out", tmp_path / "text", *more)[0] == 0
        assert list(map(float, (tmp_path / "ctm").read_text().split()[2:4])) == times


def test_bad_icefall_exports_are_named(tmp_path, monkeypatch):
    def refused(path, message):
        with pytest.raises(InputError, match=message):
            open_acoustic(path, allow_code=True)

    refused(export(tmp_path / "a/encoder.onnx", ForOnnx, ("encoder_out", "lens")), "export-onnx-ctc.py")
    model = export(tmp_path / "a/model.onnx", ForOnnx)
    refused(model.parent, "name the file")
    torch.save({"model": {}}, model.with_name("epoch-1.pt"))
    refused(model.with_name("epoch-1.pt"), "--jit 1")
    model.with_name("tokens.txt").write_text("<blk> 0\na 1\n")
    refused(model, "5 outputs, but .* 2 tokens")
    model.write_bytes(model.read_bytes()[:999])
    refused(model, "not a whole ONNX model")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    refused(model, r"pip install '\.\[onnx\]'")
    model.with_name("tokens.txt").unlink()
    refused(model, "needs the tokens.txt")


def test_wav2vec2_hears_real_speech_through_a_lower_case_lexicon(tmp_path):
    script = Path(__file__).parents[2] / "local/download_english_prompts.sh"
    if not shutil.which("apt-get") or subprocess.run([script, tmp_path], capture_output=True).returncode:
        pytest.skip("Debian's English prompts cannot be downloaded")
    try:
        model = open_acoustic("facebook/wav2vec2-base-960h")
    except InputError as error:
        if "did not supply" not in str(error):
            raise
        excuse(str(error))
    samples, rate = soundfile.read(next(tmp_path.rglob("conf-extended.wav")), dtype="float32")
    scores = run(model, resample_poly(samples, model.sample_rate, rate))
    words = ["the", "conference", "has", "been", "extended"]
    decoder = Decoder(model.tokens, {word: [tuple(word)] for word in [*words, "had", "bean"]})
    assert decoder(scores).text.split() == words
