"""A recipe's corpus, from settings alone, as Lhotse manifests for train, dev and test."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

from plm.audio.files import is_audio
from plm.corpora import common_voice, kaldi, manifests
from plm.corpora.corpus import Corpus, ReadOptions, Record, describe
from plm.corpora.leaks import in_same_files, leaked_by_corrections
from plm.corpora.listing import is_alignment
from plm.corpora.measurements import Measurements, Spoken
from plm.corpora.speech import Cutting, read_corpus
from plm.corpora.splits import SplitOptions, draw_splits
from plm.errors import InputError
from plm.text.conventions import Fitter, fit_to_transcripts
from plm.text.normalise import Normaliser
from plm.text.numbers import spell_numbers

if TYPE_CHECKING:
    from lhotse import RecordingSet, SupervisionSet

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")
TO_LEARN = "to_learn"  # in a held-out supervision's `custom`: the final model may learn from it
_SAME_SPEECH = "dev or test has some of the same speech"


@dataclass(frozen=True)
class CorpusOptions(SplitOptions):
    """Places are glob patterns, at any depth in the corpus folder. An audio file stands for its folder.

    They are passed over if the corpus folder has a Kaldi or Lhotse folder named `train`.
    """

    train: str = "."
    dev: str = ""  # held out of train if not given
    test: str = ""  # likewise
    transcripts: str = ""  # a list of `NAME:sentence` lines, or a folder of text files
    suffix: str = ".txt"  # or else a text file beside each recording
    speaker: str = ""  # a regular expression that finds the speaker in a recording's name
    tiers: tuple[str, ...] = ()  # names or glob patterns of the ELAN or Praat tiers that are transcripts
    exclude: tuple[str, ...] = ()  # glob patterns of utterance ids

    def excludes(self, key: str) -> bool:
        return any(fnmatchcase(key, pattern) for pattern in self.exclude)


def prepare_corpus(
    corpus_dir: str | Path, options: CorpusOptions, normaliser: Normaliser
) -> dict[str, tuple["RecordingSet", "SupervisionSet"]]:
    """Each split's manifests. A supervision's `text` is normalised; `custom["raw_text"]` is as written."""
    from lhotse import RecordingSet, SupervisionSet

    return {
        name: (RecordingSet.from_dicts(recordings), SupervisionSet.from_dicts(supervisions))
        for name, (recordings, supervisions) in split_corpus(Path(corpus_dir), options, normaliser).items()
    }


def split_corpus(
    corpus_dir: Path,
    options: CorpusOptions,
    normaliser: Normaliser,
    more: Sequence[Path] = (),
    fit: Fitter = fit_to_transcripts,
    on_read: Callable[[Corpus], None] = lambda _: None,
    recall: Callable[[Corpus], Mapping[str, str]] = lambda _: {},
    cut: Cutting = lambda _: None,
    untranscribed: Sequence[Path] = (),
    measured: Measurements | None = None,
) -> dict[str, tuple[list[Record], list[Record]]]:
    """As `prepare_corpus`, with the records as dictionaries. The corpora in `more` go to train alone.

    `recall` gives the splits that utterances had before, by id. `cut` is for the training speech alone.
    Drafts that have been corrected in the `untranscribed` folders join the corpus.
    """
    measured = measured or Measurements()
    sources, reading = find_sources(corpus_dir, options)
    reading = replace(
        reading, around=(*reading.around, *filter(Path.is_dir, untranscribed)), apart=(*reading.apart, *more)
    )
    corpora = {"train": _read_included(sources.pop("train"), reading, options, normaliser, fit, cut)}
    normaliser = corpora["train"].normaliser or normaliser
    corpora |= {name: _read_included(path, reading, options, normaliser) for name, path in sources.items()}
    if len(corpora) == 1:
        corpora |= _listed_splits(corpora["train"])
    guessed = _spell_numbers(corpora["train"], normaliser)
    for corpus in corpora.values():
        on_read(corpus)
        _drop_digits(corpus, normaliser)
    splits = {name: list(corpus.supervisions.values()) for name, corpus in corpora.items()}
    if missing := [name for name in ("test", "dev") if name not in splits]:
        barred = guessed | {one["text"] for name in splits.keys() - {"train"} for one in splits[name]}
        splits |= draw_splits(splits["train"], missing, options, recall(corpora["train"]), barred)
    for name in missing:
        if unsure := [record["id"] for record in splits[name] if record["text"] in guessed]:
            log.info("%s: dropped %d whose numbers were spelt out, such as %s", name, len(unsure), unsure[0])
            splits[name] = [record for record in splits[name] if record["text"] not in guessed]
        if not splits[name]:
            raise InputError(f"{corpus_dir}: too few {options.groups} for a {name} set; add recordings")
    held_out = [
        one
        for name in ("dev", "test")
        for one in _utterances(corpora.get(name, corpora["train"]), splits[name])
    ]
    for number, source in enumerate(more, 1):
        corpus = _read_included(source, ReadOptions(tiers=options.tiers), options, normaliser, cut=cut)
        on_read(corpus)
        _spell_numbers(corpus, normaliser)
        _drop_held_out(corpus, held_out, measured)
        _drop_digits(corpus, normaliser)
        log.info("%s: adds %s", source, describe(corpus.supervisions.values()))
        prefix = f"more{number}+"  # its ids may be the main corpus's too
        for key, recording in corpus.recordings.items():
            corpora["train"].recordings[prefix + key] = recording | {"id": prefix + key}
        for record in corpus.supervisions.values():
            splits["train"].append(record | {key: prefix + record[key] for key in ("id", "recording_id")})
    splits["train"] = _without_leaks(corpora["train"], splits["train"], held_out, measured)
    trained = {record["text"] for record in splits["train"]}
    result = {}
    for name in SPLITS:
        records = sorted(splits[name], key=lambda record: record["id"])
        for record in records:
            record["custom"] = {key: value for key, value in record["custom"].items() if key != TO_LEARN}
            if name in missing or name == "dev":
                record["custom"][TO_LEARN] = True
        result[name] = corpora.get(name, corpora["train"]).recordings_of(records), records
        log.info("%s: %s", name, describe(records))
        if name != "train" and (shared := sum(record["text"] in trained for record in records)):
            log.warning("  %d repeat a training sentence", shared)
    return result


def find_one(corpus_dir: Path, pattern: str) -> Path:
    """The one file or folder at any depth under `corpus_dir` that a glob pattern matches, unless hidden.

    What `plm align` wrote there matches only a pattern that holds its folder's name.
    """
    if Path(pattern).is_absolute() or (corpus_dir / pattern).exists():
        return corpus_dir / pattern
    matches = {
        path.resolve(): path
        for path in sorted(corpus_dir.rglob(pattern.removeprefix("**/")))
        if not any(part.startswith(".") for part in path.relative_to(corpus_dir).parts)
        and not any(
            is_alignment(corpus_dir / folder) and folder.name not in Path(pattern).parts
            for folder in (path.relative_to(corpus_dir) / "file").parents[:-1]
        )
    }
    if not matches:
        raise InputError(f"{corpus_dir}: holds nothing like {pattern}; is this the corpus's folder?")
    first, *others = matches.values()
    if others:
        raise InputError(f"{corpus_dir}: both {first} and {others[0]} match {pattern}; keep one of them here")
    return first


def find_sources(corpus_dir: Path, options: CorpusOptions) -> tuple[dict[str, Path], ReadOptions]:
    """Return the place of each split that is given, and how to read them."""
    if not corpus_dir.is_dir():
        raise InputError(
            f"{corpus_dir}: no such folder; download the corpus, or name the folder that holds it"
        )
    if kaldi.recognises(corpus_dir / "train") or manifests.recognises(corpus_dir / "train"):
        sources = {name: corpus_dir / name for name in SPLITS if (corpus_dir / name).is_dir()}
        return sources, _reading(corpus_dir, sources, options)
    patterns = {"train": options.train or ".", "dev": options.dev, "test": options.test}
    found = {name: find_one(corpus_dir, pattern) for name, pattern in patterns.items() if pattern}
    sources = {name: path.parent if is_audio(path) else path for name, path in found.items()}
    for name in sources.keys() - {"train"}:
        if sources[name].is_relative_to(sources["train"]):
            raise InputError(f"{sources[name]}: the {name} set lies inside train; give train its own folder")
    transcripts = find_one(corpus_dir, options.transcripts) if options.transcripts else None
    return sources, replace(
        _reading(corpus_dir, sources, options), transcripts=transcripts, suffix=options.suffix
    )


def _reading(corpus_dir: Path, sources: Mapping[str, Path], options: CorpusOptions) -> ReadOptions:
    held_out = tuple(path for name, path in sources.items() if name != "train")
    return ReadOptions(speaker=options.speaker, tiers=options.tiers, around=(corpus_dir,), apart=held_out)


def _read_included(
    source: Path,
    reading: ReadOptions,
    options: CorpusOptions,
    normaliser: Normaliser,
    fit: Fitter = fit_to_transcripts,
    cut: Cutting = lambda _: None,
) -> Corpus:
    corpus = read_corpus(source, reading, normaliser, fit, cut)
    for key in list(corpus.supervisions):
        if options.excludes(key):
            corpus.drop(key, "the settings exclude it")
    return corpus


def _listed_splits(train: Corpus) -> dict[str, Corpus]:
    """Move out of `train` the dev and test sets that a Common Voice table names."""
    listed = {key: one["custom"].get(common_voice.SPLIT) for key, one in train.supervisions.items()}
    if "train" not in listed.values():
        return {}
    held: dict[str, Corpus] = {}
    for key, name in listed.items():
        if name in ("dev", "test"):
            held.setdefault(name, Corpus(train.source, recordings=train.recordings))
            held[name].supervisions[key] = train.supervisions.pop(key)
    speakers = {one.get("speaker") for corpus in held.values() for one in corpus.supervisions.values()}
    for key, one in list(train.supervisions.items()):
        if not listed[key] and "speaker" in one and one["speaker"] in speakers:
            train.drop(key, "it is in no split, and its speaker is in dev or test")
    return held


def _spell_numbers(corpus: Corpus, normaliser: Normaliser) -> set[str]:
    """Spell them out, and return the sentences changed: good enough to train on, but not to score against."""
    guessed = []
    for record in corpus.supervisions.values():
        text = spell_numbers(record["text"], normaliser.lang)
        if text != record["text"] and not normaliser.has_number(text):
            record["text"] = text
            guessed.append(text)
    if guessed:
        log.info("%s: spelt out the numbers of %d utterances, for train alone", corpus.source, len(guessed))
    return set(guessed)


def _utterances(corpus: Corpus, records: Iterable[Record]) -> list[Spoken]:
    return [Spoken(corpus.recordings[record["recording_id"]], record) for record in records]


def _drop_held_out(corpus: Corpus, held_out: Sequence[Spoken], measured: Measurements) -> None:
    """`corpus` may have their sound files too, and cut them otherwise."""
    sentences = {one.record["text"] for one in held_out}
    same = in_same_files(_utterances(corpus, corpus.supervisions.values()), held_out, measured)
    for key, record in list(corpus.supervisions.items()):
        if record["text"] in sentences:
            corpus.drop(key, "dev or test has the same sentence")
        elif key in same:
            corpus.drop(key, _SAME_SPEECH)


def _without_leaks(
    corpus: Corpus, train: list[Record], held_out: Sequence[Spoken], measured: Measurements
) -> list[Record]:
    if leaked := leaked_by_corrections(_utterances(corpus, train), held_out, measured):
        log.info("train: dropped %d: %s, such as %s", len(leaked), _SAME_SPEECH, min(leaked))
    if len(leaked) == len(train):
        raise InputError(f"{corpus.source}: {_SAME_SPEECH} as every training utterance; add recordings")
    return [record for record in train if record["id"] not in leaked]


def _drop_digits(corpus: Corpus, normaliser: Normaliser) -> None:
    for key, record in list(corpus.supervisions.items()):
        if normaliser.has_number(record["text"]):
            corpus.drop(key, "the transcript holds digits that no replacement spells out")
    corpus.require_utterances()
    for line in corpus.describe_unused():
        log.info("%s: %s", corpus.source, line)
