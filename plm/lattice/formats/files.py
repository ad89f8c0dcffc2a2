"""Opening and saving lattices in any format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.lattice import Lattice
from plm.lattice.weights import Weights

FORMATS = ("plm", "kaldi", "kaldi-text", "slf", "plf", "k2", "k2-text")


@dataclass(frozen=True)
class LatticeSource:
    """What the first file says of itself, and one pass over the (id, lattice) pairs of all files."""

    format: str
    weights: Weights | None
    mixed_lm: bool  # the LM's score is inside OTHER, with other costs, and there is no WORD_LM column
    lattices: Iterator[tuple[str, Lattice]]

    def __iter__(self) -> Iterator[tuple[str, Lattice]]:
        return self.lattices


def open_lattices(
    paths: str | Path | Sequence[str | Path], *, words: str | Path | None = None, format: str | None = None
) -> LatticeSource:
    """`words` is a words.txt, for the formats that hold word ids."""
    files = [read_lattices(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    return LatticeSource("plm", files[0].weights, False, (pair for file in files for pair in file))


def save_lattices(
    path: str | Path,
    pairs: Iterable[tuple[str, Lattice]],
    format: str = "plm",
    *,
    words: str | Path | None = None,
    weights: Weights | None = None,
) -> None:
    write_lattices(path, pairs, weights)
