import pytest

from plm.studies.multilingual.curves import plot_curves, words_needed

CURVE = [(100, 8.0), (10_000, 6.0), (20_000, 5.0)]


@pytest.mark.parametrize(
    ("perplexity", "mark", "words"),
    [(9, "<", 100), (8, "", 100), (7, "", 1000), (5, "", 20_000), (4.9, ">", 20_000)],
)
def test_words_needed(perplexity, mark, words):
    assert words_needed(CURVE, perplexity) == (mark, pytest.approx(words))


def test_the_plot_is_the_same_each_time(tmp_path):
    for name in "ab":
        plot_curves({"Cebuano": {"scratch": CURVE}}, tmp_path / name)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    assert ">Cebuano</text>" in (tmp_path / "a").read_text()
