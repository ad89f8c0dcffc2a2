"""k2's lattices, as text or as `torch.save` wrote `Fsa.as_dict()`. k2 itself is not needed."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_write
from plm.files.lines import read_lines
from plm.lattice.ends import with_sentence_end
from plm.lattice.formats import torch_file
from plm.lattice.formats.arcs import (
    MAX_NUMBER,
    NamedLattice,
    WordIds,
    assemble,
    check_size,
    file_key,
    score_parts,
)
from plm.lattice.formats.frames import join_chains, with_times
from plm.lattice.lattice import ACOUSTIC, OTHER, WORD_LM, Lattice
from plm.lattice.weights import Weights

# k2.to_str prints every whole-number attribute, plain ones first: icefall's lattices have `tokens` too.
_TEXT_ARC = re.compile(r"(\d+)\s+(\d+)\s+(-?\d+)\s+((?:-?\d+\s++(?=\S))*+)((?:\[[-\d\s]*+\]\s*+)*+)(\S+)")


class _Fsa(NamedTuple):
    arcs: np.ndarray  # rows of source, target and label
    score: np.ndarray
    lm: np.ndarray | None
    counts: np.ndarray  # of each arc's entries in `aux`
    aux: np.ndarray


def _lattice(fsa: _Fsa, place: str, words: WordIds, frame_seconds: float) -> Lattice:
    check_size(len(fsa.arcs), place)
    source, target, token = fsa.arcs.astype(np.int64).T
    finals = np.unique(target[token == -1])
    if len(finals) != min(len(token), 1) or fsa.arcs[:, :2].min(initial=0) < 0:
        raise InputError(
            f"{place}: a k2 lattice needs one final state, entered by label -1, and none below 0"
        )
    states, ends = np.unique(np.concatenate(([0], source, target)), return_inverse=True)
    source, target = ends[1:].reshape(2, -1)
    final = int(np.searchsorted(states, finals[0])) if len(finals) else 1
    owner, ids = np.repeat(np.arange(len(token)), fsa.counts)[fsa.aux > 0], fsa.aux[fsa.aux > 0]
    framed = not np.array_equal(ids, token[token > 0]) or not np.array_equal(owner, np.flatnonzero(token > 0))

    # An arc becomes a chain: one piece for each of its words, and the sentence end if it has that.
    spoken = np.bincount(owner, minlength=len(token))
    pieces = np.maximum(spoken + (token == -1), 1)
    arc = np.repeat(np.arange(len(token)), pieces)
    step = np.arange(len(arc)) - (np.cumsum(pieces) - pieces)[arc]
    word = np.zeros(len(arc), np.int64)
    word[step < spoken[arc]] = ids
    inner = len(states) + np.arange(len(arc))
    labels, label = words.labels(word, place)
    arcs = (
        np.where(step, inner - 1, source[arc]),
        np.where(step == pieces[arc] - 1, target[arc], inner),
        label,
    )
    with np.errstate(invalid="ignore", over="ignore"):
        parts = {OTHER: fsa.score}
        if fsa.lm is not None:
            parts = {ACOUSTIC: np.where(fsa.lm == -np.inf, 0, fsa.score - fsa.lm), WORD_LM: fsa.lm}
    scores = {name: np.where(step, 0, column[arc]) for name, column in parts.items()}
    scores["frames"] = (step == 0) & (token[arc] >= 0) & framed
    lattice = assemble(place, labels, arcs, scores, start=0, final=final)
    columns = dict(lattice.scores)
    lattice = with_times(replace(lattice, scores=columns), columns.pop("frames"), frame_seconds)
    return join_chains(lattice) if framed else lattice


def read(
    path: str | Path, words: WordIds, frame_seconds: float, faults: list[str] | None = None
) -> Iterator[NamedLattice]:
    stored, name = torch_file.load(path), file_key(path)
    if isinstance(stored, list | tuple):
        stored = {f"{name}-{number}": each for number, each in enumerate(stored, 1)}
    elif not isinstance(stored, dict) or not isinstance(stored.get("arcs", {}), dict):
        stored = {name: stored}
    for key, fields in stored.items():
        named: list[tuple[str, _Fsa]] = []
        with collect_faults(faults):
            try:
                fsas = _split(fields)
                named = list(zip(_ids(fields, str(key), len(fsas)), fsas, strict=True))
            except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
                raise InputError(
                    f"{path}: {key!r:.60} is not what k2's Fsa.as_dict() gives: {error}"
                ) from error
        for each, fsa in named:
            with collect_faults(faults):
                yield NamedLattice(each, _lattice(fsa, f"{path}: lattice {each!r}", words, frame_seconds))


def _ids(fields: dict[str, Any], key: str, count: int) -> list[str]:
    ids = fields.get("ids", [key] if count == 1 else [f"{key}-{number + 1}" for number in range(count)])
    if not (
        isinstance(ids, list | tuple) and len(ids) == count and all(isinstance(each, str) for each in ids)
    ):
        raise ValueError(f'"ids" must list one string for each of its {count} lattices')
    return list(ids)


def _array(tensor: Any, dtype: type, dimensions: tuple[int, ...] = (1,)) -> np.ndarray:
    if tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes():
        raise ValueError("a tensor is larger than its data")
    if tensor.ndim not in dimensions:
        raise ValueError("a tensor has the wrong shape")
    return tensor.detach().numpy().astype(dtype, casting="same_kind")


def _check_splits(splits: np.ndarray, size: int) -> None:
    if splits[0] != 0 or splits[-1] != size or (splits < 0).any() or (np.diff(splits) < 0).any():
        raise ValueError("its row splits do not fit its values")


def _split(fields: Any) -> list[_Fsa]:
    arcs = _array(dict.__getitem__(fields, "arcs"), np.int32, (1, 2))
    cuts = np.array([0, len(arcs)])
    if arcs.ndim == 1:  # an FsaVec: its size, a zero, each FSA's first state and first arc, then the arcs
        size = int(arcs[0])
        cuts, arcs = arcs[size + 3 : 2 * size + 4], arcs[2 * size + 4 :].reshape(-1, 4)
    _check_splits(cuts, len(arcs))
    aux, splits = fields.get("aux_labels"), np.arange(len(arcs) + 1)
    if isinstance(aux, torch_file.Ragged):
        splits, _, aux = aux.state
        splits = _array(splits, np.int64)
    aux = arcs[:, 2] if aux is None else _array(aux, np.int32)
    _check_splits(splits, len(aux))
    lm = _array(fields["lm_scores"], np.float64) if "lm_scores" in fields else None
    if arcs.shape[1] != 4 or len(splits) != len(arcs) + 1 or (lm is not None and len(lm) != len(arcs)):
        raise ValueError("its attributes do not fit its arcs")
    score, counts = arcs[:, 3].copy().view(np.float32), np.diff(splits)
    return [
        _Fsa(
            arcs[low:high, :3],
            score[low:high],
            None if lm is None else lm[low:high],
            counts[low:high],
            aux[splits[low] : splits[high]],
        )
        for low, high in pairwise(cuts)
    ]


def read_k2_text(path: str | Path, words: WordIds, frame_seconds: float) -> Iterator[NamedLattice]:
    arcs, scores, counts, aux = [], [], [], []
    closed, number = False, 1
    for number, line in read_lines(path):
        if not (line := line.strip()):
            continue
        if not closed and (closed := line.isdecimal()):
            continue
        try:
            if closed or not (match := _TEXT_ARC.fullmatch(line)):
                raise ValueError
            arcs.append([int(field) for field in match.group(1, 2, 3)])
            plain, ragged = match[4].split()[:1] or [match[3]], match[5][1:].partition("]")[0].split()
            ids = list(map(int, ragged if match[5] else plain))
            scores.append(float(match[6]))
            if max(map(abs, arcs[-1] + ids)) > MAX_NUMBER:
                raise ValueError
        except ValueError as error:
            raise InputError(
                f"{path}:{number}: expected k2's arcs and then one final state, found {line[:60]!r}"
            ) from error
        check_size(len(arcs), path)
        counts.append(len(ids))
        aux += ids
    if arcs and not closed:
        raise InputError(f"{path}:{number}: the k2 lattice is cut short: its final state is missing")
    table = np.array(arcs, np.int64).reshape(-1, 3)
    fsa = _Fsa(table, np.array(scores), None, np.array(counts, np.int64), np.array(aux, np.int64))
    yield NamedLattice(file_key(path), _lattice(fsa, f"{path}:1", words, frame_seconds))


def _arcs(lattice: Lattice, words: WordIds) -> np.ndarray:
    final = lattice.target == lattice.num_states - 1
    return np.column_stack((lattice.source, lattice.target, np.where(final, -1, words.ids(lattice))))


def write(path: str | Path, pairs: Iterable[tuple[str, Lattice]], words: WordIds, weights: Weights) -> None:
    import torch

    stored = {}
    for key, lattice in pairs:
        lattice = with_sentence_end(lattice)
        acoustic, lm, other = score_parts(lattice, weights)
        arcs, score = _arcs(lattice, words), (acoustic + lm + other).astype(np.float32)
        arrays = {"arcs": np.column_stack((arcs, score.view(np.int32))), "aux_labels": arcs[:, 2].copy()}
        arrays["lm_scores"] = (lm + other).astype(np.float32)
        stored[key] = {name: torch.from_numpy(array) for name, array in arrays.items()}
    with atomic_write(path, binary=True) as file:
        torch.save(stored, file)


def write_text(path: str | Path, pairs: Iterable[tuple[str, Lattice]], words: WordIds) -> None:
    lattices = [with_sentence_end(lattice) for _, lattice in islice(pairs, 2)]
    if len(lattices) != 1:
        raise InputError(f"{path}: k2's text form holds exactly one lattice; write the format k2 instead")
    (lattice,) = lattices
    with atomic_write(path) as file:
        for arc, score in zip(_arcs(lattice, words).tolist(), lattice.total.tolist(), strict=True):
            print(*arc, f"{score:.9g}", file=file)
        if lattice.num_arcs:
            print(lattice.num_states - 1, file=file)
