"""The size of the lattice LM, and the length of its two stages."""

from dataclasses import dataclass

from plm.errors import InputError

MAX_UNITS, MAX_LAYERS, MAX_EPOCHS = 4096, 8, 10_000


def check_network(name: str, units: int, layers: int, seed: int, *epochs: int | None) -> None:
    if units % 8 or not 0 < units <= MAX_UNITS:
        raise InputError(f"{name}'s units must be a multiple of 8 up to {MAX_UNITS}, not {units}")
    if not 0 < layers <= MAX_LAYERS:
        raise InputError(f"{name}'s layers must be from 1 to {MAX_LAYERS}, not {layers}")
    if not 0 <= seed < 2**32:
        raise InputError(f"the seed must be from 0 to {2**32 - 1}, not {seed}")
    for count in epochs:
        if count is not None and not 0 <= count <= MAX_EPOCHS:
            raise InputError(f"{name}'s epochs must be from 0 to {MAX_EPOCHS:,}, not {count}")


@dataclass(frozen=True)
class LatticeLmOptions:
    units: int = 256
    layers: int = 2
    text_epochs: int | None = None  # stage 1; by default more for a small text
    lattice_epochs: int | None = None  # stage 2; by default 2
    seed: int = 0

    def __post_init__(self) -> None:
        check_network("the LM", self.units, self.layers, self.seed, self.text_epochs, self.lattice_epochs)
