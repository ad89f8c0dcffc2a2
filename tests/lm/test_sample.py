from collections import Counter
from pathlib import Path

import pytest

from plm.lm.folder import LmFolder
from plm.lm.sample import sample

# Its LSTM ends a sentence with probability 0.1, and gives `a` 0.3 and `b` 0.4, whatever came before.
STORED = Path(__file__).parent / "lm-v1"


@pytest.mark.parametrize(("temperature", "a", "b"), [(1, 3, 4), (0.5, 9, 16)])
def test_phones_come_as_often_as_the_model_says(temperature, a, b):
    sentences = sample(LmFolder(STORED).lstm(), 3000, temperature=temperature)
    counts = Counter(phone for sentence in sentences for word in sentence for phone in word)
    assert [counts["a"] / 3000, counts["b"] / 3000] == pytest.approx([a, b], rel=0.06)


def test_a_seed_repeats_a_sample(trained, plm):
    first, again, other = (plm("lm", "sample", trained.path, "--count", 4, "--seed", s)[1] for s in (1, 1, 2))
    assert first == again != other and first.count("\n") == 4
    assert "temperature must be" in plm("lm", "sample", trained.path, "--temperature", 0)[2]
