"""Kaldi's binary archives of lattices: each is a key, a space and one of OpenFst's vector FSTs."""

import io
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from struct import Struct
from typing import Any

from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_write
from plm.files.lines import open_bytes
from plm.lattice.formats.arcs import MAX_NUMBER, NamedLattice, WordIds, check_size
from plm.lattice.formats.kaldi import FINAL, Reading, Row, from_rows, to_states
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights

MAGIC = b"\xd6\xfd\xb2\x7e"

_MAX_FIELD_BYTES = 1 << 26  # the transition ids of one arc: 46 hours
_MAX_KEY_BYTES = 4096
_VECTOR = MAGIC + b"\x06\0\0\0vector"
_COST_TYPES = {b"compactlattice44": "f", b"compactlattice84": "d", b"lattice4": "f", b"lattice8": "d"}
_HEADER = Struct("<iiQqqq")  # version, flags, properties, start, states, arcs
_INT, _COUNT = Struct("<i"), Struct("<q")


class _Stream:
    def __init__(self, path: str | Path, file: Any) -> None:
        self.path, self._read, self._offset = path, io.BufferedReader(file).read, 0

    @property
    def place(self) -> str:
        return f"{self.path}: byte {self._offset}"

    def take(self, size: int) -> bytes:
        if not 0 <= size <= _MAX_FIELD_BYTES or len(data := self._read(size)) < size:
            raise InputError(f"{self.place}: the Kaldi archive is cut short or damaged")
        self._offset += size
        return data

    def key(self) -> str | None:
        """The next key, or None at the end of the file."""
        key = b""
        while (byte := self._read(1)) and len(key) < _MAX_KEY_BYTES:
            self._offset += 1
            if byte == b" " and key:
                try:
                    return key.decode()
                except UnicodeDecodeError:
                    break
            key += byte.strip()
        if key:
            raise InputError(f"{self.place}: expected an utterance id; the archive is cut short or damaged")
        return None


def read(path: str | Path, reading: Reading) -> Iterator[NamedLattice]:
    with open_bytes(path) as file:
        stream = _Stream(path, file)
        while (key := stream.key()) is not None:
            place = stream.place
            if stream.take(len(_VECTOR)) != _VECTOR:
                raise InputError(f"{place}: expected a binary Kaldi lattice")
            kind = stream.take(*_INT.unpack(stream.take(4)))
            _, flags, _, start, states, _ = _HEADER.unpack(stream.take(_HEADER.size))
            if kind not in _COST_TYPES or flags & 3:
                raise InputError(f"{place}: this FST is not a Kaldi lattice; its arcs are {kind[:30]!r}")
            if not -1 <= start < states <= MAX_NUMBER:
                raise InputError(f"{place}: the header is damaged: it starts at state {start} of {states}")
            check_size(states, place)
            compact = kind.startswith(b"compact")
            rows = _read_rows(stream, states, _COST_TYPES[kind], compact)
            with collect_faults(reading.faults):
                rows = rows if start >= 0 else []
                yield NamedLattice(key, from_rows(rows, max(start, 0), place, reading, compact=compact))


def _read_rows(stream: _Stream, states: int, cost: str, compact: bool) -> list[Row]:
    # A compact weight ends in its number of transition ids. A plain one is followed by the arc's target.
    final, arc = Struct(f"<2{cost}i" if compact else f"<2{cost}"), Struct(f"<2i2{cost}i")
    take = stream.take
    rows: list[Row] = []
    for state in range(states):
        graph, acoustic, *frames = final.unpack(take(final.size))
        ids = take(4 * frames[0]) if compact else b""
        if graph != math.inf:
            rows.append((state, FINAL, 0, graph, acoustic, ids))
        (count,) = _COUNT.unpack(take(8))
        if not 0 <= count <= MAX_NUMBER:
            raise InputError(f"{stream.place}: the archive is damaged: a state has {count} arcs")
        check_size(len(rows) + count, stream.path)
        for _ in range(count):
            transition, word, graph, acoustic, target = arc.unpack(data := take(arc.size))
            if compact:
                data = take(4 * target + 4 if target >= 0 else -1)
                ids, target = data[:-4], int.from_bytes(data[-4:], "little")
            else:
                ids = data[:4] if transition else b""
            if not 0 <= target < states:
                raise InputError(f"{stream.place}: an arc leads to state {target} of {states}")
            rows.append((state, target, word, graph, acoustic, ids))
    return rows


def write(path: str | Path, pairs: Iterable[tuple[str, Lattice]], words: WordIds, weights: Weights) -> None:
    final, arc = Struct("<2fi"), Struct("<2i2fi")
    with atomic_write(path, binary=True) as file:
        for key, lattice in pairs:
            states = to_states(key, lattice, words, weights)
            parts = [key.encode(), b" ", _VECTOR, _INT.pack(16), b"compactlattice44"]
            parts.append(_HEADER.pack(2, 0, 3, 0 if states else -1, len(states), 0))
            for rows in states:
                graph, acoustic, ids = rows.pop()[3:] if rows[-1][1] == FINAL else (math.inf, math.inf, b"")
                parts += final.pack(graph, acoustic, len(ids) // 4), ids, _COUNT.pack(len(rows))
                for _, target, word, graph, acoustic, ids in rows:
                    parts += arc.pack(word, word, graph, acoustic, len(ids) // 4), ids, _INT.pack(target)
            file.write(b"".join(parts))
