"""A decoder's settings, and the file that `plm tune` writes."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from plm.errors import InputError
from plm.files.formats import Format
from plm.lattice.weights import Weights
from plm.options import check_table, from_table, unknown_key
from plm.search.options import FOLLOWERS, SearchOptions

FORMAT = Format("settings file", 2)  # version 1 lacks the three weights of confidences

METHODS = ("fused", "targeted", "open", "wfst", "graph", "greedy")
K2_METHODS = ("wfst", "graph")

_WEIGHTS = Weights(lm_weight=1.4, word_bonus=-1.0, word_lm_share=0.45, new_word_cost=4.5, prior_share=0.45)

_WHOLE: Any = int | np.integer
_NUMBERS: Any = _WHOLE | float | np.floating
_LARGEST = 1e30  # short of infinity; the search holds some costs as float32
_PYCTCDECODE = {"alpha": "lm_weight", "beta": "word_bonus", "beam_width": "beam"}
_POSTERIOR_ALONE = {"posterior_weight": 1.0, "frame_weight": 0.0, "confidence_shift": 0.0}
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
    "posterior_weight": (0, 100),
    "frame_weight": (0, 100),
    "confidence_shift": (-100, 100),
}
_NAMES = (*_LIMITS, *_FLAGS)
_GROUPS = {"weights": tuple(vars(_WEIGHTS)), "search": tuple(vars(SearchOptions()))}


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; the choices are {', '.join(METHODS)}")


@dataclass(frozen=True)
class Settings:
    """Every value that a decoder uses. To give a decoder only some of them, give it a dict."""

    weights: Weights = field(default_factory=lambda: _WEIGHTS)
    search: SearchOptions = field(default_factory=SearchOptions)
    graph_beam: float = 30.0  # k2's search beam, in nats
    posterior_scale: float = 1.0  # multiplies path scores on the way to word posteriors
    top_confidence: float = 1.0  # multiplies those, since even a word with no rival can be wrong
    consensus: bool = False  # choose the words with the fewest expected errors, rather than the best path
    # A confidence's log-odds are these times the posterior's log-odds, the frames' evidence, and 1.
    posterior_weight: float = 0.53
    frame_weight: float = 1.0
    confidence_shift: float = 0.0
    # The weights that follow each utterance, with the values that stand for them. Another value is obeyed.
    _following: tuple[tuple[str, float], ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for part in (self.weights, self.search, self):
            for name, value in vars(part).items():
                if name in _FLAGS and not isinstance(value, bool | np.bool_):
                    raise InputError(f"{name} must be True or False, not {value!r}")
                if name not in _LIMITS:
                    continue
                low, high = _LIMITS[name]
                kind, expected = (_WHOLE, "a whole number") if name == "beam" else (_NUMBERS, "a number")
                if not isinstance(value, kind):
                    raise InputError(f"{name} must be {expected}, not {value!r}")
                if not low <= value <= min(high, _LARGEST) and value != high:
                    raise InputError(f"{name} must be from {low} to {high}, not {value}")

    @classmethod
    def untuned(cls, lexicon_words: int) -> "Settings":
        """Relax the defaults for a small lexicon: its LM knows little, and most words are new to it."""
        trust = min(math.log(max(lexicon_words / 100, 1), 50), 1)  # none at 100 words, and all at 5,000
        return cls().with_values(
            lm_weight=round(_WEIGHTS.lm_weight * (0.4 + 0.6 * trust), 3),
            word_bonus=round(_WEIGHTS.word_bonus * trust, 3) + 0.0,
            new_word_cost=round(_WEIGHTS.new_word_cost * trust, 3),
            join_cost=round(SearchOptions.join_cost + 10 * (1 - trust), 3),
        )

    @property
    def following(self) -> tuple[str, ...]:
        """These weights have been given no value, so the search sets them for each utterance."""
        return tuple(name for name, value in self._following if getattr(self.weights, name) == value)

    def with_following(self, names: Collection[str]) -> "Settings":
        return replace(self, _following=tuple((name, getattr(self.weights, name)) for name in names))

    def with_values(self, **values: float) -> "Settings":
        """Return a copy with other values, which need no group: `with_values(beam=8, lm_weight=2)`."""
        given = _flat(values)
        changed = from_table(Settings, _grouped(given), default=self)
        return changed.with_following([name for name in self.following if name not in given])

    def values(self) -> dict[str, float]:
        """Return every value by name, but for the weights that follow each utterance."""
        found = vars(self.weights) | vars(self.search) | vars(self)
        return _flat({name: x for name, x in found.items() if name in _NAMES and name not in self.following})

    def write(self, path: str | Path) -> None:
        write_values(path, self.values())

    @classmethod
    def read(cls, path: str | Path) -> "Settings":
        """What the file leaves out follows the speech, or takes the default for a large lexicon."""
        return cls().with_following(FOLLOWERS).with_values(**read_values(path))


SettingsSource = Settings | Mapping[str, Any] | str | Path


def read_values(source: SettingsSource | None) -> dict[str, float]:
    """Return the values that `source` gives, by name. The decoder's lexicon decides the others."""
    if isinstance(source, Settings):
        return source.values()
    if not isinstance(source, str | Path):
        return given_values({} if source is None else source)
    table = FORMAT.read(source)
    del table["version"]
    try:
        return given_values(table)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error


def write_values(path: str | Path, values: Mapping[str, float]) -> None:
    FORMAT.write(path, **_grouped(values))


def given_values(table: Any, place: str = "") -> dict[str, float]:
    """Check a table of settings, each named in its group or alone, and return them without groups."""
    values = _flat(table, place)
    from_table(Settings, _grouped(values), place)
    return values


def _flat(table: Any, place: str = "", known: Collection[str] = (*_NAMES, *_GROUPS)) -> dict[str, Any]:
    check_table(table, place)
    values: dict[str, Any] = {}
    for name, value in table.items():
        if name in _PYCTCDECODE:
            raise InputError(f"{name} is a setting of pyctcdecode; the nearest is {_PYCTCDECODE[name]}")
        if name not in known:
            raise unknown_key(name, known, place)
        if name in _GROUPS:
            values |= _flat(value, f"{place}.{name}".lstrip("."), _GROUPS[name])
        else:
            values[name] = value.item() if isinstance(value, np.generic) else value
    return values


def _grouped(values: Mapping[str, Any]) -> dict[str, Any]:
    table = dict(values)
    if table.keys() & {"posterior_scale", "top_confidence"} and not table.keys() & _POSTERIOR_ALONE.keys():
        table |= _POSTERIOR_ALONE  # those two are a whole calibration when they are given alone
    groups = {
        group: {name: table.pop(name) for name in names if name in table} for group, names in _GROUPS.items()
    }
    return groups | table
