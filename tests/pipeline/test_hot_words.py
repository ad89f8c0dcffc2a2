import math

import numpy as np
import pytest

from plm import Decoder, InputError
from plm.pipeline import backends
from plm.pipeline.hot_words import read_hot_words
from tests.search.toys import LETTERS, frames, spelled, word_model

TEXT = ["go home", "a cat", "a cap", "go to the car", "the cart too", "walk into the hall", "walk in to town"]
WORDS = sorted({word for line in TEXT for word in line.split()})
CAT_OR_CAP = [*"ca", {"t": 0.9, "p": 0.1}]


def make(**options):
    return Decoder(LETTERS, spelled(*WORDS), word_model(TEXT), **options)


@pytest.fixture(scope="module")
def decoder():
    return make()


def test_a_phrase_earns_nothing_unless_it_is_whole(decoder):
    scores = frames("walk|into|the|hal_l", doubt=1e-4)
    plain, hot = decoder(scores), decoder(scores, hot_words=["lost in paris", "the hall of fame", "Walk On"])
    assert (hot.text, hot.score) == ("walk into the hall", pytest.approx(plain.score, abs=1e-2))


def test_a_phrase_is_favoured_as_a_whole(decoder):
    scores = frames([*"a|", *CAT_OR_CAP, *"|the|", *CAT_OR_CAP])
    assert decoder(scores, hot_words=["the cap"]).text == "a cat the cap"


@pytest.mark.parametrize("beam", [1, 2, 4])
def test_pruning_spares_a_prefix(beam):
    heard = [{wrong: 0.6, right: 0.4} for wrong, right in zip("dfghjklmpq", "zanibarxyu", strict=True)]
    scores = frames([*heard[:6], "|", *heard[6:]])
    decoder = Decoder(LETTERS, settings={"beam": beam})
    assert decoder(scores).text == "dfghjk lmpq"
    assert decoder(scores, hot_words={"zaniba rxyu": 6}).text == "zaniba rxyu"


@pytest.mark.parametrize("beam", [1, 4, 64])
@pytest.mark.parametrize("bonus", [10, 25, 60])
def test_a_prefix_does_not_crowd_out_what_was_said(beam, bonus):
    scores = frames("go|to|the|cart", doubt=1e-3)
    scores[:, LETTERS.index("z")] = -200
    assert make(settings={"beam": beam})(scores, hot_words={"to the carz": bonus}).text == "go to the cart"


def test_a_bonus_reaches_past_a_tight_threshold():
    scores = frames([*"a|ca", {"t": 1, "p": math.exp(-12)}])
    assert make(settings={"threshold": 6})(scores, hot_words={"cap": 16}).text == "a cap"


@pytest.mark.parametrize("bonus", [-20, -math.inf])
def test_negative_bonuses(bonus):
    decoder, scores = make(settings={"threshold": 6}), frames([*"a|ca", {"t": 1, "p": math.exp(-9)}, *"|go"])
    lists = [{"cat": bonus}, {"a cat": bonus}, {"the cat": bonus}, {"cat go": bonus}]
    texts = [decoder(scores, hot_words=words).text for words in lists]
    assert texts[:3] == ["a cap go", "a cap go", "a cat go"]
    assert "cat go" not in texts[3]


def test_only_favoured_words_join_a_closed_lexicon():
    decoder, scores = make(method="targeted"), frames("go|zib", doubt=1e-3)
    assert [decoder(scores, hot_words=words).text for words in (["zib"], ["go zib"])] == ["go zib"] * 2
    assert decoder(scores, hot_words={"zib": -0.1}).text == decoder(scores).text


def test_a_word_is_found_in_any_case_and_comes_out_as_written(decoder):
    plain, hot = decoder(frames("go|home")), decoder(frames("go|home"), hot_words={"Home": 1})
    assert (hot.text, hot.score) == ("go Home", pytest.approx(plain.score + 1, abs=1e-2))
    assert hot.words[1].confidence == pytest.approx(plain.words[1].confidence, abs=1e-2)
    assert decoder(frames("go|zib"), hot_words=["Zib"]).text == "go Zib"


def test_an_entry_that_cannot_be_spelled_costs_only_itself(decoder, caplog):
    scores = frames([*"a|", *CAT_OR_CAP])
    assert decoder(scores, hot_words=["cя", "cap", "", "cat 2020"]).text == "a cap"
    assert "left out 2 of 3 hot words, which the tokens cannot spell: 'cя', 'cat 2020'" in caplog.text
    assert decoder(scores, hot_words=["я"]).text == "a cat"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ({"cap": math.nan}, "must be a number"),
        ({"cap": "x"}, "must be a number"),
        ([7], "text"),
        (7, "a list"),
    ],
)
def test_bad_lists(decoder, words, cause):
    with pytest.raises(InputError, match=cause):
        decoder(frames("a"), hot_words=words)


def test_a_list_is_built_once_and_again_when_it_changes(monkeypatch):
    decoder, scores, built = make(), frames([*"a|", *CAT_OR_CAP]), []
    build = backends.call_words
    monkeypatch.setattr(backends, "call_words", lambda *a, **k: built.append(1) or build(*a, **k))
    words = ["go"]
    for beam in (8, 9):
        decoder.settings = decoder.settings.with_values(beam=beam)
        assert [decoder(scores, hot_words=x).text for x in (words, {"to": 1}, None)] == ["a cat"] * 3
    assert len(built) == 2
    words[0] = "cap"
    assert decoder(scores, hot_words=words).text == "a cap"


def test_numbers_in_a_file(tmp_path, caplog):
    lines = [
        "mwaka 2020",
        "a b 12",
        "c -3",
        "d 2,5",
        "apollo 11\t",
        "route 66\t4",
        "e\t200",
        "1984",
        "f\tg",
        "h 50",
    ]
    (tmp_path / "hot").write_text("\n".join(lines))
    assert read_hot_words(tmp_path / "hot") == {
        **dict.fromkeys(["mwaka 2020", "apollo 11", "1984", "f g"]),
        **{"a b": 12, "c": -3, "d": 2.5, "route 66": 4, "e": 200, "h": 50},
    }
    assert "hot:1: read the 2020 of 'mwaka 2020' as part of the phrase (and 1 more" in caplog.text


@pytest.mark.parametrize("bonus", ["\t−10", "\t-1.0E+01", "\t-１０", " :-10"])
def test_a_bonus_as_other_programs_write_it(tmp_path, bonus):
    (tmp_path / "hot").write_text(f"a rush{bonus}\nR2D2\njohn 3:16\nf,1\t", "utf-8")
    assert read_hot_words(tmp_path / "hot") == {"a rush": -10, "R2D2": None, "john 3:16": None, "f,1": None}


@pytest.mark.parametrize("bonus", ["\t(10)", "\t10-", '\t"-10"', "\t-10\tsee notes", ",-10", ";2.5", ":3"])
def test_an_unread_bonus_does_not_join_its_phrase(tmp_path, bonus):
    (tmp_path / "hot").write_text(f"go\na rush{bonus}")
    with pytest.raises(InputError, match="hot:2: expected a phrase, a tab"):
        read_hot_words(tmp_path / "hot")


def streamed(decoder, *pieces):
    stream = decoder.stream()
    for words, steps in pieces:
        stream.set_words(hot_words=words)
        stream.feed(frames(steps))
        stream.so_far()
    return stream.finish()


def test_a_stream_changes_its_list(decoder):
    said = [*"a|", *CAT_OR_CAP, "|"]
    found = streamed(decoder, (None, said), (["Cap", "Zib"], [*said, *"zib|"]), (["Zob"], said))
    assert found.text == "a cat a Cap Zib a cat"


def test_a_list_changes_inside_a_word_or_a_phrase(decoder):
    first, rest = [*"the|", *CAT_OR_CAP[:2]], CAT_OR_CAP[2:]
    for before, after, text, bonus in [
        ({}, {"cap": 8}, "the cap", 8),
        ({"the cap": 8}, {}, "the cat", 0),
        ({"the cap": 5}, {"a zib": 1, "go the cap": 2, "the cap": 9}, "the cap", 9),
    ]:
        best = streamed(decoder, (before, first), (after, rest)).nbest(1)[0]
        plain = next(x for x in decoder(frames(first + rest)).nbest(9) if x.text == text)
        assert best.text == text
        assert (best.score, best.parts.get("other", 0)) == pytest.approx(
            (plain.score + bonus, bonus), abs=1e-2
        )


def test_a_closed_search_finishes_the_word_that_it_is_in():
    found = streamed(make(method="targeted"), (["zibzob"], "go|zib"), (None, "zob|go|home"))
    assert found.text == "go zibzob go home"


def test_a_stream_makes_room_for_more_homophones(decoder):
    stream, words = decoder.stream(), {f"tu{i}": "t u" for i in range(40)}
    stream.feed(frames("go|", doubt=1e-2))
    stream.set_words(hot_words=["tu7"], new_words=words)
    stream.feed(frames("tu|tu", doubt=1e-2))
    assert stream.finish().text == "go tu7 tu7"


def test_a_phrase_spans_a_pause(decoder):
    scores = frames([*"the|", *"_" * 150, *CAT_OR_CAP])
    assert decoder(scores, hot_words=["the cap"]).text == "the cap"


def test_default_bonuses_fall_as_the_list_grows(decoder):
    rng, scores = np.random.default_rng(0), frames("a|cap")
    others = ["".join(rng.choice(list("qxzjv"), 9)) for _ in range(3000)]
    earned = [
        decoder(scores, hot_words=["cap", *others[:n]]).nbest(1)[0].parts["other"] for n in (0, 30, 3000)
    ]
    assert earned[0] > earned[1] > earned[2] > 0
