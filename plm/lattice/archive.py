"""plm's own lattice file, written and read one lattice at a time. docs/lattices.md gives the layout."""

import json
import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_write
from plm.files.formats import Format
from plm.files.lines import open_bytes
from plm.lattice.doubts import COLUMNS, Doubts
from plm.lattice.lattice import EPSILON, Label, Lattice
from plm.lattice.weights import Weights

FORMAT = Format("lattice file", 2)  # version 1 has no joints or doubts
MAGIC = b"plm lattices\n"
MAX_RECORD_BYTES = 1 << 30  # one lattice, uncompressed: about 25 million arcs

_ARRAYS = {"source": "<i4", "target": "<i4", "label": "<i4", "begin": "<f4", "end": "<f4", "total": "<f8"}
_COLUMN = "<f4"


@dataclass(frozen=True)
class LatticeFile:
    """The stored weights, and one pass over the file's (id, lattice) pairs."""

    weights: Weights | None
    lattices: Iterator[tuple[str, Lattice]]

    def __iter__(self) -> Iterator[tuple[str, Lattice]]:
        return self.lattices


def write_lattices(
    path: str | Path, lattices: Iterable[tuple[str, Lattice]], weights: Weights | None = None
) -> None:
    seen: set[str] = set()
    with atomic_write(path, binary=True) as file:
        file.write(MAGIC)
        _write_record(file, FORMAT.describe(weights=_weight_fields(weights)).encode())
        for key, lattice in lattices:
            _note_id(key, seen, path)
            record = _pack(key, lattice, weights)
            if len(record) > MAX_RECORD_BYTES:
                raise InputError(f"{path}: lattice {key} is too large to store; prune it")
            _write_record(file, record)
        file.write(bytes(4))


def read_lattices(path: str | Path, faults: list[str] | None = None) -> LatticeFile:
    records = _read_records(path)
    fields = FORMAT.parse(next(records, b"").decode(errors="replace"), path)
    return LatticeFile(_parse_weights(fields.get("weights"), path), _parse_lattices(records, path, faults))


def _write_record(file: IO[bytes], record: bytes) -> None:
    packed = zlib.compress(record, 1)
    file.write(len(packed).to_bytes(4, "little") + packed)


def _read_records(path: str | Path) -> Iterator[bytes]:
    with open_bytes(path) as file:

        def take(size: int) -> bytes:
            if size > MAX_RECORD_BYTES or len(data := file.read(size)) < size:
                raise InputError(f"{path}: the lattice file is cut short or damaged; write it again")
            return data

        if file.read(len(MAGIC)) != MAGIC:
            raise InputError(f"{path}: not a plm lattice file; `plm decode --lattices` writes one")
        while size := int.from_bytes(take(4), "little"):
            inflater = zlib.decompressobj()
            try:
                record = inflater.decompress(take(size), MAX_RECORD_BYTES)
            except zlib.error as error:
                raise InputError(f"{path}: a record is damaged ({error}); write the file again") from error
            if not inflater.eof:
                raise InputError(f"{path}: a record is damaged, or larger than {MAX_RECORD_BYTES:,} bytes")
            yield record
        if file.read(1):
            raise InputError(f"{path}: data follows the last lattice; lattice files cannot be concatenated")


def _weight_fields(weights: Weights | None) -> dict[str, float] | None:
    return {name: np.asarray(value).item() for name, value in asdict(weights).items()} if weights else None


def _parse_weights(fields: Any, path: str | Path) -> Weights | None:
    """Read the stored weights. Any that the file is too old to hold take their defaults."""
    if fields is None:
        return None
    try:
        if not any(map(math.isnan, fields.values())):
            return Weights(**fields)
    except (AttributeError, TypeError, OverflowError):
        pass
    raise InputError(f"{path}: the stored weights are damaged, or come from a newer plm")


def _parse_lattices(
    records: Iterator[bytes], path: str | Path, faults: list[str] | None
) -> Iterator[tuple[str, Lattice]]:
    seen: set[str] = set()
    for number, record in enumerate(records, 1):
        with collect_faults(faults):
            try:
                key, lattice = _unpack(record, path)
            except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
                raise InputError(f"{path}: lattice {number} is malformed; write the file again") from error
            if fault := _fault(lattice):
                raise InputError(f"{path}: lattice {key}: {fault}")
            _note_id(key, seen, path)
            yield key, lattice


def _note_id(key: str, seen: set[str], path: str | Path) -> None:
    if key in seen:
        raise InputError(f"{path}: utterance id {key!r} appears twice")
    seen.add(key)


def _pack(key: str, lattice: Lattice, usual: Weights | None) -> bytes:
    head = {"id": key, "partial": bool(lattice.partial), "arcs": lattice.num_arcs}
    head |= {"columns": list(lattice.scores), "labels": [label[:2] for label in lattice.labels]}
    if attached := [number for number, label in enumerate(lattice.labels) if label.attached]:
        head["attached"] = attached
    if lattice.weights not in (None, usual):
        head["weights"] = _weight_fields(lattice.weights)
    arrays = [np.ascontiguousarray(getattr(lattice, name), dtype) for name, dtype in _ARRAYS.items()]
    arrays += [np.ascontiguousarray(column, _COLUMN) for column in lattice.scores.values()]
    # All first bytes, then all second bytes, and so on: like bytes compress better side by side.
    planes = [array.view(np.uint8).reshape(-1, array.itemsize).T.tobytes() for array in arrays]
    if lattice.joints:
        head["joints"] = lattice.joints
    if lattice.doubts:
        head["doubts"] = [(len(one.values), one.first, float(one.frame_seconds)) for one in lattice.doubts]
        if lattice.doubts[0].is_greedy:
            head["greedy"] = True
        planes[:0] = [one.values.astype(_COLUMN).tobytes("F") for one in lattice.doubts]
    if lattice.alignment is not None:
        head["alignment"] = [len(ids) // 4 for ids in lattice.alignment]
        planes += lattice.alignment.tolist()
    return b"".join([json.dumps(head, ensure_ascii=False, separators=(",", ":")).encode(), b"\n", *planes])


def _unpack(record: bytes, path: str | Path) -> tuple[str, Lattice]:
    line, _, data = record.partition(b"\n")
    head = json.loads(line)
    doubts, used = [], 0
    for frames, first, seconds in head.get("doubts", ()):
        values = np.frombuffer(data, _COLUMN, max(frames, 0) * COLUMNS, used).reshape(COLUMNS, -1).T
        if not (((values >= 0) & (values <= 1)).all() and 0 < seconds < math.inf):
            raise ValueError("the doubts are out of range")
        doubts.append(Doubts(values, int(np.int32(first)), float(seconds), bool(head.get("greedy"))))
        used += values.nbytes
    data = data[used:]
    dtypes = [np.dtype(dtype) for dtype in (*_ARRAYS.values(), *[_COLUMN] * len(head["columns"]))]
    width, alignment = sum(dtype.itemsize for dtype in dtypes), None
    if "alignment" in head:
        cuts = width * head["arcs"] + 4 * np.cumsum([0, *head["alignment"]])
        if len(cuts) != head["arcs"] + 1 or cuts[-1] != len(data) or (np.diff(cuts) < 0).any():
            raise ValueError("the alignment does not fit the arcs")
        alignment = np.array([data[low:high] for low, high in pairwise(cuts.tolist())], object)
        data = data[: cuts[0]]
    planes = np.frombuffer(data, np.uint8).reshape(width, head["arcs"])
    arrays = []
    for dtype in dtypes:
        arrays.append(planes[: dtype.itemsize].T.flatten().view(dtype))
        planes = planes[dtype.itemsize :]
    attached = set(head.get("attached", ()))
    labels = [Label(word, tuple(phones), i in attached) for i, (word, phones) in enumerate(head["labels"])]
    texts = [head["id"], *head["columns"], *(text for word, phones, _ in labels for text in (word, *phones))]
    "".join(texts).encode()  # fails unless all are valid strings
    arcs: dict[str, Any] = dict(zip(_ARRAYS, arrays, strict=False))
    return head["id"], Lattice(
        labels=labels,
        scores=dict(zip(head["columns"], arrays[len(_ARRAYS) :], strict=True)),
        partial=bool(head["partial"]),
        alignment=alignment,
        weights=_parse_weights(head.get("weights"), path),
        joints=tuple(map(int, head.get("joints", ()))),
        doubts=tuple(doubts),
        **arcs,
    )


def _fault(lattice: Lattice) -> str | None:
    """Say which promise of `Lattice` is broken, if any. Compiled code relies on them and checks no index."""
    source, target, final = lattice.source, lattice.target, lattice.num_states - 1
    if not lattice.labels or lattice.labels[0] != EPSILON:
        return "its first label is not epsilon"
    if ((lattice.label < 0) | (lattice.label >= len(lattice.labels))).any():
        return "an arc has a label that is not listed"
    if ((source < 0) | (source >= target)).any():
        return "it has a cycle, or its states are out of order"
    if (source[1:] < source[:-1]).any():
        return "its arcs are not sorted by source"
    if len(np.unique(source)) != final or len(np.unique(target)) != final:
        return "a state lies on no path from start to end"
    if lattice.joints:
        passed = source[1:][source[1:] == np.maximum.accumulate(target)[:-1]].tolist()
        if list(lattice.joints) != sorted(set(passed).intersection(lattice.joints)):
            return "its segments do not meet at states that every path passes"
        if len(lattice.doubts) not in (0, len(lattice.joints) + 1):
            return "its doubts do not fit its segments"
    if not all((column < np.inf).all() for column in (lattice.total, *lattice.scores.values())):
        return "a score is NaN or infinitely high"
    return None
