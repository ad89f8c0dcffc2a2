"""A decoder's settings, and the file that `plm tune` writes."""

import math
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from plm.errors import InputError
from plm.files.formats import Format
from plm.lattice.weights import Weights
from plm.search.options import SearchOptions

FORMAT = Format("settings file", 1)

METHODS = ("fused", "targeted", "open", "wfst", "graph", "greedy")
K2_METHODS = ("wfst", "graph")

_WEIGHTS = Weights(lm_weight=1.4, word_bonus=-1.0, word_lm_share=0.45, new_word_cost=4.5, prior_share=0.45)

_WHOLE: Any = int | np.integer
_NUMBERS: Any = _WHOLE | float | np.floating
_LARGEST = 1e30  # short of infinity; the search holds some costs as float32
_PYCTCDECODE = {"alpha": "lm_weight", "beta": "word_bonus", "beam_width": "beam"}
_FLAGS = ("merge", "consensus")
_LIMITS = {
    "lm_weight": (0, 20),
    "word_bonus": (-50, 50),
    "word_lm_share": (0, 0.999_999),
    "new_word_cost": (-50, math.inf),
    "prior_share": (0, 0.95),
    "beam": (1, 100_000),
    "threshold": (0, math.inf),
    "lattice_beam": (0, math.inf),
    "blank_cost": (-10, 10),
    "split_cost": (0, math.inf),
    "join_cost": (0, math.inf),
    "blank_run": (1, math.inf),
    "graph_beam": (0.1, math.inf),
    "posterior_scale": (0.001, 1000),
    "top_confidence": (0.01, 1),
}


@dataclass(frozen=True)
class Settings:
    weights: Weights = field(default_factory=lambda: _WEIGHTS)
    search: SearchOptions = field(default_factory=SearchOptions)
    graph_beam: float = 30.0  # k2's search beam, in nats
    posterior_scale: float = 1.0  # multiplies path scores on the way to word posteriors
    top_confidence: float = 1.0  # multiplies those, since even a word with no rival can be wrong
    consensus: bool = False  # choose the words with the fewest expected errors, rather than the best path

    def __post_init__(self) -> None:
        for part in (self.weights, self.search, self):
            for name, value in vars(part).items():
                if name in _FLAGS and not isinstance(value, bool | np.bool_):
                    raise InputError(f"{name} must be True or False, not {value!r}")
                if name not in _LIMITS:
                    continue
                low, high = _LIMITS[name]
                if not isinstance(value, _WHOLE if name == "beam" else _NUMBERS):
                    raise InputError(f"{name} must be a {'whole ' * (name == 'beam')}number, not {value!r}")
                if not low <= value <= min(high, _LARGEST) and value != high:
                    raise InputError(f"{name} must be from {low} to {high}, not {value}")

    @classmethod
    def untuned(cls, lexicon_words: int) -> "Settings":
        """The defaults, relaxed for a small lexicon: its LM knows little, and most words are new to it."""
        trust = min(math.log(max(lexicon_words / 100, 1), 50), 1)  # none at 100 words, and all at 5,000
        return cls().with_values(
            lm_weight=round(_WEIGHTS.lm_weight * (0.4 + 0.6 * trust), 3),
            word_bonus=round(_WEIGHTS.word_bonus * trust, 3) + 0.0,
            new_word_cost=round(_WEIGHTS.new_word_cost * trust, 3),
            join_cost=round(SearchOptions.join_cost + 10 * (1 - trust), 3),
        )

    def with_values(self, **values: Any) -> "Settings":
        """A copy with other values, each named without its group: `with_values(beam=8, lm_weight=2)`."""
        names = [*_LIMITS, *_FLAGS]
        for name in values.keys() - {*names, *vars(self), *vars(self.weights)}:
            hint = f"the nearest is {_PYCTCDECODE[name]}" if name in _PYCTCDECODE else ""
            raise InputError(f"unknown setting {name!r}; {hint or 'the choices are ' + ', '.join(names)}")
        groups = {}
        for name in ("weights", "search"):
            group = getattr(self, name)
            groups[name] = replace(
                group, **{key: values.pop(key) for key in list(values) if key in vars(group)}
            )
        return replace(self, **groups, **values)

    def write(self, path: str | Path) -> None:
        plain = asdict(self, dict_factory=lambda pairs: {name: np.asarray(x).item() for name, x in pairs})
        FORMAT.write(path, **plain)

    @classmethod
    def read(cls, path: str | Path) -> "Settings":
        """What the file leaves out keeps its default."""
        values = FORMAT.read(path)
        del values["version"]
        try:
            return _updated(cls(), values)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def _updated(default: Any, values: Any) -> Any:
    names = [item.name for item in fields(default)]
    if not isinstance(values, dict):
        raise InputError(f"expected an object of {', '.join(names)}, found {values!r}")
    changes = {}
    for name, value in values.items():
        if name not in names:
            raise InputError(f"unknown setting {name!r}; the choices there are {', '.join(names)}")
        old = getattr(default, name)
        if is_dataclass(old):
            value = _updated(old, value)
        elif type(value) is not type(old) and (type(value), type(old)) != (int, float):
            raise InputError(f"{name} must be of type {type(old).__name__}, not {value!r}")
        changes[name] = value
    return replace(default, **changes)
