import json
import math
from dataclasses import replace

import numpy as np
import pytest

from plm import Decoder, InputError
from plm.lattice.build import concatenate
from plm.lattice.paths import best_path
from plm.lattice.weights import Weights
from plm.lattice.word import stretches
from plm.pipeline.outputs import describe_stream
from plm.pipeline.transcript import Transcript
from plm.search import judge, run
from plm.search.options import SearchOptions
from plm.search.searcher import Searcher
from plm.search.sparse import sparse_rows
from plm.text.tokens import Tokens
from tests.lattice.examples import assert_well_formed
from tests.search.toys import LETTERS, frames, lstm_logps, noisy_speech, random_lstm, spelled, word_model

WORDS = ["go", "home", "to", "too", "a", "cat", "cap", "cart", "car", "the", "at", "ago"]
TOKENS = Tokens.from_symbols(LETTERS)
PAUSE = "_" * 60


@pytest.fixture(scope="module")
def model():
    return word_model(["go home", "a cat", "a cap", "go to the car", "the cart too", "at home ago"])


@pytest.fixture
def decoder(model):
    return Decoder(LETTERS, spelled(*WORDS), model)


def talk(rng, sentences, noise):
    """Sentences of any length, between silences that may or may not be pauses."""
    parts = []
    for _ in range(sentences):
        parts += [noisy_speech(rng, WORDS, rng.integers(1, 40), noise)[1], frames("_" * rng.integers(1, 120))]
    return np.concatenate(parts)


def rows(scores):
    return sparse_rows(scores, TOKENS)


def cut(rng, scores, count):
    return np.split(scores, np.sort(rng.integers(len(scores), size=count)))


def spellings(words):
    return [word.word for word in words]


@pytest.mark.parametrize("seed", range(12))
def test_settled_words_never_change_and_end_as_one_call(decoder, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(run, "_FIRST_COLLECTION", 256 << seed % 3 * 4)
    decoder.settings = decoder.settings.with_values(consensus=seed % 4 == 3, merge=seed % 6 != 5)
    scores, stream, settled, segments = talk(rng, 8, seed / 3), decoder.stream(), [], []
    for piece in cut(rng, scores, 100):
        stream.feed(piece)
        update = stream.update()
        settled += spellings(update.settled)
        segments += update.segments
        assert stream.so_far().text.split() == settled + spellings(update.tentative)
    streamed, whole, rest = stream.finish(), decoder(scores), stream.update()
    assert_well_formed(whole.lattice)
    assert (streamed.words, streamed.score) == (whole.words, whole.score)
    assert settled + spellings(rest.settled) == whole.text.split()
    assert segments and not rest.tentative
    assert [word for segment in segments + rest.segments for word in segment.words] == whole.words


def test_words_settle_without_a_pause(decoder):
    stream = decoder.stream()
    stream.feed(frames(f"go{PAUSE}" + "go|to|the|car|" * 100))
    stream.update()
    stream.feed(frames(["a", "|", "c", "a", {"t": 0.5, "p": 0.5}, "|"]))
    update = stream.update()
    assert update.settled and 1 <= len(update.tentative) <= 4 and not update.segments


def test_a_pause_ends_the_last_word_of_pieces(model):
    tokens = ["<blk>", "▁go", "▁ho", "me"]
    stream = Decoder(tokens, {"home": "▁ho me", "go": "▁go"}, model, frame_seconds=0.08).stream()
    stream.feed(frames(["▁go", "▁ho", "me", *"_" * 8], tokens))
    update = stream.update()
    assert spellings(update.tentative)[-1] == "home" and not update.segments
    stream.feed(frames("_" * 8, tokens))
    update = stream.update()
    assert [segment.text for segment in update.segments] == ["go home"] and not update.tentative
    assert stream.so_far().text == "go home"


def test_a_segment_can_be_ended_by_hand(decoder):
    stream = decoder.stream()
    for piece in ("the|cart", "", "to_o"):
        stream.feed(frames(piece))
        stream.end_segment()
    assert [segment.text for segment in stream.update().segments] == ["the cart", "too"]
    assert stream.finish().words[-1].begin == pytest.approx(0.16)


def test_the_lms_keep_their_context_across_pauses(model):
    lstm = random_lstm(LETTERS[2:], np.random.default_rng(0))
    searcher = Searcher(TOKENS, spelled(*WORDS), model, lstm)
    plan = run.SearchSetup(searcher, Weights(), SearchOptions())
    paused, fluent = (
        run.UtteranceSearch(plan, 0.02).finish(rows(frames(f"the|cart{gap}to_o|go{gap}home|", doubt=1e-30)))
        for gap in (PAUSE, "|")
    )
    assert len(paused.joints) == 2
    for name in ("word_lm", "phone_lm"):
        own, expected = (x.scores[name][best_path(x)].sum() for x in (paused, fluent))
        assert own == pytest.approx(expected, abs=1e-4)
    assert own == pytest.approx(sum(lstm_logps(lstm, [*"the|cart|too|go|home|", "</s>"])), rel=0.02)


def test_a_pause_inside_the_only_possible_word_ends_nothing(model):
    decoder = Decoder(LETTERS, spelled("home"), model, method="targeted")
    assert decoder(frames(f"ho{PAUSE}me", doubt=1e-30)).text == "home"


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("go|ho~me|to", "go home to"),
        ("ho~~~~~~~me", "home"),
        ("ho|~me", "ho me"),
        ("ho~|me", "ho me"),
        ("a~go", "a go"),
        ("ho~go", "ho go"),
    ],
)
def test_a_pause_puts_no_space_inside_a_word_of_the_lexicon(decoder, said, text):
    scores, stream, settled = frames(said.replace("~", PAUSE), doubt=1e-30), decoder.stream(), []
    for piece in np.array_split(scores, 9):
        stream.feed(piece)
        settled += stream.update().settled
    assert decoder(scores).text == stream.finish().text == text
    assert " ".join(stretches(settled + stream.update().settled)) == text


@pytest.mark.parametrize("gap", ["|", PAUSE])
def test_output_grows_linearly(decoder, gap):
    decoder.settings = decoder.settings.with_values(consensus=True)  # no word settles before its segment ends
    piece = frames(f"g___o___|___h___o___m___e___{gap}" * 4)
    short, long = (
        len(json.dumps(list(describe_stream(decoder.stream(), [piece] * count)))) for count in (40, 160)
    )
    assert long < 4.6 * short


class Counter:
    """A judge whose word bonus tells how many rows it has read."""

    def __init__(self, plan):
        self.plan, self.rows = plan, 0

    def read(self, rows):
        self.rows += len(rows)

    def params(self):
        return self.plan.weighing(replace(self.plan.weights, word_bonus=-math.log1p(self.rows)))


@pytest.fixture
def judged(model):
    searcher = Searcher(TOKENS, spelled(*WORDS), model, None)
    plan = run.SearchSetup(searcher, Weights(new_word_cost=4), SearchOptions())
    plan.new_judge = lambda: Counter(plan)
    return plan


def test_the_judge_is_asked_at_fixed_places(judged, decoder, monkeypatch):
    monkeypatch.setattr(run, "STRETCH_SECONDS", judge.STRETCH_SECONDS / 10)  # 100 rows
    search = run.UtteranceSearch(judged, 0.02)
    search.read(rows(frames("go|home|")))
    assert Transcript(search.open_segment(), decoder.settings).text == "go home"
    assert search.count_settled() == 0
    lattice = search.finish(rows(frames("_" * 49 + ("at|home" + "_" * 50) * 2 + "go")))
    heard = [round(math.expm1(-segment.weights.word_bonus)) for segment in search.segments]
    assert heard == [57, 114, 114, 171]  # the first two were held back
    assert Transcript(lattice, decoder.settings).weights == search.segments[-1].weights


@pytest.mark.parametrize("seed", range(4))
def test_a_judged_stream_does_not_depend_on_its_cuts(judged, seed, monkeypatch):
    monkeypatch.setattr(run, "STRETCH_SECONDS", 2 + 3 * seed)
    rng = np.random.default_rng(seed)
    scores, often, once = (
        rows(talk(rng, 4, 3)),
        run.UtteranceSearch(judged, 0.02),
        run.UtteranceSearch(judged, 0.02),
    )
    for part in cut(rng, scores, 12):
        for piece in cut(rng, part, 5) if len(part) else []:
            often.read(piece)
            often.open_segment()
        once.read(part)
        previews = (concatenate([*search.segments, search.open_segment()]) for search in (often, once))
        assert np.array_equal(*(lattice.total for lattice in previews))
    whole = run.UtteranceSearch(judged, 0.02).finish(scores)
    assert np.array_equal(often.finish(scores[:0]).total, whole.total)


def test_a_method_without_a_search_cannot_stream():
    with pytest.raises(InputError, match="greedy cannot stream"):
        Decoder(LETTERS, method="greedy").stream()
