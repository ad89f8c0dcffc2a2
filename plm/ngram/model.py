"""A back-off n-gram model as an automaton, in the form that compiled code queries."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from plm.files.atomic import atomic_folder
from plm.files.formats import Format
from plm.jit import inline, int64, kernel
from plm.ngram.array_files import (
    WORDS_FILE,
    damaged,
    map_array,
    read_description,
    read_words,
    split_joined,
    verify_files,
    write_description,
    write_words,
)
from plm.ngram.hashing import KeyTable, line_keys, word_keys
from plm.ngram.intrinsics import prefetch
from plm.ngram.old_versions import OLD_STATE, is_sound, renewed

UNK, BOS, EOS = 0, 1, 2
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")
NEVER = -99 * math.log(10)  # the log-probability of <s>; finite, so that a weight of 0 cancels it

FORMAT = Format("compiled n-gram model", 3)
DESCRIPTION_FILE = "ngram-model.json"
_STATES_FILE, _SLOTS_FILE = "states.bin", "slots.bin"

# A state's arcs are a hash table of their own, in slots[first : first + size]. The `filter_bit` of each of
# their words is set in `filter`, so most absent words are settled without reading the slots. Most states
# have one arc, and hold it themselves: `size` is then ~word, `filter` the bits of logp, and `first` next.
STATE = np.dtype(
    [("first", "<u4"), ("filter", "<i4"), ("size", "<i4"), ("backoff", "<i4"), ("weight", "<f4")]
)
SLOT = np.dtype([("word", "<i4"), ("logp", "<f4"), ("next", "<i4")])
FREE = -1  # the word of an unused slot
_SCORE_BATCH = 2048  # sentences
_LANES = 48
# A lane is at `token` of its stretch of text. It has backed off to `state`, at the price `total`, and has
# tried so many of that state's slots; the next is at `place`.
_LANE = np.dtype([*((name, "i8") for name in ("token", "end", "state", "tried", "place")), ("total", "f8")])
_UNLESS = np.array([1.0, 0.0])  # factors by flag; the compiler would turn `not flag` into a branch


class Tables(NamedTuple):
    states: np.ndarray  # STATE records, shorter contexts first
    slots: np.ndarray  # SLOT records; the unigrams come first, by word id


class Arcs(NamedTuple):
    """Explicit arcs in order of source, then each state's back-off arc (state 0: itself, with weight 0)."""

    source: np.ndarray
    word: np.ndarray
    logp: np.ndarray
    next_state: np.ndarray
    backoff_state: np.ndarray
    backoff_weight: np.ndarray


@inline
def word_hash(word: int) -> np.int64:
    """32 bits that place a word among a state's slots. Saved models depend on them."""
    return (np.int64(word) * 0x9E3779B1) & 0xFFFFFFFF


@inline
def filter_bit(hashed: int) -> int:
    return hashed & 31


@inline
def _as_float(bits: int) -> np.float32:
    return np.int32(bits).view(np.float32)


@inline
def _is_passed(slot: Any, word: int) -> np.bool:
    """Whether a search for `word` goes on past this slot. Only a lower word can have taken its place."""
    return np.uint32(slot.word) < np.uint32(word)


@inline
def step(tables: Tables, state: int, word: int) -> tuple[float, np.int64]:
    """The natural-log probability of `word` in `state`, and the state after it."""
    hashed = word_hash(word)
    total = 0.0
    at = np.uint64(state)  # unsigned indices need no test for wrapping around
    while at:
        context = tables.states[at]
        if context.size == ~np.int64(word):
            return total + _as_float(context.filter), np.int64(context.first)
        if (context.filter >> filter_bit(hashed)) & 1 and context.size > 0:
            place = (hashed * context.size) >> 32
            for _ in range(context.size):
                slot = tables.slots[np.uint64(context.first + place)]
                if slot.word == word:
                    return total + slot.logp, np.int64(slot.next)
                if not _is_passed(slot, word):
                    break
                place = place + 1 if place + 1 < context.size else 0
        total += context.weight
        at = np.uint64(context.backoff)
    slot = tables.slots[np.uint64(word)]
    return total + slot.logp, np.int64(slot.next)


@inline
def _pick(flag: bool, chosen: int, other: int) -> int:
    return other ^ ((chosen ^ other) & -int64(flag))


@kernel
def _score(
    tables: Tables, start: int, ids: np.ndarray, lanes: np.ndarray, logp: np.ndarray, listed_in: np.ndarray
) -> None:
    """Apply `step` along a text. Each lane is a stretch of whole sentences, and tries one slot in its turn.

    So waits for memory overlap, and no branch depends on the text, where it would often be mispredicted.
    """
    states, slots = tables
    while len(lanes):
        for k in range(len(lanes)):
            lane = lanes[k]
            context, word = states[np.uint64(lane.state)], ids[np.uint64(lane.token)]
            hashed = word_hash(word)
            place = ((hashed * context.size) >> 32) + lane.tried
            place += context.first - context.size * (place >= context.size)
            may_list = (context.filter >> filter_bit(hashed)) & (context.size > 0) & (lane.state > 0)
            lane.place = word + (place - word) * may_list  # or else the unigram, which is state 0's own
            prefetch(slots, lane.place)
        any_ended = False
        for k in range(len(lanes)):
            lane = lanes[k]
            i, state, tried = np.uint64(lane.token), lane.state, lane.tried + 1
            context, slot, word = states[np.uint64(state)], slots[np.uint64(lane.place)], ids[i]
            is_own, is_lone = (lane.place >= context.first) & (context.size > 0), context.size == ~word
            found = is_lone | (is_own & (slot.word == word))
            stays = is_own & _is_passed(slot, word) & (tried < context.size)
            score = _as_float(_pick(is_lone, context.filter, np.float32(slot.logp).view(np.int32)))
            logp[i], listed_in[i] = lane.total + score, state  # the last try's stand
            lane.total = (lane.total + context.weight * _UNLESS[int64(stays)]) * _UNLESS[int64(found)]
            after = _pick(word == EOS, start, _pick(is_lone, int64(context.first), slot.next))
            state = _pick(found, after, _pick(stays, state, context.backoff))
            prefetch(states, state)
            prefetch(states, state + 1)  # a state may lie across two cache lines
            lane.state, lane.tried = state, tried * stays
            lane.token += found
            any_ended |= lane.token == lane.end
        if any_ended:
            for k in range(len(lanes) - 1, -1, -1):
                if lanes[k].token == lanes[k].end:
                    lanes[k] = lanes[-1]
                    lanes = lanes[:-1]


@kernel
def _fill_lengths(tables: Tables, lengths: np.ndarray) -> None:
    """Find the length of each state's context.

    The first arc into a state comes from the context that is one word shorter.
    """
    for state in range(len(lengths)):
        context = tables.states[state]
        if context.size < 0 and context.first and not lengths[context.first]:
            lengths[context.first] = lengths[state] + 1
        for slot in tables.slots[context.first : context.first + max(context.size, 0)]:
            if slot.word != FREE and slot.next and not lengths[slot.next]:
                lengths[slot.next] = lengths[state] + 1


@kernel
def _fill_dense(tables: Tables, logp: np.ndarray, next_state: np.ndarray) -> None:
    for state in range(len(logp)):
        for word in range(logp.shape[1]):
            logp[state, word], next_state[state, word] = step(tables, state, word)


class BackoffModel:
    """A back-off n-gram model.

    Its states are minimal contexts; 0 is the empty one, and `start` follows <s>.
    """

    def __init__(
        self, tables: Tables, words: Sequence[str] | Path | bytes, *, order: int, start: int
    ) -> None:
        """`words` may be a stored word list or its bytes, which are read when they are first needed."""
        for array in tables:
            array.flags.writeable = False
        self.tables = tables
        self.order = order
        self.start = start
        self.num_states = len(tables.states)
        self._words = words

    @cached_property
    def words(self) -> Sequence[str]:
        if isinstance(self._words, Path):
            return read_words(self._words, len(self.unigrams))
        return split_joined(self._words) if isinstance(self._words, bytes) else self._words

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    @cached_property
    def unigrams(self) -> np.ndarray:
        """Natural-log probabilities by word id, float32."""
        return self.tables.slots["logp"][: self.tables.states["size"][0]].copy()

    def arcs(self) -> Arcs:
        states, slots = self.tables
        is_lone = states["size"] < 0
        counts = np.where(is_lone, 1, states["size"])
        every, is_held = np.empty(counts.sum(), SLOT), np.repeat(is_lone, counts)
        every[~is_held] = slots
        lone = states[is_lone]
        every["word"][is_held], every["next"][is_held] = ~lone["size"], lone["first"]
        every["logp"][is_held] = lone["filter"].view("<f4")
        used = every["word"] != FREE
        source = np.repeat(np.arange(self.num_states, dtype=np.int32), counts)
        explicit = (column[used] for column in (source, every["word"], every["logp"], every["next"]))
        return Arcs._make((*explicit, states["backoff"].copy(), states["weight"].copy()))

    def dense(self) -> tuple[np.ndarray, np.ndarray]:
        """`step` for every state and word: float32 log-probabilities and int32 next states."""
        shape = self.num_states, len(self.unigrams)
        logp, next_state = np.empty(shape, np.float32), np.empty(shape, np.int32)
        _fill_dense(self.tables, logp, next_state)
        return logp, next_state

    @cached_property
    def _word_table(self) -> KeyTable:
        return KeyTable(word_keys([self.words]))

    @cached_property
    def _context_lengths(self) -> np.ndarray:
        lengths = np.zeros(self.num_states, np.int8)
        _fill_lengths(self.tables, lengths)
        return lengths

    def find(self, words: Sequence[str]) -> np.ndarray:
        """The words' ids, UNK for those that the model lacks."""
        return np.maximum(self._word_table.find(word_keys([words])), UNK)

    def _walk(self, sentences: Sequence[Sequence[str]]) -> tuple[np.ndarray, ...]:
        """Each token's id, score and the state that lists it; and each sentence's first token."""
        if sentences and isinstance(sentences[0], str):
            keys, lengths = line_keys(cast("Sequence[str]", sentences))
        else:
            keys = word_keys(sentences, compose=True)
            lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        ends = np.cumsum(lengths)
        ids = np.insert(np.maximum(self._word_table.find(keys), UNK), ends, EOS)
        logp, listed_in = np.empty(len(ids)), np.empty(len(ids), np.int32)
        starts = ends - lengths + np.arange(len(ends))
        bounds = np.append(starts[:: 1 + len(starts) // _LANES], len(ids))
        lanes = np.zeros(len(bounds) - 1, _LANE)
        lanes["token"], lanes["end"], lanes["state"] = bounds[:-1], bounds[1:], self.start
        _score(self.tables, self.start, ids, lanes, logp, listed_in)
        return ids, logp, listed_in, starts

    def score(self, sentences: Iterable[Sequence[str]]) -> np.ndarray:
        """Each sentence's natural-log probability, </s> included. Unknown words count as <unk>.

        The sentences are all lists of words, or all lines of text. Either is put in NFC.
        """
        scores, remaining = [np.zeros(0)], iter([sentences] if isinstance(sentences, str) else sentences)
        while batch := list(islice(remaining, _SCORE_BATCH)):
            _, logp, _, starts = self._walk(batch)
            scores.append(np.add.reduceat(logp, starts))
        return np.concatenate(scores)

    def score_tokens(self, sentences: Sequence[Sequence[str]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Score each token, and return the fields of `plm.ngram.evaluate.WordScores`."""
        ids, logp, listed_in, starts = self._walk(sentences)
        return logp, (self._context_lengths[listed_in] + 1) * (ids != UNK), starts

    def save(self, path: str | Path) -> None:
        states, slots = self.tables
        with atomic_folder(path, marker=DESCRIPTION_FILE) as folder:
            (folder / _STATES_FILE).write_bytes(states.data)  # `tofile` can miss a full disk
            (folder / _SLOTS_FILE).write_bytes(slots.data)
            write_words(folder / WORDS_FILE, self.words)
            sizes = {"states": len(states), "slots": len(slots)}
            write_description(FORMAT, folder / DESCRIPTION_FILE, order=self.order, start=self.start, **sizes)

    @classmethod
    def open(cls, path: str | Path) -> "BackoffModel":
        """Check and map a model that `save` wrote."""
        folder = Path(path)
        fields = read_description(FORMAT, folder / DESCRIPTION_FILE)
        numbers = [fields.get(name) for name in ("order", "start", "states", "slots")]
        if not all(type(n) is int for n in numbers) or not 0 <= fields["start"] < fields["states"]:
            raise damaged(folder / DESCRIPTION_FILE)
        is_old = fields["version"] < 3
        states = map_array(folder / _STATES_FILE, OLD_STATE if is_old else STATE, (fields["states"],))
        slots = map_array(folder / _SLOTS_FILE, SLOT, (fields["slots"],))
        if fields["version"] > 1:
            verify_files(folder, (_STATES_FILE, _SLOTS_FILE, WORDS_FILE), fields["crc32"])
        elif not is_sound(states, slots, fields["order"]):
            raise damaged(folder)
        tables = Tables(renewed(states, STATE) if is_old else states, slots)
        return cls(tables, folder / WORDS_FILE, order=fields["order"], start=fields["start"])
