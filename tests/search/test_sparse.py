"""Sparse rows hold what a dense softmax gives."""

import numpy as np
import pytest
from scipy.special import softmax

from plm.errors import InputError
from plm.search.sparse import MAX_TOKENS, sparse_rows
from plm.text.tokens import Tokens


def vocabulary(size):
    return Tokens.from_symbols([*(chr(0x4E00 + i) for i in range(size - 2)), "|", "<blk>"])


@pytest.mark.parametrize("size", [3, 35, 48, 49, 64, 65, 1025, 10_000])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f2"])
@pytest.mark.parametrize("spread", [0.3, 6])
def test_rows_list_the_likeliest_tokens(size, dtype, spread):
    logits = np.random.default_rng(size).normal(-3, spread, (9, size)).astype(dtype)
    for row, dense in zip(
        sparse_rows(logits, vocabulary(size)), softmax(logits.astype(float), 1), strict=True
    ):
        count, order = row["count"], np.argsort(-dense, kind="stable")
        assert count == size if size <= MAX_TOKENS else MAX_TOKENS // 2 <= count <= MAX_TOKENS
        assert row["tokens"][:count].tolist() == sorted(order[:count])
        assert row["p"][:count] == pytest.approx(dense[row["tokens"][:count]], rel=1e-4, abs=0)
        assert (row["best"], row["second"]) == tuple(order[:2])
        named = [row[name] for name in ("p_best", "p_second", "p_boundary", "p_blank")]
        assert named == pytest.approx(dense[[*order[:2], -2, -1]], rel=1e-4, abs=0)


def test_every_float16_is_read_as_numpy_reads_it():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = values[values < np.inf]
    logits = np.column_stack([values, np.roll(values, 1), np.full_like(values, -1)])
    halves, singles = (sparse_rows(array, vocabulary(3)) for array in (logits, logits.astype(np.float32)))
    for name in ("best", "p_best", "p_second", "p_blank"):
        assert np.array_equal(halves[name], singles[name])


def test_a_frame_of_equals_still_has_a_best_token():
    logits = np.full((2, 500), -2.0, np.float32)
    logits[1, 77] = 9
    rows = sparse_rows(logits, vocabulary(500))
    assert rows["best"].tolist() == [0, 77]
    assert rows["p_best"] == pytest.approx(softmax(logits, 1).max(axis=1), rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("value", [np.nan, -np.nan, np.inf])
@pytest.mark.parametrize("token", [0, 70, 130])
def test_a_bad_number_is_found_anywhere(dtype, value, token):
    logits = np.random.default_rng(0).normal(size=(5, 131)).astype(dtype)
    logits[3, token] = value
    with pytest.raises(InputError, match="frame 3 holds NaN"):
        sparse_rows(logits, vocabulary(131))


@pytest.mark.parametrize("stride", [1, 16, 64, 128])
@pytest.mark.parametrize("floor", [-30, -np.inf])
def test_the_likeliest_tokens_are_found_however_they_lie(stride, floor):
    logits = np.full((1, 10_000), floor, np.float32)
    logits[0, 7::stride][:70] = np.random.default_rng(stride).permutation(70) / -10
    [row], dense = sparse_rows(logits, vocabulary(10_000)), softmax(logits[0].astype(float))
    listed = row["tokens"][: row["count"]]
    assert len(listed) >= MAX_TOKENS // 2 and listed.tolist() == sorted(np.argsort(-dense)[: len(listed)])
    assert row["p"][: len(listed)] == pytest.approx(dense[listed], rel=1e-4)


def test_probabilities_padding_and_strides_make_no_difference():
    logits = np.random.default_rng(0).normal(0, 3, (6, 200)).astype(np.float32)
    expected = sparse_rows(logits, vocabulary(200))
    for scores in softmax(logits, 1), np.pad(logits, ((0, 3), (0, 0))), np.asfortranarray(logits):
        rows = sparse_rows(scores, vocabulary(200))
        assert np.array_equal(rows["second"], expected["second"])
        assert rows["p_second"] == pytest.approx(expected["p_second"], rel=1e-4)
