"""With no LM and no lexicon, the search ranks texts by the acoustic model alone."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from plm import Decoder, InputError
from tests.search.toys import LETTERS, frames


@pytest.mark.parametrize("tokens", [["a", "b", ""], ["", " ", "a", "b"], ["▁a", "▁b", "c", ""]])
def test_each_text_has_the_sum_over_its_alignments(tokens):
    chances, sums = np.random.default_rng(0).dirichlet(np.ones(len(tokens)), 5), Counter()
    for path in itertools.product(range(len(tokens)), repeat=len(chances)):
        text = "".join(tokens[token] for token, _ in itertools.groupby(path)).replace("▁", " ")
        sums[" ".join(text.split())] += chances[range(len(chances)), path].prod()
    found = Decoder(tokens, settings={"beam": 2000, "merge": False})(np.log(chances)).nbest(5)
    assert [(text, math.exp(score)) for text, score, _ in found] == [
        (text, pytest.approx(chance, rel=1e-3)) for text, chance in sums.most_common(5)
    ]


def test_hot_words_and_streams():
    decoder, scores = Decoder(LETTERS), frames([*"a|ca", {"t": 0.9, "p": 0.1}, *"|go"], doubt=1e-4)
    assert [decoder(scores, hot_words=words).text for words in ([], ["cap"])] == ["a cat go", "a cap go"]
    stream = decoder.stream()
    for piece in np.split(scores, [3, 4]):
        stream.feed(piece)
    assert stream.finish().text == "a cat go"


def test_targeted_needs_words():
    with pytest.raises(InputError, match="needs a lexicon"):
        Decoder(LETTERS, method="targeted")
