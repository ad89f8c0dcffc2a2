import logging
import re
from collections import Counter

import numpy as np
import pytest

from plm.lexicon.entries import write_lexicon
from plm.lm import learn
from plm.lm.batches import Batches
from plm.lm.corpus import pronounce
from plm.lm.course import make_course
from plm.lm.options import LmOptions
from plm.lm.plan import foreseen_length, plan_sources, plan_training
from plm.lm.score import perplexity
from plm.lm.sources import Sources, Weights, weigh
from plm.lm.text import pooled, read_word_texts
from plm.lm.train import extend_lm, train_lm
from plm.ngram.load import load_model, load_trie
from plm.ngram.trie import compile_trie

QUICK = LmOptions(units=64, max_symbols=60_000)


def write(path, words, lines, seed=0):
    rng = np.random.default_rng(seed)
    path.write_text("".join(" ".join(rng.choice(words, 5)) + "\n" for _ in range(lines)), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Speech and a book share half of their words, and a foreign text shares none."""
    folder, rng = tmp_path_factory.mktemp("sources"), np.random.default_rng(0)

    def words(consonants, vowels):
        drawn = (vowel.join([*rng.choice(list(consonants), 3), ""]) for vowel in list(vowels) * 200)
        return list(dict.fromkeys(drawn))[:200]

    own, foreign = words("kmnst", "aiu"), words("bdgrz", "eo")
    write_lexicon(folder / "lexicon", {word: [tuple(word)] for word in own + foreign})
    for seed, (name, vocabulary, lines) in enumerate(
        [
            ("speech", own[:120], 30),
            ("held", own[:120], 60),
            ("book", own[60:], 400),
            ("foreign", foreign, 400),
        ]
    ):
        write(folder / name, vocabulary, lines, seed)
    return folder


def train(files, out, *names, **more):
    return train_lm([files / name for name in names], files / "lexicon", out, QUICK, **more)


@pytest.fixture(scope="module")
def alone(files):
    return train(files, files / "alone", "speech", "foreign")


@pytest.fixture(scope="module")
def mixed(files):
    return train(files, files / "mixed", "speech", "book", "foreign")


def weights(*paths, held_out=None):
    *texts, held = read_word_texts([*paths, held_out or paths[0]])
    return weigh(texts, 2, held_out and held).weights.sources


def test_weights_are_the_shares_of_the_held_out_words(tmp_path):
    first, second = ([f"{letter}{number}" for number in range(10)] for letter in "ab")
    paths = write(tmp_path / "a", first, 50), write(tmp_path / "b", second, 500)
    (tmp_path / "held").write_text("a1 b1 b2 unknown b3\n")
    assert weights(*paths, held_out=tmp_path / "held") == pytest.approx([0.25, 0.75], abs=1e-4)


def test_without_held_out_text_the_first_of_the_size_of_transcripts_leads(files, tmp_path):
    long = write(tmp_path / "long", (files / "book").read_text().split(), 10_100)
    assert weights(files / "speech", long) == pytest.approx(weights(long, files / "speech")[::-1])
    assert weights(long, files / "foreign") == [1, 0]
    assert weights(files / "book", files / "speech")[0] > 0.8


def test_of_many_texts_alike_none_is_left_out(tmp_path):
    words = [f"w{number}" for number in range(100)]
    assert min(weights(*(write(tmp_path / f"{n}", words, 25, n) for n in range(60)))) > 0


@pytest.mark.parametrize("other", ["", "kaka\n", "жук жук\n"])
@pytest.mark.parametrize("first", [True, False])
def test_an_empty_or_tiny_text_does_no_harm(files, tmp_path, other, first):
    (tmp_path / "other").write_text(other, encoding="utf-8")
    paths = [tmp_path / "other", files / "speech"]
    assert (weights(*paths)[::-1] if first else weights(*paths[::-1])) == [1, 0]


def test_a_foreign_text_changes_nothing_even_if_the_lexicon_has_its_words(files, alone, tmp_path):
    foreign = set((files / "foreign").read_text().split())
    sources = weigh(read_word_texts([files / "speech", files / "foreign"]), 2)
    corpus = pronounce(pooled(sources.kept), files / "lexicon")
    [text] = make_course(sources, corpus).texts
    spellings = sorted(corpus.lexicon)
    assert len(text.unseen_words()) and foreign.isdisjoint(
        spellings[word - 1] for word in text.unseen_words()
    )
    assert foreign.isdisjoint(alone.word_model().words)
    lms = [
        train_lm(paths, None, tmp_path / str(len(paths)), LmOptions(units=64, effort=0.1))
        for paths in ([files / "speech"], [files / "speech", files / "foreign"])
    ]
    assert len({(lm.path / "lstm.safetensors").read_bytes() for lm in lms}) == 1


def test_a_related_text_helps_the_lstm(files, alone, mixed):
    assert perplexity(mixed, files / "held").per_phone < 0.97 * perplexity(alone, files / "held").per_phone


def test_the_word_model_is_the_mixture_for_every_reader(files, mixed, tmp_path):
    lines = [(files / name).read_text().splitlines() for name in ("speech", "book")]
    speech, book, foreign, together = mixed.source_weights["mixture"]
    word = next(word for line in lines[0] for word in line.split() if word in " ".join(lines[1]))
    expected = 0
    for share, text in [(speech, lines[0]), (book, lines[1]), (together, lines[0] + lines[1])]:
        (tmp_path / "text").write_text("\n".join(text))
        own = Sources(read_word_texts([tmp_path / "text"])).word_model(4)
        expected += share * np.exp(own.unigrams[own.ids[word]])
    for model in (mixed.word_model(), load_model(mixed.path), compile_trie(load_trie(mixed.path))):
        assert np.exp(model.unigrams[model.ids[word]]) == pytest.approx(expected, rel=1e-4)
        assert np.exp(model.dense()[0][::50]).sum(axis=1) == pytest.approx(1, abs=1e-3)
    assert foreign == 0 and speech + book + together == pytest.approx(1)


def course_of(tmp_path, texts, shares):
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    sources = Sources(read_word_texts([tmp_path / name for name in texts]), Weights(shares))
    return make_course(sources, pronounce(pooled(sources.kept), None))


def test_rare_words_give_way_to_those_that_the_other_text_has_most(tmp_path):
    rare = [f"r{number}" for number in range(99)]
    course = course_of(tmp_path, {"a": "".join(f"c {word}\n" for word in rare), "b": "x x x y\n"}, [0.5, 0.5])
    text = course.with_stand_ins(0)
    batches = Batches([text], [plan_training(text, LmOptions(passes=300))])
    ids = np.concatenate([batch.ids.ravel() for batch in batches(0)])
    counts = Counter(text.symbols[index] for index in ids)
    # Each of the 100 words gives up 0.6 occurrences a pass, so 60 come in: 45 of x and 15 of y.
    shares = [counts[letter] / counts["c"] * 98.4 for letter in "rxy"]
    assert shares == pytest.approx([39.6, 45, 15], rel=0.08)


def test_a_light_text_is_read_less_often(files, tmp_path):
    course = course_of(tmp_path, {name: (files / name).read_text() for name in ("speech", "book")}, [1, 0.05])
    main, light = plan_sources(course.texts, course.weights, LmOptions(swap=0))
    assert light.passes / main.passes == pytest.approx(0.25)


def test_held_out_words_do_not_come_back_by_swapping(tmp_path):
    course = course_of(tmp_path, {"a": " ".join(f"w{number}" for number in range(199))}, [1])
    trial, held = course.hold_out()
    assert held.num_words == 39 and trial.texts[0].num_words == 160 and not len(trial.texts[0].unseen_words())


@pytest.mark.parametrize("words", [1, 2, 12, 16])
def test_a_few_commands_beside_a_longer_text_are_judged_on_themselves(files, tmp_path, words):
    commands = "".join(f"w{number}\n" for number in range(words))
    course = course_of(tmp_path, {"a": commands, "b": (files / "book").read_text()}, [0.7, 0.3])
    trial, held = course.hold_out()
    assert held.num_words == trial.texts[0].num_words == words


@pytest.mark.parametrize("lines", [(4000, 0), (4000, 400), (4000, 20_000), (200, 20_000)])
def test_the_foreseen_length_is_that_of_all_the_runs(files, tmp_path, monkeypatch, lines):
    """Each longer settling seems better here, so all are tried."""
    words, symbols = np.unique((files / "book").read_text().split()), []
    texts = {str(n): write(tmp_path / str(n), words, n, n).read_text() for n in lines if n}
    course = course_of(tmp_path, texts, [0.8, 0.2][: len(texts)])

    def fit(texts, plans, *_, **__):
        symbols.extend(plan.symbols for plan in plans)
        return None, []

    monkeypatch.setattr(learn, "fit_lstm", fit)
    monkeypatch.setattr(learn, "_perplexity", lambda *_: -len(symbols))
    learn.Learner(LmOptions(), tmp_path / "checkpoint").train(course)
    main, *others = map(len, texts.values())
    assert 0.95 < foreseen_length(main, sum(others), LmOptions()) / sum(symbols) < 1.45


def test_adapting_to_little_text_keeps_what_the_base_knew(files, mixed, alone, tmp_path):
    write(tmp_path / "little", (files / "held").read_text().split(), 25)
    held = write(tmp_path / "held", (files / "held").read_text().split(), 200, seed=1)
    lm = train_lm([tmp_path / "little"], files / "lexicon", tmp_path / "lm", QUICK, init=mixed.path)
    assert perplexity(lm, held).per_phone <= perplexity(mixed, held).per_phone
    assert set(mixed.word_model().words) < set(lm.word_model().words)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["held", "little", "lm"]


def test_with_dev_adapting_ends_no_worse_than_base_or_scratch(files, tmp_path, caplog):
    base = train(files, tmp_path / "base", "foreign")
    scratch = train(files, tmp_path / "scratch", "speech", dev=files / "held")
    with caplog.at_level(logging.INFO, "plm"):
        lm = train(files, tmp_path / "lm", "speech", dev=files / "held", init=base.path)
    scores = [float(score) for score in re.findall(r"held-out perplexity (\S+)", caplog.text)]
    found, *others = (perplexity(one, files / "held").per_phone for one in (lm, scratch, base))
    assert found == pytest.approx(min(scores), abs=1e-3) and found <= min(others)
    assert set(lm.word_model().words) == set(scratch.word_model().words)


@pytest.mark.parametrize("names", [("speech", "foreign"), ("speech", "book", "foreign")])
def test_more_sentences_are_learnt_under_the_same_weights(files, alone, mixed, tmp_path, names):
    old = mixed if "book" in names else alone
    (tmp_path / "more").write_text((files / "held").read_text() + "kaqa\n")
    (tmp_path / "lexicon").write_text((files / "lexicon").read_text() + "kaqa k a q a\n")
    texts = [files / name for name in names]
    lm = extend_lm(old.path, texts, [tmp_path / "more"], tmp_path / "lexicon", tmp_path / "lm")
    assert lm.source_weights == old.source_weights and "q" in lm.lstm().symbols
    assert set(lm.word_model().words) == {*old.word_model().words, *(tmp_path / "more").read_text().split()}
    assert perplexity(lm, files / "held").per_phone < perplexity(old, files / "held").per_phone
