"""The corpus's sentences as they are spoken, divided into plain text and what is to be synthesised."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.corpora.texts import write_sentences
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.lines import read_lines
from plm.files.table import find_table
from plm.intent.rows import COLUMNS, row_id, row_label
from plm.text.normalise import Normaliser
from plm.text.transcripts import write_transcripts

SPLITS = ("train", "valid", "test")

_NORMALISE = Normaliser("eng", strip_accents=True)
_NUMBER = re.compile(r"(\d{1,9})(?:(st|nd|rd|th)\b)?")
# The corpus has a space for most apostrophes.
_CONTRACTION = re.compile(r"\b(?:(i) (d|m|ll|ve)|(we|you|they) (d|ll|re|ve)|([a-z]+n) (t)|([a-z]{2,}) (s))\b")
_SPELLABLE = re.compile(r"[a-z']+")


@dataclass(frozen=True)
class SnipsTextOptions:
    share: float = 1.0  # of each split's sentences
    shard: int = 350  # utterances in one task of synthesis
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.share <= 1 and self.shard >= 1 and self.seed >= 0):
            raise InputError("share must be above 0 and at most 1, shard 1 or more, and seed 0 or more")


@dataclass(frozen=True)
class SnipsTexts:
    """All but the plain text are Kaldi text files."""

    path: Path

    @property
    def plain(self) -> Path:
        return self.path / "plain.txt"

    @property
    def labels(self) -> Path:
        return self.path / "labels.txt"

    def transcripts(self, split: str) -> Path:
        return self.path / f"{split}.txt"

    def shard(self, split: str, number: int) -> Path:
        return self.path / "shards" / f"{split}-{number:03}.txt"

    def shards(self, split: str) -> list[Path]:
        return list(takewhile(Path.is_file, (self.shard(split, number) for number in count())))


class LabelledSentence(NamedTuple):
    id: str
    words: tuple[str, ...]
    label: str


def spoken_words(text: str) -> tuple[str, ...]:
    """Return the synthesiser's text, which is the reference: numbers in words, and only a to z."""
    text = _CONTRACTION.sub(lambda found: "'".join(filter(None, found.groups())), _NORMALISE.fold(text))
    text = _NUMBER.sub(_number_words, text).replace("&", " and ")
    return tuple(filter(_SPELLABLE.fullmatch, _NORMALISE(text)))


def _number_words(found: re.Match[str]) -> str:
    from num2words import num2words

    number = int(found[1])
    form = "ordinal" if found[2] else "year" if 1900 <= number < 2100 else "cardinal"
    return f" {num2words(number, to=form)} "


def read_split(path: Path, split: str) -> list[LabelledSentence]:
    """Each of the corpus's files counts its ids from 0, so these begin with the split's name."""
    if not (table := find_table(path, read_lines(path), COLUMNS, ["text"])):
        raise InputError(f"{path}: has no `text` column; start it with the header id,text,label")
    sentences: dict[str, LabelledSentence] = {}
    for row in table.rows():
        key, words, label = f"{split}-{row_id(row)}", spoken_words(row.cells["text"]), row_label(row)
        if not (words and label) or key in sentences:
            raise InputError(f"{row.place}: needs English words, a label and an id of its own")
        sentences[key] = LabelledSentence(key, words, label)
    return list(sentences.values())


def drawn(
    sentences: Sequence[LabelledSentence], share: float, rng: np.random.Generator
) -> list[LabelledSentence]:
    """Draw that share of each label's distinct sentences, at least one, with their copies and in order."""
    by_label = defaultdict(list)
    for words, label in {sentence.words: sentence.label for sentence in sentences}.items():
        by_label[label].append(words)
    chosen = {
        distinct[index]
        for _, distinct in sorted(by_label.items())
        for index in rng.permutation(len(distinct))[: max(round(share * len(distinct)), 1)]
    }
    return [sentence for sentence in sentences if sentence.words in chosen]


def prepare_snips_text(
    files: Mapping[str, Path], out: SnipsTexts, options: SnipsTextOptions
) -> dict[str, Any]:
    """Half of the training sentences are spoken. The plain text is the rest, less any that are held out."""
    rng = np.random.default_rng(options.seed)
    spoken = {split: drawn(read_split(files[split], split), options.share, rng) for split in SPLITS}
    training, spoken["train"] = spoken["train"], drawn(spoken["train"], 0.5, rng)
    taken = {sentence.words for sentences in spoken.values() for sentence in sentences}
    plain = [sentence.words for sentence in training if sentence.words not in taken]
    if empty := [split for split in SPLITS if not (spoken[split] and plain)]:
        raise InputError(f"{files[empty[0]]}: has too few sentences; name the whole corpus")
    with atomic_folder(out.path, marker=out.plain.name) as path:
        aside = SnipsTexts(path)
        write_sentences(aside.plain, plain)
        write_transcripts(aside.labels, {x.id: [x.label] for split in SPLITS for x in spoken[split]})
        for split, sentences in spoken.items():
            write_transcripts(aside.transcripts(split), {x.id: x.words for x in sentences})
            for number, first in enumerate(range(0, len(sentences), options.shard)):
                shard = {x.id: x.words for x in sentences[first : first + options.shard]}
                write_transcripts(aside.shard(split, number), shard)
    return {"plain": len(plain), **{split: len(sentences) for split, sentences in spoken.items()}}
