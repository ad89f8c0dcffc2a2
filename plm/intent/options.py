"""The options of `plm intent train`."""

from dataclasses import dataclass, field

from plm.errors import InputError
from plm.lm.lattice.options import LatticeLmOptions, check_network

DESCRIPTION = "intent.json"  # in a model's folder


@dataclass(frozen=True)
class IntentOptions:
    units: int = 128  # in each direction
    layers: int = 2
    epochs: int | None = None  # by default more for few examples
    seed: int = 0  # the LM has its own
    lm: LatticeLmOptions | None = field(default_factory=LatticeLmOptions)  # None: no pre-training
    # Two additions to the published method:
    mishearing: bool = True  # train on simulated recognition errors
    counts: bool = True  # average with a linear classifier of expected n-gram counts

    def __post_init__(self) -> None:
        check_network("the classifier", self.units, self.layers, self.seed, self.epochs)
        if self.epochs == 0:
            raise InputError("the classifier needs at least 1 epoch")
