"""Kaldi's text archives of lattices, compact or not."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.lattice.formats.arcs import MAX_NUMBER, NamedLattice, WordIds, check_size
from plm.lattice.formats.kaldi import FINAL, Reading, Row, from_rows, to_states
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights


def read(path: str | Path, reading: Reading) -> Iterator[NamedLattice]:
    lines = read_lines(path)
    for first, key in lines:
        if not key.strip():
            continue
        with collect_faults(reading.faults):
            yield _entry(key, first, lines, path, reading)


def _entry(
    key: str, first: int, lines: Iterator[tuple[int, str]], path: str | Path, reading: Reading
) -> NamedLattice:
    rows: list[Row] = []
    compact, closed, number = True, False, first
    for number, line in lines:
        if closed := not (fields := line.split()):
            break
        compact = compact and (len(fields) < 4 or (len(fields) == 4 and "," in fields[3]))
        try:
            rows.append(_row(fields))
            check_size(len(rows), path)
        except (ValueError, struct.error) as error:
            if reading.faults is not None:
                next((None for _, rest in lines if not rest.strip()), None)  # pass the rest of this lattice
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"{path}:{number}: expected a Kaldi lattice's arc or final state, found {line[:60]!r}"
            ) from error
    targets = {row[1] for row in rows}
    whole = closed or (rows and targets <= {FINAL, *(row[0] for row in rows)})
    if not whole or (rows and FINAL not in targets):
        raise InputError(f"{path}:{number}: the Kaldi lattice is cut short, or has no final state")
    start = rows[0][0] if rows else 0
    return NamedLattice(key, from_rows(rows, start, f"{path}:{first}", reading, compact=compact))


def _row(fields: list[str]) -> Row:
    weight = fields.pop() if "," in fields[-1] else "0,0"
    graph, acoustic, *rest = weight.split(",")
    numbers = list(map(int, fields))
    if len(rest) > 1 or not 0 <= min(numbers) <= max(numbers) <= MAX_NUMBER:
        raise ValueError
    ids = rest[0].split("_") if rest and rest[0] else []
    if len(numbers) == 1:
        numbers += FINAL, 0
    elif len(numbers) == 4 and numbers.pop(2):
        ids = [fields[2]]
    source, target, word = numbers
    return source, target, word, float(graph), float(acoustic), struct.pack(f"<{len(ids)}i", *map(int, ids))


def write(path: str | Path, pairs: Iterable[tuple[str, Lattice]], words: WordIds, weights: Weights) -> None:
    with atomic_write(path) as file:
        for key, lattice in pairs:
            file.write(f"{key} \n")
            for rows in to_states(key, lattice, words, weights):
                for source, target, word, graph, acoustic, ids in rows:
                    arc = "" if target == FINAL else f"{target}\t{word}\t"
                    costs = f"{graph:.9g},{acoustic:.9g}".replace("inf", "Infinity")
                    frames = "_".join(map(str, struct.unpack(f"<{len(ids) // 4}i", ids)))
                    file.write(f"{source}\t{arc}{costs},{frames}\n")
            file.write("\n")
