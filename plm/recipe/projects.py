"""What `plm next` and `plm doubts` take from a project of `plm train`: its files as they are today."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from plm.corpora.corpus import Corpus, ReadOptions
from plm.corpora.prepare import find_sources
from plm.correcting.ranking import Suggestion, rank_drafts
from plm.correcting.sources import read_with_places
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.recipe.experiment import Experiment
from plm.recipe.settings import SETTINGS, TRANSCRIPTS, find_settings, read_recipe
from plm.recipe.train import model_experiment


def split_sources(
    sources: Sequence[Path], exp_dir: Path | None = None, *, allow_code: bool = False
) -> tuple[Experiment | None, list[Path]]:
    """Return the project among the sources, if there is one, and the others."""
    projects = [path for path in sources if path.suffix == ".toml" or (path / SETTINGS).is_file()]
    if len(projects) > 1:
        raise InputError(f"{projects[1]}: is a second project; name one at a time")
    if not projects:
        if exp_dir:
            raise InputError(f"--exp-dir {exp_dir}: needs its project; name the settings file too")
        return None, list(sources)
    settings = find_settings(str(projects[0]))
    exp = model_experiment(settings, read_recipe(settings), exp_dir, 1, allow_code=allow_code)
    return exp, [path for path in sources if path not in projects]


def rank_in_project(
    exp: Experiment, more: Sequence[Path] = (), tiers: Sequence[str] = ()
) -> list[Suggestion]:
    """Rank the drafts in the project's folders of recordings, and those in `more`."""
    folders = exp.corpus_dir, *exp.recipe.more_speech, *exp.recipe.untranscribed
    is_prepared = exp.text(TRANSCRIPTS).exists()
    return rank_drafts(
        [*filter(Path.is_dir, folders), *more],
        known=(line for _, line in read_lines(exp.text(TRANSCRIPTS))) if is_prepared else (),
        tiers=tiers or exp.recipe.corpus.tiers,
        normaliser=(exp.normaliser if is_prepared else exp.recipe.language).for_source(TRANSCRIPTS),
    )


def checked_speech(exp: Experiment) -> Iterator[Corpus]:
    """A test set that the user gave is left out, since mending it by the model's ear flatters the model."""
    options = exp.recipe.corpus
    sources, reading = find_sources(exp.corpus_dir, options)
    readings = [(path, reading) for name, path in sources.items() if name != "test"]
    for path, own in (
        *readings,
        *((path, ReadOptions(tiers=options.tiers)) for path in exp.recipe.more_speech),
    ):
        corpus = read_with_places(path, own)
        for key in list(filter(options.excludes, corpus.supervisions)):
            corpus.drop(key, "the settings exclude it")
        yield corpus
