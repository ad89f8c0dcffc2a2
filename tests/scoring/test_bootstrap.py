import pytest
from scipy.stats import binom

from plm.scoring.alignment import Errors
from plm.scoring.bootstrap import difference_interval, rate_interval


def test_one_word_utterances_give_the_binomial_interval():
    errors = [Errors(1, substitutions=int(index < 300)) for index in range(1000)]
    low, high = binom.interval(0.95, 1000, 0.3)
    assert rate_interval(errors) == pytest.approx((30, low / 10, high / 10), abs=0.11)


def test_pairing_cancels_what_the_systems_share():
    baseline = [Errors(10, substitutions=1 + index % 9) for index in range(20)]
    errors = [Errors(10, substitutions=index % 9) for index in range(20)]
    assert rate_interval(errors).high > rate_interval(baseline).low
    assert difference_interval(errors, baseline) == pytest.approx((-10, -10, -10))
