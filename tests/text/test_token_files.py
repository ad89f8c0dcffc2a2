"""Other toolkits' files of tokens and spellings, as those toolkits write them."""

import io
import json
import tarfile

import numpy as np
import pytest
import sentencepiece
from tokenizers import Tokenizer, decoders, models

from plm import Decoder
from plm.errors import InputError
from plm.lexicon.entries import as_lexicon, read_lexicon
from plm.text.token_files import as_tokens, read_tokens

LAYOUTS = {
    "torchaudio": ("tokens.txt", "-\n|\na\nb", ["-", "|", "a", "b"], 0),
    "Flashlight": ("letters.lst", "|\n'\na\n1\n\n", ["|", "'", "a", "1", "<blk>"], 4),
    "Flashlight with its blank": ("tokens.txt", "|\na\n#\n", ["|", "a", "#"], 2),
    "Flashlight's second names": ("tokens.txt", "|\na A\nb B\n", ["|", "a", "b", "<blk>"], 3),
    "NeMo's letters": ("labels.txt", " \na\n-\n", [" ", "a", "-", "<blk>"], 3),
    "NeMo's pieces": ("vocab.txt", "the\n##s\n▁\n", ["<unk>", "▁the", "s", "▁", "<blk>"], 4),
    "sentencepiece": (
        "x.vocab",
        "<unk>\t0\n<pad>\t0\n▁a\t-0\nb\t-1.5e-3\n",
        ["<unk>", "<pad>", "▁a", "b", "<blk>"],
        4,
    ),
    "icefall's pieces": ("x.vocab", "<blk>\t0\n<unk>\t0\n▁a\t-2.5\n", ["<blk>", "<unk>", "▁a"], 0),
    "ESPnet": ("tokens.txt", "<blank>\n<unk>\na\n", ["<blank>", "<unk>", "a"], 0),
    "fairseq": ("dict.ltr.txt", "| 90\nE 7\nT 7\n", ["<s>", "<pad>", "</s>", "<unk>", "|", "E", "T"], 0),
    "fairseq's padding": (
        "dict.ltr.txt",
        "| 9\nmadeupword0000 0\n",
        ["<s>", "<pad>", "</s>", "<unk>", "|", "madeupword0000"],
        0,
    ),
    "sherpa-onnx's Omnilingual": (
        "tokens.txt",
        "<s> 0\n<pad> 1\n</s> 2\n<unk> 3\n  4\n\u3000 5\n7 6\n",
        ["<s>", "<pad>", "</s>", "<unk>", " ", "\u3000", "7"],
        0,
    ),
    "a table with tabs": ("tokens.txt", "a\t1\n<pad>\t0\n", ["<pad>", "a"], 0),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    name, text, symbols, blank = LAYOUTS[layout]
    (tmp_path / name).write_text(text, "utf-8")
    tokens = read_tokens(tmp_path / name)
    assert (list(tokens.symbols), tokens.blank) == (symbols, blank)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<blk> 0\na\nb 2\n", ":2: expected a symbol"),
        ("go g o\ndo d o\n", ":2: token 'o'"),
        ("\n", "no tokens"),
    ],
)
def test_other_files_are_not_taken_for_a_list(tmp_path, text, message):
    (tmp_path / "tokens.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_tokens(tmp_path / "tokens.txt")


def test_a_blank_after_the_labels(tmp_path):
    assert as_tokens([" ", "a"], blank=2).symbols == (" ", "a", "<blk>")
    with pytest.raises(InputError, match="give 2 as the blank"):
        Decoder(["[PAD]", "a"], method="greedy")(np.eye(3))
    (tmp_path / "labels.txt").write_text("_\na\n")
    with pytest.raises(InputError, match="say which"):
        Decoder(tmp_path / "labels.txt", method="greedy")(np.eye(2))
    assert Decoder(tmp_path / "labels.txt", method="greedy", blank="_")(np.eye(2)).text == "a"


def test_a_sentencepiece_model_and_its_list_agree(tmp_path):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["go home", "do go"]),
        model_prefix=tmp_path / "x",
        vocab_size=14,
        model_type="bpe",
        minloglevel=2,
    )
    assert (tokens := read_tokens(tmp_path / "x.model")) == read_tokens(tmp_path / "x.vocab")
    ids = sentencepiece.SentencePieceProcessor(str(tmp_path / "x.model")).encode("go home")
    assert tokens.blank == 14 and Decoder(tokens, method="greedy")(np.eye(15)[ids]).text == "go home"


@pytest.mark.parametrize(
    ("model", "decoder", "symbols"),
    [
        (lambda v: models.Unigram([(s, -1.0) for s in v]), decoders.Metaspace("~"), ["~go", "ne", "~on"]),
        (
            lambda v: models.WordPiece(v, continuing_subword_prefix="+"),
            decoders.WordPiece("+"),
            ["go", "+ne", "on"],
        ),
        (models.WordPiece, decoders.WordPiece(), ["gone", "on"]),
        (lambda v: models.BPE(v, [], end_of_word_suffix="$"), decoders.BPEDecoder("$"), ["go", "ne$", "on$"]),
    ],
)
def test_the_word_marks_that_a_tokenizer_states(tmp_path, model, decoder, symbols):
    tokenizer = Tokenizer(model({symbol: index for index, symbol in enumerate(symbols)}))
    tokenizer.decoder = decoder
    tokenizer.add_special_tokens(["<pad>"])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    ids = list(range(len(symbols)))
    for source in (tmp_path / "tokenizer.json", tmp_path):
        (tmp_path / "config.json").write_text("{}")
        heard = Decoder(source, method="greedy")(np.eye(len(ids) + 1)[ids])
        assert heard.text == tokenizer.decode(ids) == "gone on"


CONFORMER = """
preprocessor: {window_stride: 0.01}
encoder: {subsampling_factor: 8}
decoder: {vocab_size: 3}
aux_ctc:
  decoder:
    vocabulary: [<unk>, ▁on, 'no', y]
"""
CITRINET = """
model:
  labels: [' ', 'on', n, o]
  preprocessor: {window_stride: 0.01}
  encoder:
    jasper:
    - {repeat: 1, stride: [2]}
    - {repeat: 5, stride: [2], stride_last: true}
    - {repeat: 5, stride: [1]}
  decoder: {vocabulary: '${model.labels}'}
"""


def test_nemo_states_its_labels_and_its_frames(tmp_path):
    with tarfile.open(tmp_path / "x.nemo", "w:gz") as archive:
        (member := tarfile.TarInfo("./model_config.yaml")).size = len(CONFORMER.encode())
        archive.addfile(member, io.BytesIO(CONFORMER.encode()))
    (tmp_path / "x.yaml").write_text(CITRINET)
    for name, symbols, seconds in [
        ("x.nemo", ("<unk>", "▁on", "no", "y", "<blk>"), 0.08),
        ("x.yaml", (" ", "on", "n", "o", "<blk>"), 0.04),
    ]:
        decoder = Decoder(tmp_path / name, method="greedy")
        assert (decoder.tokens.symbols, decoder.tokens.blank, decoder.frame_seconds) == (symbols, 4, seconds)
        (tmp_path / name).write_text(json.dumps({"labels": "ab"}))
        with pytest.raises(InputError, match=name):
            Decoder(tmp_path / name)


def test_a_spelling_may_end_or_begin_with_the_boundary(tmp_path):
    (tmp_path / "lexicon.txt").write_text("go\tg o |\ngo\tg o\ndo | d o\n")
    expected = {"go": [("g", "o")], "do": [("d", "o")]}
    assert read_lexicon(tmp_path / "lexicon.txt") == expected
    assert as_lexicon({"go": [["g", "o", "|"]], "do": "| d o |"}) == expected


@pytest.mark.parametrize("line", ["{symbol}", "{symbol} {index}"])
def test_every_token_keeps_its_column(tmp_path, line):
    symbols = ("<blank>", ";", "\u3000", "\u037e", "\u2028", "▁", "▁\x85", "a\xa01")
    lines = (line.format(symbol=symbol, index=index) for index, symbol in enumerate(symbols))
    (tmp_path / "tokens.txt").write_text("\n".join(lines), "utf-8")
    assert read_tokens(tmp_path / "tokens.txt").symbols == symbols


@pytest.mark.parametrize("labels", [{"<blk>", "a"}, {0: "<blk>", 1: "a"}, ["<blk>", None]])
def test_labels_must_be_texts_in_order(labels):
    with pytest.raises(InputError, match="as texts in order"):
        as_tokens(labels)


def test_a_lexicon_is_no_list_and_no_csv_file(tmp_path):
    (tmp_path / "lexicon.csv").write_text("go,g o\ndo,d o\n")
    for lexicon, message in [(tmp_path / "lexicon.csv", "'go,g' is no word"), (["go"], "not a list")]:
        with pytest.raises(InputError, match=message):
            as_lexicon(lexicon)
