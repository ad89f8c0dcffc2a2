import math

import pytest

from plm.scoring.calibration import calibration, correct_words


def test_correct_words():
    assert correct_words(["a", "b", "c", "d"], ["a", "x", "c", "d", "e"]) == [True, False, True, True, False]


def test_worked_by_hand():
    found = calibration([0.85, 0.85, 0.85, 0.25], [True, True, False, False])
    loss = -(2 * math.log(0.85) + math.log(0.15) + math.log(0.75)) / 4
    assert found == pytest.approx((1 - loss / math.log(2), (3 * 0.85 - 2 + 0.25) / 4))
