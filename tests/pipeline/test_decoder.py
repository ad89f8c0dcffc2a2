import json
import math
import pickle
import unicodedata

import numpy as np
import pytest

from plm import Decoder, InputError, Settings, tune
from plm.search import run
from plm.search.options import FOLLOWERS
from plm.search.searcher import Searcher
from plm.text.tokens import Tokens
from tests.lattice.examples import assert_well_formed
from tests.search.toys import LETTERS, frames, noisy_speech, random_lstm, spelled, word_model

WORDS = ["go", "home", "to", "too", "a", "cat", "cap", "cart", "car", "the", "at", "ago"]


@pytest.fixture(scope="module")
def model():
    return word_model(["go home", "a cat", "a cap", "go to the car", "the cart too", "at home ago"])


@pytest.fixture
def decoder(model):
    return Decoder(LETTERS, spelled(*WORDS), model)


def test_label_count_must_match():
    with pytest.raises(InputError, match="6 columns, but there are 4 tokens"):
        Decoder(["<blk>", "|", "a", "b"], spelled("ab"))(np.zeros((10, 6)) - 1)


@pytest.mark.parametrize("method", ["fused", "greedy"])
@pytest.mark.parametrize(
    ("tokens", "blank"), [(["-", "|", "a", "b"], 0), (["a", "b", "|", "-"], -1), (["a", "-", " ", "b"], "-")]
)
def test_blank_anywhere(tokens, blank, method):
    path = "ab-b|a" if "|" in tokens else "ab-b a"
    assert (
        Decoder(tokens, spelled("abb", "a"), blank=blank, method=method)(frames(path, tokens)).text == "abb a"
    )
    with pytest.raises(InputError, match="which is the blank"):
        Decoder(tokens, spelled("a"))


@pytest.mark.parametrize("method", ["fused", "greedy"])
def test_probabilities_logs_logits_and_tensors_agree(model, method):
    import torch

    decoder, logp = Decoder(LETTERS, spelled(*WORDS), model, method=method), frames("go|home", doubt=1e-3)
    forms = [np.exp(logp), logp + 5, logp.astype(np.float64), np.asfortranarray(logp), logp.tolist()]
    for form in [*forms, torch.tensor(logp[None], requires_grad=True)]:
        assert decoder(form).text == "go home"
        assert decoder(form).score == pytest.approx(decoder(logp).score, abs=1e-3)


@pytest.mark.parametrize(
    ("value", "cause"), [(math.nan, "frame 3 holds NaN"), (math.inf, "frame 3"), (-math.inf, "frame 3 gives")]
)
def test_a_bad_utterance_does_not_lose_the_others(decoder, value, cause):
    bad = frames("go|home")
    bad[3] = value
    results = dict(decoder.decode_all({"1": frames("cat"), "2": bad, "3": frames("too")}, jobs=2))
    assert (results["1"].text, results["3"].text) == ("cat", "to")
    assert cause in str(results["2"])


@pytest.mark.parametrize("lexicon", [None, spelled("ab")])
def test_letter_case_is_reconciled(lexicon):
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", "A", "B"]
    transcript = Decoder(tokens, lexicon, word_model(["ab"]))(frames("AB|BA|", tokens))
    assert transcript.text == "ab ba"
    assert transcript.nbest(1)[0].parts["new_word"] == 1


def test_a_lexicon_in_other_phones_is_refused():
    with pytest.raises(InputError, match="no word of the lexicon can be spelled"):
        Decoder(LETTERS, {"she": "ʃ iː"})


@pytest.mark.parametrize(
    ("fill", "lengths"), [(0, None), (-100, None), (-3, None), (-3, [5, 50]), (np.nan, [5, 50])]
)
def test_padding(decoder, fill, lengths):
    short, long = frames("a|cat", doubt=1e-3), frames("go|home___" * 5)
    batch = np.stack([np.pad(short, ((0, 45), (0, 0)), constant_values=fill), long])
    first = decoder.decode_batch(batch, lengths)[0]
    assert (first.text, first.score) == ("a cat", decoder(short).score)


@pytest.mark.parametrize("batch", [None, {"a": frames("go")}, iter([frames("go")]), frames("go")])
def test_a_batch_is_a_list_or_one_array(decoder, batch):
    with pytest.raises(InputError, match="expected a list of arrays"):
        decoder.decode_batch(batch)


@pytest.mark.parametrize("lengths", [[3200, 1600], [1.0, 0.5], [-1, 2], np.ones((2, 9))])
def test_lengths_must_count_frames(decoder, lengths):
    with pytest.raises(InputError, match="frames"):
        decoder.decode_batch(np.stack([frames("go|home")] * 2), lengths)


def test_a_flag_is_not_any_true_value():
    with pytest.raises(InputError, match="consensus must be true or false"):
        Settings().with_values(consensus="false")


def test_settings_by_name_and_a_copy_for_another_process(model):
    decoder = Decoder(LETTERS, spelled(*WORDS), model, settings={"beam": 3}, frame_seconds=0.04)
    assert decoder.settings == Settings.untuned(len(WORDS)).with_values(beam=3).with_following(FOLLOWERS)
    copy, scores = pickle.loads(pickle.dumps(decoder)), frames("go|home", doubt=0.1)
    assert (copy.settings, copy(scores).words) == (decoder.settings, decoder(scores).words)
    for values, message in [({"alpha": 1}, "nearest is lm_weight"), ({"beam": 2.5}, "whole number")]:
        with pytest.raises(InputError, match=message):
            Decoder(LETTERS, spelled(*WORDS), settings=values)
    with pytest.raises(InputError, match="lm="):
        Decoder(LETTERS, "words.arpa")


def test_tuning_takes_lists_and_references_in_capitals(decoder):
    start, texts = decoder.settings, ["go home", "a cap", "the cart too"]
    scores = [frames(text.replace(" ", "|"), doubt=0.3) for text in texts]
    expected = tune(decoder, dict(zip("012", scores, strict=True)), dict(zip("012", texts, strict=True)))
    decoder.settings = start
    assert tune(decoder, scores, [text.upper() for text in texts]) == expected != start


def test_the_last_word_and_the_sentence_end_are_scored(decoder, model):
    best = decoder(frames("go|home")).nbest(1)[0]
    assert best.text == "go home"
    assert best.parts["word_lm"] == pytest.approx(model.score([["go", "home"]])[0], abs=1e-4)


def test_no_complete_path():
    decoder = Decoder(
        LETTERS, spelled("go", "home"), method="targeted", settings=Settings().with_values(beam=1)
    )
    cut, whole = decoder.decode_batch([frames("go|ho"), frames("go|home")])
    assert (cut.text, cut.partial, whole.text, whole.partial) == ("go", True, "go home", False)


@pytest.mark.parametrize("method", ["fused", "targeted", "open", "greedy"])
def test_doubled_letters_silence_and_no_frames(model, method):
    decoder = Decoder(LETTERS, spelled(*WORDS), model, method=method)
    texts = [decoder(frames(path)).text for path in ("too", "to_o", "_" * 300, "", "|go||_|to|")]
    assert texts == ["to", "too", "", "", "go to"]


def test_homophones():
    words = [f"tu{i}" for i in range(8)]
    transcript = Decoder(LETTERS, dict.fromkeys(words, "t u"), word_model([*words, "tu7", "tu7"], 1))(
        frames("tu")
    )
    assert transcript.text == "tu7"
    assert {hypothesis.text for hypothesis in transcript.nbest(8)} == set(words)


def test_several_pronunciations():
    decoder = Decoder(LETTERS, {"either": ["i d r", ["a", "j", "d", "r"]]}, method="targeted")
    words = decoder(frames("idr|ajdr")).words
    assert [(word.word, len(word.pronunciation)) for word in words] == [("either", 3), ("either", 4)]


@pytest.mark.parametrize("bonus", [1, 10, 30, 100, 1000])
@pytest.mark.parametrize("doubt", [1e-3, 1e-9, 1e-30])
def test_an_unfinished_hot_word_keeps_no_bonus(decoder, bonus, doubt):
    assert decoder(frames("cart", doubt=doubt), hot_words={"carp": bonus}).text in ("cart", "carp")


@pytest.mark.parametrize("bonus", [1e3, 1e300])
def test_a_huge_bonus_does_not_overflow(decoder, bonus):
    # A wrong letter costs 28 nats, so 80 pay for the one in "cart" and not for the four in "home".
    transcript = decoder(frames("go|cart|home", doubt=1e-12), hot_words={"carp": bonus})
    assert "carp" in transcript.text.split()
    assert math.isfinite(transcript.score)


def test_hot_words_hold_for_one_call(decoder):
    scores = frames([*"a|ca", {"t": 0.9, "p": 0.05, "b": 0.05}])
    texts = [decoder(scores, hot_words=words).text for words in (["cap"], None, {"cab": 20})]
    assert texts == ["a cap", "a cat", "a cab"]
    assert decoder(scores, hot_words=np.array(["cap", "go"])).text == "a cap"
    best = decoder(scores, hot_words={"cap": 7}).nbest(1)[0]
    plain = next(hypothesis for hypothesis in decoder(scores).nbest(5) if hypothesis.text == "a cap")
    assert (best.score - plain.score, best.parts["other"]) == pytest.approx((7, 7), abs=1e-3)


@pytest.mark.parametrize("phones", ["N I Z", "n i z"])
def test_new_words_take_the_letter_case_of_the_tokens_or_of_the_lm(model, phones):
    capitals = [label.upper() if len(label) == 1 else label for label in LETTERS]
    assert Decoder(capitals, lm=model)(frames("go|niz"), new_words={"Nice": phones}).text == "go Nice"


def test_new_words_at_call_time(model):
    decoder = Decoder(LETTERS, spelled(*WORDS), model, method="targeted")
    assert decoder(frames("go|niz"), new_words={"Nice": "n i z"}).text == "go Nice"
    assert "Nice" not in decoder(frames("go|niz")).text


@pytest.mark.parametrize("method", ["open", "fused"])
@pytest.mark.parametrize("doubt", [4e-3, 4e-4, 1e-9])
def test_unknown_words_keep_their_space(model, method, doubt):
    for lm in (model, word_model(["go home"])):
        assert Decoder(LETTERS, None, lm, method=method)(frames("zib|zob", doubt=doubt)).text == "zib zob"


def test_scores_are_natural_logs(tmp_path):
    arpa = tmp_path / "lm.arpa"
    arpa.write_text("\\data\\\nngram 1=3\n\n\\1-grams:\n-99\t<s>\n0\t</s>\n-1.0\tgo\n\n\\end\\\n")
    settings = Settings().with_values(
        lm_weight=1, word_bonus=0, word_lm_share=0.999999, prior_share=0, blank_cost=0
    )
    assert Decoder(LETTERS, None, arpa, settings=settings)(frames("go")).score == pytest.approx(
        -2.3026, abs=1e-3
    )


@pytest.mark.parametrize("method", ["fused", "greedy"])
def test_word_times(model, method):
    words = Decoder(LETTERS, None, model, method=method)(
        frames("_" * 10 + "caatt" + "___|____go" + "_" * 70)
    ).words
    assert np.array([(word.begin, word.end) for word in words]) == pytest.approx(
        np.array([(0.2, 0.3), (0.46, 0.5)])
    )


def test_nbest_texts_differ(decoder):
    texts = [hypothesis.text for hypothesis in decoder(frames([*"cca", {"t": 0.5, "p": 0.5}, "_"])).nbest(5)]
    assert sorted(texts[:2]) == ["cap", "cat"]
    assert len(set(texts)) == len(texts)


def test_confidences(decoder):
    decoder.settings = decoder.settings.with_values(
        lm_weight=0, word_bonus=0, posterior_scale=1, blank_cost=0
    )
    words = decoder(frames([*"a|ca", {"t": 0.75, "p": 0.25}])).words
    assert {word.word: word.confidence for word in words} == pytest.approx({"a": 1, "cat": 0.75}, abs=1e-3)


@pytest.mark.parametrize("lexicon", [None, {"home": "▁ho me", "go": "▁go"}])
@pytest.mark.parametrize("method", ["fused", "greedy"])
def test_sentencepiece_pieces(model, lexicon, method):
    tokens = ["<blk>", "<unk>", "▁", "▁go", "▁ho", "▁h", "me", *"acehmoprtg"]
    decoder = Decoder(tokens, lexicon, model, method=method)
    for path in (["▁go", "_", "▁ho", "me"], ["▁", "g", "o", "▁h", "_", "o", "m", "e"]):
        transcript = decoder(frames(path, tokens))
        assert transcript.text == "go home"
        assert not transcript.nbest(1)[0].parts.get("new_word")
    assert decoder(frames(["▁go", "me", "▁go"], tokens)).text == "gome go"


def test_a_model_with_no_word_marks(model):
    tokens = [token for token in LETTERS if token != "|"]
    assert Decoder(tokens, None, model)(frames("gotothecar", tokens)).text == "go to the car"


def test_a_missing_or_extra_boundary_is_mended(decoder):
    decoder.settings = Settings.untuned(len(WORDS)).with_values(split_cost=3, join_cost=3)
    assert decoder(frames("gohome", doubt=1e-30)).text == "go home"
    assert decoder(frames("go|ho|me", doubt=1e-30)).text == "go home"


@pytest.mark.parametrize("size", [3, 5])
def test_added_tokens_count_if_the_model_has_them(tmp_path, size):
    files = {
        "vocab": {"a": 0, "|": 1, "[PAD]": 2},
        "added_tokens": {"<s>": 3, "</s>": 4},
        "config": {"vocab_size": size},
    }
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    assert Decoder(tmp_path / "vocab.json", method="greedy")(9 * np.eye(size)[[0, 1, 0]]).text == "a a"


def test_vocab_json_and_unicode_forms(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({"é": 0, "|": 1, "[UNK]": 2, "[PAD]": 3, "t": 4}))
    lexicon = {unicodedata.normalize("NFD", "été"): unicodedata.normalize("NFD", "é t é")}
    decoder = Decoder(tmp_path / "vocab.json", lexicon, method="targeted")
    assert decoder(frames("été", ["é", "|", "[UNK]", "[PAD]", "t"])).text == "été"


@pytest.mark.parametrize("seed", range(8))
def test_streaming_ends_as_one_call_does(decoder, seed):
    rng = np.random.default_rng(seed)
    _, scores = noisy_speech(rng, WORDS, 60, noise=seed / 2)
    if seed % 2:
        decoder.settings = Settings.untuned(len(WORDS))
    whole, stream = decoder(scores), decoder.stream()
    for piece in np.split(scores, np.sort(rng.integers(len(scores), size=30))):
        stream.feed(piece)
        so_far = stream.so_far()
    assert so_far.partial
    if not decoder.settings.following:  # else the last frames still move the weights
        assert so_far.text.split()[:20] == whole.nbest(1)[0].text.split()[:20]
    streamed = stream.finish()
    assert (streamed.words, streamed.score) == (whole.words, whole.score)
    with pytest.raises(InputError, match="finished"):
        stream.feed(scores)


@pytest.mark.parametrize("seed", range(12))
def test_lattices_are_sound_and_collecting_garbage_keeps_the_words(decoder, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    _, scores = noisy_speech(rng, WORDS, 150, noise=1 + seed / 4)
    decoder.settings = decoder.settings.with_values(beam=int(rng.integers(1, 80)), split_cost=4)
    results = []
    for first_collection in (64, 1 << 20):
        monkeypatch.setattr(run, "_FIRST_COLLECTION", first_collection)
        transcript = decoder(scores)
        assert_well_formed(transcript.lattice)
        times = [
            0,
            *(t for word in transcript.words for t in (word.begin, word.end)),
            len(scores) * 0.02 + 1e-4,
        ]
        assert times == sorted(times)
        assert all(word.begin < word.end for word in transcript.words)
        assert all(0 < word.confidence <= 1 + 1e-6 for word in transcript.words)
        results.append(transcript.nbest(1)[0][:2])
    assert results[0] == (results[1][0], pytest.approx(results[1][1], abs=1e-3))


def test_the_search_needs_no_more_nodes_for_long_audio(decoder):
    scores, stream = noisy_speech(np.random.default_rng(0), WORDS, 1000)[1], decoder.stream()
    for _ in range(8):
        stream.feed(np.concatenate([scores, frames("|")]))
    assert stream._run._limit == run._FIRST_COLLECTION
    assert stream.finish().text == " ".join([decoder(scores).text] * 8)


def test_jobs_do_not_change_the_output(decoder):
    rng = np.random.default_rng(0)
    batch = [noisy_speech(rng, WORDS, rng.integers(1, 30), noise=3.5)[1] for _ in range(40)]
    one, three = ([(t.words, t.score) for t in decoder.decode_batch(batch, jobs=jobs)] for jobs in (1, 3))
    assert one == three
    assert one[::-1] == [(t.words, t.score) for t in decoder.decode_batch(batch[::-1])]


@pytest.mark.parametrize(
    ("name", "content"),
    [("VOCAB.JSON", '{"<pad>": 0, " ": 1, "a": 2}'), ("tokens.txt", "<blk> 0\n  1\na 2\n")],
)
def test_a_space_as_the_boundary_in_a_file(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert Decoder(tmp_path / name, method="greedy")(frames("a a", ["<blk>", " ", "a"])).text == "a a"


def test_an_id_or_version_that_is_wrong_is_named(tmp_path):
    path = tmp_path / "file.json"
    path.write_text('{"<pad>": 0, "a": 1, "b": 1}')
    with pytest.raises(InputError, match="id 1 appears twice"):
        Decoder(path, method="greedy")
    path.write_text('{"format": "plm settings file", "version": "1"}')
    with pytest.raises(InputError, match="must be a whole number"):
        Settings.read(path)


def test_the_tokens_may_be_many_more_than_the_lstm_knows(decoder, model):
    lstm, lexicon = random_lstm("eghmo", np.random.default_rng(0)), spelled("go", "home")
    decoder.backend.searcher = Searcher(decoder.tokens, lexicon, model, lstm)
    assert decoder(frames("go|home")).text == "go home"
    for symbols, cause in [("EFIJKL", "the LM lacks"), (["▁a", "▁b", *"abcde"], "not the letters of these")]:
        with pytest.raises(InputError, match=cause):
            Searcher(Tokens.from_symbols(["<blk>", *symbols]), lexicon, model, lstm)


def test_settings_file(tmp_path):
    path, settings = (
        tmp_path / "settings.json",
        Settings().with_values(
            beam=np.int64(7), lm_weight=2, word_bonus=np.float32(0.5), split_cost=math.inf
        ),
    )
    settings.write(path)
    assert Settings.read(path) == settings
    for old, new, cause in [
        ('"beam": 7', '"beam": 0', "beam must be from"),
        ('"beam"', '"bean"', "did you mean search.beam"),
        ('"beam": 7', '"beam": "7"', "a whole number"),
    ]:
        settings.write(path)
        path.write_text(path.read_text().replace(old, new))
        with pytest.raises(InputError, match=f"settings.json: .*{cause}"):
            Settings.read(path)
