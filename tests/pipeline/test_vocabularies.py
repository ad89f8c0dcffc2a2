"""Text comes out as the model's own tokenizer writes it, whatever the tokenizer and the LM."""

import io
import itertools
import math

import numpy as np
import pytest
import sentencepiece
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from plm import Decoder
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.paths import best_path
from plm.lattice.weights import reweigh
from plm.ngram.count import count_sentences
from plm.ngram.load import load_model
from plm.pipeline.transcript import Transcript
from plm.rescore.ngram import rescore
from plm.rescore.rescorer import Rescorer
from plm.search import run
from plm.search.searcher import Searcher
from plm.text.pieces import ends_inside_character
from plm.text.tokens import Tokens
from tests.lattice.examples import assert_well_formed
from tests.ngram.test_kenlm_binary import build_binary
from tests.search.toys import frames, lstm_logps, random_lstm, word_model

TEXT = [
    "Well, I think the café is open.",
    "Is it? Maria walked home | slowly",
    "they don't know - we talked in Oslo",
    "naïve Привет мир",
    "我们用 plm和你好，世界",
]
PLAIN = [
    "well i think the café is open",
    "is it maria walked home slowly",
    "they don't know we talked in oslo",
    "我们 用 plm 和 你好 世界",
]
UNSEEN = "Öl ünd 語 §5"  # only bytes can write this


def sentence_pieces(text=TEXT, **options):
    model = io.BytesIO()
    options = {"vocab_size": 90, "normalization_rule_name": "identity", "minloglevel": 2} | options
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text * 9), model_writer=model, hard_vocab_limit=False, num_threads=1, **options
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return pieces.id_to_piece(list(range(len(pieces)))), pieces.encode, pieces.decode


def hugging_face(model, trainer, pre_tokenizer, decoder):
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizer, decoder
    tokenizer.train_from_iterator(TEXT * 9, trainer)
    symbols = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
    return symbols, lambda text: tokenizer.encode(text).ids, tokenizer.decode


def gpt2():
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=310, initial_alphabet=alphabet, show_progress=False)
    return hugging_face(models.BPE(), trainer, pre_tokenizers.ByteLevel(), decoders.ByteLevel())


def word_piece():
    trainer = trainers.WordPieceTrainer(vocab_size=130, special_tokens=["[UNK]"], show_progress=False)
    return hugging_face(models.WordPiece(), trainer, pre_tokenizers.BertPreTokenizer(), decoders.WordPiece())


def word_ends():
    trainer = trainers.BpeTrainer(vocab_size=110, end_of_word_suffix="</w>", show_progress=False)
    return hugging_face(models.BPE(), trainer, pre_tokenizers.WhitespaceSplit(), decoders.BPEDecoder())


def subword_nmt():
    symbols, encode, _ = word_ends()
    symbols = [symbol[:-4] if symbol.endswith("</w>") else f"{symbol}@@" for symbol in symbols]
    return symbols, encode, lambda ids: " ".join(symbols[i] for i in ids).replace("@@ ", "")


def icefall():
    codes = [*range(256, 288), *range(32, 127), *range(288, 423)]
    letters = [chr(code) for code in codes if code not in (306, 307, 319, 320, 329, 383)]

    def as_letters(text):
        return "".join(letters[byte] for byte in text.encode())

    symbols, encode, decode = sentence_pieces([*map(as_letters, TEXT)], vocab_size=120)
    return symbols, lambda x: encode(as_letters(x)), lambda x: bytes(map(letters.index, decode(x))).decode()


def characters():
    symbols = sorted(set("".join(TEXT).replace("|", "")))
    return (
        symbols,
        lambda x: [symbols.index(c) for c in x if c != "|"],
        lambda x: "".join(symbols[i] for i in x),
    )


KINDS = {
    "unigram": sentence_pieces,
    "byte fallback": lambda: sentence_pieces(TEXT[:3], byte_fallback=True, vocab_size=330, model_type="bpe"),
    "suffixes": lambda: sentence_pieces(treat_whitespace_as_suffix=True),
    "gpt2": gpt2,
    "word piece": word_piece,
    "word ends": word_ends,
    "subword-nmt": subword_nmt,
    "icefall": icefall,
    "characters": characters,
}


def heard(steps, tokens, doubt=1e-30):
    return frames([x for step in steps for x in (step, "<blk>")], tokens, doubt)


@pytest.mark.parametrize("kind", KINDS)
def test_text_is_the_tokenizers_own(kind):
    symbols, encode, decode = KINDS[kind]()
    tokens = [*symbols, "<blk>"]
    lms = {"greedy": None, "none": None, "plain": word_model(PLAIN), "cased": word_model(TEXT)}
    if kind != "characters":
        lms["pieces"] = word_model([" ".join(symbols[i] for i in encode(line)) for line in TEXT[:3]])
    for name, lm in lms.items():
        decoder = Decoder(tokens, lm=lm, method="greedy" if name == "greedy" else "fused")
        for text in [*TEXT, *([UNSEEN] if kind in ("byte fallback", "gpt2") else [])]:
            transcript = decoder(heard([symbols[i] for i in encode(text)], tokens))
            expected = " ".join(decode(encode(text)).split())
            assert (name, transcript.text, transcript.partial) == (name, expected, False)
            assert_well_formed(transcript.lattice)
        if name in ("plain", "cased"):  # the LM knows the words that it is shown
            best = decoder(heard([symbols[i] for i in encode(TEXT[0])], tokens)).nbest(1)[0]
            assert best.parts["new_word"] == 0 or (name, kind) == ("cased", "characters")


@pytest.mark.parametrize(
    "symbols", [["|", "Ġ", "ġ", *"abc"], ["|", "▁", *"abc"], ["|", "e@@", "@@", "_h", "a"], [*"ąčęėįšųūž"]]
)
def test_letters_and_phones_are_not_taken_for_pieces(symbols):
    tokens = Tokens.from_symbols(["<blk>", *symbols])
    assert not tokens.are_pieces
    assert tokens.texts[2:] == tuple(symbols[1:])
    assert Tokens.from_symbols(["<blk>", "▁", *"ąčęėįšųūž"]).texts[2:] == tuple("ąčęėįšųūž")


def test_tokens_may_differ_only_in_unicode_form():
    tokens = ["<blk>", "▁e\u0301", "▁é", "t"]
    assert Decoder(tokens)(heard(["▁e\u0301", "t", "▁é"], tokens)).text == "ét é"


@pytest.mark.parametrize("method", ["fused", "greedy"])
def test_a_pause_adds_no_space(method):
    tokens = ["<blk>", "▁go", ".", *"我们"]
    decoder = Decoder(tokens, lm=word_model(["go 我们"]), method=method, frame_seconds=0.08)
    pause = ["<blk>"] * 20
    assert decoder(frames(["▁go", *pause, ".", "▁go", "我", *pause, "们"], tokens)).text == "go. go我们"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("▁go ▁ ~ g o", "go go"),
        ("我 | ~ ~ ~ ~ 们 ~ 我", "我 们我"),
        ("g o@@ ~ . o@@ ~ g ~ g", "g o. og g"),
        ("g o ~ ▁ g ~ o▁ ~ g o▁", "go go go"),
        ("g o ~ . | g o ~ | - | g o ~ g o", "go. go - go go"),
        ("g o | ~ ~ ~ ~ ~ ~ ~ ? | g o ~ | ?", "go ? go ?"),
    ],
)
def test_a_pause_leaves_the_spaces_to_the_tokens(path, text):
    tokens = ["<blk>", *sorted(set(path.split()) - {"~"} | ({"g▁"} if "o▁" in path else set()))]
    scores = heard(path.replace("~", "<blk> " * 50).split(), tokens)
    decoder = Decoder(tokens)
    stream = decoder.stream()
    stream.feed(scores)
    assert decoder(scores).text == stream.finish().text == text
    assert_well_formed(decoder(scores).lattice)


@pytest.mark.parametrize("first_collection", [4, 1 << 14])
def test_a_lone_space_is_not_counted_among_settled_words(first_collection, monkeypatch):
    monkeypatch.setattr(run, "_FIRST_COLLECTION", first_collection)
    tokens = ["<blk>", "▁", "▁go", "▁to", "o", "n"]
    stream, settled = Decoder(tokens).stream(), []
    for frame in heard(["▁", "▁go", "▁", "▁", "▁to", "o", "▁go", "n", "▁to"], tokens):
        stream.feed(frame[None])
        settled += stream.update().settled
    stream.finish()
    assert [word.word for word in settled + stream.update().settled] == ["go", "too", "gon", "to"]


@pytest.mark.parametrize("path", ["▁go ▁", "▁ ▁go", "▁ ▁ g o ▁ ▁"])
@pytest.mark.parametrize("method", ["fused", "targeted", "greedy"])
def test_a_lone_space_writes_nothing(path, method):
    tokens = ["<blk>", "▁", "▁go", "g", "o"]
    transcript = Decoder(tokens, lm=word_model(["go"]), method=method)(heard(path.split(), tokens))
    assert (transcript.text, transcript.partial, len(transcript.words)) == ("go", False, 1)


CASED = ["<blk>", " ", *"abcdefghijklmnopqrstuvwxyzCIMW,.?—'"]


@pytest.mark.parametrize("change", [str.lower, str.upper])
def test_a_plain_lm_judges_the_words_of_a_cased_model(change):
    lm = word_model([change("well i think cats sleep at nine"), change("bats fly")] * 5)
    decoder = Decoder(CASED, lm=lm, settings={"lm_weight": 0.5})
    transcript = decoder(heard([*"Well, I think — ", {"C": 0.4, "b": 0.6}, *"ats sleep?"], CASED))
    best = transcript.nbest(1)[0]
    assert best.text == "Well, I think — Cats sleep?"
    assert best.parts["word_lm"] == pytest.approx(lm.score([change("well i think cats sleep")])[0], abs=1e-3)
    assert reweigh(transcript.lattice, transcript.weights).total == pytest.approx(
        transcript.lattice.total, abs=1e-3
    )


@pytest.mark.parametrize("change", [str.lower, str.upper])
def test_rescoring_judges_the_same_plain_words(tmp_path, change):
    sentences = [change("well i think cats sleep at nine").split(), change("bats fly").split()] * 5
    count_sentences(sentences, tmp_path / "counts", order=3)
    lm = load_model(tmp_path / "counts")
    decoder = Decoder(CASED, lm=lm, settings={"lm_weight": 0.5})
    first = decoder(heard([*"Well, I think — ", {"C": 0.4, "b": 0.6}, *"ats sleep?"], CASED))
    expected = lm.score([change("well i think cats sleep")])[0]
    from_counts = Rescorer(tmp_path / "counts")(first.lattice, first.weights)
    for lattice in (rescore(first.lattice, lm, first.weights), from_counts):
        assert lattice.scores["word_lm"][best_path(lattice)].sum() == pytest.approx(expected, abs=1e-3)


def test_stray_marks_in_an_lm_hide_no_word_and_apostrophes_are_spelling():
    filler = [" ".join(map("".join, itertools.product("abcde", repeat=3)))]
    decoder = Decoder(CASED, lm=word_model(["it's nine a.m. Mike", *filler]))
    best = decoder(heard(["I", "t", {"'": 0.3, "<blk>": 0.7}, *"s nine."], CASED)).nbest(1)[0]
    assert (best.text, best.parts["new_word"]) == ("It's nine.", 0)


def test_no_space_is_put_beside_a_mark_inside_a_word():
    decoder = Decoder(CASED, lm=word_model(["well known in the u s"] * 9), settings={"new_word_cost": 12})
    assert decoder(heard("Well—known in the u.s.", CASED)).text == "Well—known in the u.s."


def test_a_word_given_by_name_keeps_its_capitals_and_the_models_marks():
    decoder = Decoder(CASED, lm=word_model(["well then"]))
    scores = heard("Well, mcrae.", CASED)
    assert decoder(scores, new_words={"McRae": "m c r a e"}).text == "Well, McRae."


@pytest.mark.parametrize("extra", [[], ["|"], ["▁OK", "▁A", "I"]])
@pytest.mark.parametrize("lm", [None, ["我们 去 北京", "背景 很 好"], ["我 们 去 北 京", "背 景 很 好"]])
def test_characters_without_spaces(extra, lm, tmp_path):
    tokens = ["<blk>", *"我们去北京背景很好，", *extra]
    decoder = Decoder(tokens, lm=lm and word_model(lm * 5))
    scores = heard([*"好，我们去", {"北": 0.45, "背": 0.55}, {"京": 0.45, "景": 0.55}], tokens)
    transcript = decoder(scores)
    assert transcript.text == ("好，我们去北京" if lm else "好，我们去背景")
    if lm:
        assert [word.word for word in transcript.words] == ["好，", *lm[0].split()]
    write_lattices(tmp_path / "lat", [("one", transcript.lattice)])
    assert Transcript(dict(read_lattices(tmp_path / "lat"))["one"], decoder.settings).text == transcript.text
    texts = [hypothesis.text for hypothesis in transcript.nbest(3)]
    assert len(set(texts)) == len(texts) > 1
    assert decoder(scores, hot_words=["北京"]).text == "好，我们去北京"


@pytest.mark.parametrize("size", [10, 600])
def test_a_model_made_from_a_lexicon_of_characters_obeys_its_costs(size):
    a, b, c, *_ = characters = [chr(0x4E00 + code) for code in range(size)]
    tokens, lexicon = ["<blk>", "|", *characters], {a + b: [(a, b)], c: [(c,)]}

    def text(path, tokens=tokens, **costs):
        settings = {"new_word_cost": 20, "split_cost": 40, "join_cost": 40} | costs
        return Decoder(tokens, lexicon, word_model([f"{a}{b} {c}"]), settings=settings)(
            heard(path, tokens)
        ).text

    assert (text([a, b, c]), text([a, b, c], split_cost=0)) == (a + b + c, f"{a}{b} {c}")
    assert (text([a, "|", b]), text([a, "|", b], join_cost=0)) == (f"{a} {b}", a + b)
    if size > 500:  # a tokenizer's boundary divides only phrases
        assert text([a, b, c], [*tokens, "<unk>"], split_cost=0) == a + b + c


PIECES = ["▁walk", "▁talk", "▁we", "▁they", "▁home", "▁slow", "ed", "ing", "ly", "▁We", ",", "<blk>"]


@pytest.mark.parametrize("name", [PIECES.__getitem__, lambda token: chr(100 + token)])
def test_an_lm_over_the_pieces_scores_each_piece(name):
    def named(text):
        return " ".join(name(PIECES.index(piece)) for piece in text.split())

    lines = ["▁we ▁walk ed ▁home", "▁they ▁talk ing", "▁they ▁talk ed ▁slow ly"] * 10
    lm = word_model(map(named, lines))
    decoder = Decoder(PIECES, lm=lm, settings={"blank_cost": 0})
    best = decoder(heard(["▁We", ",", {"▁talk": 0.55, "▁walk": 0.45}, "ed", "▁home"], PIECES)).nbest(1)[0]
    assert best.text == "We, walked home"
    assert best.parts["phone_lm"] == pytest.approx(lm.score([named(lines[0])])[0], abs=1e-3)
    assert best.parts["acoustic"] == pytest.approx(math.log(0.45), abs=1e-3)


def test_an_lm_over_letters_and_the_boundary():
    tokens, lm = ["<blk>", "|", *"abc"], word_model(["a b | c a |", "b a b |"] * 5)
    best = Decoder(tokens, lm=lm)(heard([*"ab|c", {"a": 0.45, "c": 0.55}], tokens)).nbest(1)[0]
    assert (best.text, best.parts["phone_lm"]) == (
        "ab ca",
        pytest.approx(lm.score(["a b | c a |"])[0], abs=1e-3),
    )


@pytest.mark.parametrize("seed", range(4))
def test_an_lstm_of_letters_steps_through_pieces(seed):
    rng = np.random.default_rng(seed)
    tokens, lstm = ["<blk>", "▁", "▁ab", "▁Bab", "▁,", "a", "b", "abba", "."], random_lstm("ab", rng)
    decoder = Decoder(
        tokens, lm=word_model(["ab ba"]), method="open", settings={"merge": False, "threshold": 20}
    )
    decoder.backend.searcher = Searcher(decoder.tokens, None, None, lstm)
    found = decoder(np.log(rng.dirichlet(np.full(len(tokens), 0.2), 9) + 1e-9)).nbest(30)
    assert len(found) > 15
    for text, _, parts in found:
        words = [word for word in text.lower().translate({ord(","): None, ord("."): None}).split() if word]
        expected = sum(lstm_logps(lstm, [*"".join(f"{word}|" for word in words), "</s>"]))
        assert parts["phone_lm"] == pytest.approx(expected, rel=0.02)  # the LSTM is rounded to 8 bits


@pytest.mark.parametrize("is_binary", [False, True])
def test_nemos_files_hold_characters_that_are_spaces_or_not_in_nfc(tmp_path, is_binary):
    tokens = [*(f"▁w{token}" for token in range(1024)), "<blk>"]
    odd = [0x85 - 100, 0xA0 - 100, 0x344 - 100, 0x37E - 100]
    unigrams = [f"{-1 if token in odd else -4}\t{chr(100 + token)}\t-0.1" for token in range(1024)]
    lines = [
        "\\data\\",
        "ngram 1=1027",
        "ngram 2=1",
        "",
        "\\1-grams:",
        "-9\t<unk>",
        "-99\t<s>\t0",
        "-1\t</s>",
    ]
    lines += [*unigrams, "", "\\2-grams:", "-0.1\t\x85 \xa0", "", "\\end\\", ""]
    (path := tmp_path / "lm.arpa").write_bytes("\n".join(lines).encode())
    if is_binary:
        build_binary(path, path := tmp_path / "lm.bin")
    decoder = Decoder(tokens, lm=path, settings={"lm_weight": 1, "prior_share": 0})
    best = decoder(heard([{tokens[token]: 0.4, "▁w0": 0.6} for token in odd], tokens)).nbest(1)[0]
    assert best.text == " ".join(f"w{token}" for token in odd)
    assert best.parts["phone_lm"] == pytest.approx(-4.4 * math.log(10), abs=1e-3)


def test_an_lm_over_letters_may_have_stray_ones_and_another_case():
    tokens, lm = ["<blk>", "|", *"ABC"], word_model(["a b | c a |"] * 5 + [" ".join("éßxyz§0123456789")])
    best = Decoder(tokens, lm=lm)(heard([*"AB|C", {"A": 0.45, "C": 0.55}], tokens)).nbest(1)[0]
    assert best.text.lower() == "ab ca"
    assert best.parts["phone_lm"] == pytest.approx(lm.score(["a b | c a |"])[0], abs=1e-3)


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_a_model_of_one_case_uses_a_cased_lm(case):
    tokens = ["<blk>", "|", *case("adeinprstw")]
    text = ["We saw Paris", "WE saw Paris", "we saw paris", "We DIN NAT"]
    lm = word_model(text, order=1)
    decoder = Decoder(tokens, lm=lm, settings={"lm_weight": 1})
    steps = [*case("we|p"), {case("a"): 0.45, case("e"): 0.55}, *case("ris")]
    best = decoder(heard(steps, tokens)).nbest(1)[0]
    assert best.text == case("we paris")
    expected = sum(lm.unigrams[lm.ids[word]] for word in ("We", "Paris", "</s>"))
    assert best.parts["word_lm"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("space", [" ", "\u3000"])
def test_a_second_space_divides_words_too(space):
    tokens = ["<blk>", space, "|", "a", "b"]
    scores = heard(["a", space, "b", "|", space, "a"], tokens)
    for options in ({"method": "greedy"}, {}, {"lm": word_model(["ab a b"])}):
        transcript = Decoder(tokens, **options)(scores)
        assert transcript.text == "a b a" and transcript.nbest(1)[0].parts["acoustic"] > -1


@pytest.mark.parametrize("kind", ["byte fallback", "gpt2", "icefall"])
def test_no_pause_cuts_a_character(kind):
    symbols, encode, _ = KINDS[kind]()
    tokens, text = [*symbols, "<blk>"], "Привет 你好 naïve"
    scores = heard([symbols[i] for i in encode(text)], tokens).repeat(2, axis=0)
    decoder = Decoder(tokens, frame_seconds=0.5)
    stream = decoder.stream()
    for frame in scores:
        stream.feed(frame[None])
    assert len(stream.update().segments) > 2
    assert decoder(scores).text == stream.finish().text == text
    lead = next(s for s, t in zip(tokens, decoder.tokens.texts, strict=True) if ends_inside_character(t))
    stream = decoder.stream()
    stream.feed(frames([lead, *"_" * 20], tokens))
    assert stream.update().segments  # though the character is never finished


@pytest.mark.parametrize("lm", [None, PLAIN])
def test_a_beam_of_one_loses_no_piece(lm):
    symbols, encode, _ = sentence_pieces()
    decoder = Decoder(tokens := [*symbols, "<blk>"], lm=lm and word_model(lm), settings={"beam": 1})
    assert decoder(heard([symbols[i] for i in encode(TEXT[0])], tokens, 1e-7)).text == TEXT[0]
