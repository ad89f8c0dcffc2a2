"""The independent answer is always the compiled code's."""

import itertools
import math

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target
from numba.np.numpy_support import as_dtype

from plm import Decoder, jit_interpreter
from plm.jit import _Compiled, jit, kernel, vectorised
from plm.jit_interpreter import GaveUpError, Interpreted
from plm.pipeline.precompile import listed
from plm.search.searcher import Searcher
from tests.pipeline.precompiled import ARPA, TOKENS
from tests.search.toys import random_lstm

KINDS = (np.bool, np.uint8, np.int32, np.uint32, np.int64, np.uint64, np.float32, np.float64)


def patient(function):
    interpreted = Interpreted(function)
    interpreted.seconds_left = math.inf
    return interpreted


@pytest.mark.parametrize("name", sorted(jit_interpreter._OPERATORS.keys() - {"Pow"}))
def test_an_operator_gives_the_type_that_numba_gives(name):
    (context := cpu_target.typing_context).refresh()
    operation, wrong = jit_interpreter._OPERATORS[name], []
    for kinds in itertools.product(KINDS, repeat=2):
        if name.startswith(("Bit", "LShift", "RShift")) and {np.float32, np.float64} & {*kinds}:
            continue
        types = tuple(numba.typeof(kind(1)) for kind in kinds)
        expected = as_dtype(context.resolve_function_type(operation, types, {}).return_type).type
        if type(jit_interpreter._BINARY[name](*(kind(1) for kind in kinds))) is not expected:
            wrong.append((*types, expected))
    assert wrong == []


@jit
def awkward(whole, small, single, out):
    key = (whole + small[0] * small[1]) * 0x2545F4914F6CDD1D
    out[0], out[1] = key, np.uint64(whole) >> np.uint64(3)
    out[2] += ~key // 7 % 1000
    rounded = math.log(np.float32(1) + math.exp(single[0])) * single[1]
    return key, rounded, single[0] * 0.1, single[1] < 0.1, max(single[0], 0) / 3, 1 / (whole - whole)


def test_integers_wrap_and_floats_round_as_in_compiled_code():
    rng = np.random.default_rng(0)
    for _ in range(300):
        whole, small = int(rng.integers(-(2**63), 2**63)), rng.integers(-(2**31), 2**31, 2, np.int32)
        single, out = (
            np.float32([rng.normal(0, 4), rng.choice([0.1, rng.normal()])]),
            np.ones((2, 3), np.int32),
        )
        assert repr(patient(awkward)(whole, small, single, out[0])) == repr(
            awkward(whole, small, single, out[1])
        )
        assert out[0].tolist() == out[1].tolist()


@vectorised
def doubled(values):
    for i in range(len(values)):
        values[i] *= 2


@kernel
def endless(values, others, records, place):
    values[1:] = 7
    doubled(others)
    while values[place]:
        values[0] += 1
        others[0], records[1].field = values[0], values[0]


@pytest.mark.parametrize("place", [1, 99], ids=["too long", "refused by Python"])
def test_a_call_that_gives_up_leaves_its_arguments_as_they_were(place):
    values, others, records = np.arange(3), np.arange(3), np.zeros(2, [("field", "i4")])
    with pytest.raises(GaveUpError):
        Interpreted(endless)(values, others, records, place)
    assert (values.tolist(), others.tolist(), records.tolist()) == ([0, 1, 2], [0, 1, 2], [(0,), (0,)])


def writable(value):
    if isinstance(value, tuple):
        return [array for part in value for array in writable(part)]
    return [value] if isinstance(value, np.ndarray) and value.flags.writeable and value.size else []


def exactly(value):
    if isinstance(value, tuple | list):
        return [exactly(part) for part in value]
    if isinstance(value, np.ndarray) and value.dtype.names:  # a record's padding holds anything
        return [exactly(value[name]) for name in value.dtype.names]
    return (value.dtype, value.shape, value.tobytes()) if isinstance(value, np.ndarray) else repr(value)


@pytest.fixture
def compared(monkeypatch):
    """Run each call of a listed function both ways, and compare every byte. Gives the names that ran."""
    names, called, call = {entry.function for entry in listed()}, set(), _Compiled.__call__

    def both_ways(function, *arguments):
        if function.name not in names:
            return call(function, *arguments)
        called.add(function.name)
        if function.is_vectorised:
            return call(function, *arguments)
        arrays = writable(arguments)
        before = [array.copy() for array in arrays]
        interpreted = exactly([patient(function)(*arguments), arrays])
        for array, old in zip(arrays, before, strict=True):
            array[...] = old
        result = call(function, *arguments)
        is_same = exactly([result, arrays]) == interpreted
        assert is_same, function.name
        return result

    monkeypatch.setattr(_Compiled, "__call__", both_ways)
    monkeypatch.setattr("plm.search.run.pinned", lambda function: function)
    monkeypatch.setattr("plm.search.run._FIRST_COLLECTION", 64)
    return called


def test_every_listed_function_gives_the_bytes_that_its_compiled_code_gives(compared, tmp_path):
    rng = np.random.default_rng(0)
    (path := tmp_path / "lm.arpa").write_text(ARPA, encoding="utf-8")
    pieces, settings = ["▁go", "▁d", "o", "g", "▁", "od", ""], {"beam": 6}
    decoders = [Decoder(tokens, lm=path, settings=settings) for tokens in (TOKENS, pieces, TOKENS, pieces)]
    for decoder in decoders[2:]:
        old = decoder.backend.searcher
        decoder.backend.searcher = Searcher(old.tokens, old.lexicon, old.word_lm, random_lstm("dgo", rng))
    for decoder in [*decoders, Decoder(TOKENS, settings=settings), Decoder(TOKENS, method="greedy")]:
        scores = np.log(rng.dirichlet(np.full(len(decoder.tokens), 0.3), 30))
        results = [decoder(scores)]
        if decoder.method != "greedy":
            stream = decoder.stream(hot_words={"dog": 3, "go do": 2})
            stream.feed(scores[:10])
            stream.feed(np.tile(20 * np.eye(len(decoder.tokens))[-1], (150, 1)))
            stream.feed(scores[10:20])
            results.append(stream.finish())
        for result in results:
            assert result.words is not None and result.nbest(5)
    assert compared == {entry.function for entry in listed()}
