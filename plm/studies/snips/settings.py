"""The SNIPS recipe's settings."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from plm.errors import InputError
from plm.intent.options import IntentOptions
from plm.options import Changes, from_table
from plm.recipe.settings import EGS, settings_table
from plm.studies.snips.lattices import LatticeOptions
from plm.studies.snips.sources import PARTS
from plm.studies.snips.speech import SynthesisOptions
from plm.studies.snips.text import SnipsTextOptions

SIZES = {size: EGS / "snips" / f"{size}.toml" for size in ("full", "small")}


@dataclass(frozen=True)
class AuthorsOptions:
    """What to learn from for the authors' test lattices. With no `train`, that table is left out."""

    train: tuple[str, ...] = ()
    intent: IntentOptions = field(default_factory=IntentOptions)

    def __post_init__(self) -> None:
        choices = [f"{part}/{split}" for part in PARTS for split in ("train", "valid")]
        if unknown := [name for name in self.train if name not in choices]:
            raise InputError(f"{unknown[0]!r} is not to be learnt from; the choices are {', '.join(choices)}")


@dataclass(frozen=True)
class SnipsStudy:
    description: str = ""  # opens RESULTS.md
    corpus_dir: Path | None = None
    seeds: tuple[int, ...] = (0,)
    bert: str = "google-bert/bert-base-uncased"  # if empty, that system is left out
    few_labels: int = 0  # if set, the comparison is repeated with so many labelled utterances of each intent
    text: SnipsTextOptions = field(default_factory=SnipsTextOptions)
    speech: SynthesisOptions = field(default_factory=SynthesisOptions)
    decoding: LatticeOptions = field(default_factory=LatticeOptions)
    intent: IntentOptions = field(default_factory=IntentOptions)
    authors: AuthorsOptions = field(default_factory=AuthorsOptions)

    def __post_init__(self) -> None:
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise InputError("seeds must be one or more different numbers")
        if self.few_labels < 0:
            raise InputError("few_labels must be 0 or more")
        for options in (self.intent, self.authors.intent):
            if options.seed or not options.lm or options.lm.seed:
                raise InputError("the networks' seeds are set by `seeds`, not under `intent`")
        for seed in self.seeds:
            with_seed(self.intent, seed)


def with_seed(options: IntentOptions, seed: int) -> IntentOptions:
    return replace(options, seed=seed, lm=options.lm and replace(options.lm, seed=seed))


def read_study(path: Path, changes: Changes = ()) -> SnipsStudy:
    with settings_table(path, changes) as table:
        return from_table(SnipsStudy, table)
