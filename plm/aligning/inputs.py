"""What a user names to be aligned: recordings with text files or a Bible, or a corpus."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from plm.aligning.script import split_passages
from plm.annotations.document import Passage
from plm.annotations.names import format_of
from plm.audio.files import is_audio
from plm.corpora import audio_folder
from plm.corpora.bibles.chapters import Chapters
from plm.corpora.bibles.sources import is_bible, read_verses
from plm.corpora.columns import ANY, Wanted
from plm.corpora.corpus import UNCHECKED, Corpus, ReadOptions, Record
from plm.corpora.speech import is_respelt, read_corpus
from plm.errors import InputError
from plm.files.cells import read_rows
from plm.files.draft_texts import is_draft
from plm.files.ids import name_in
from plm.files.lines import read_text
from plm.text.conventions import first_lines, work_out
from plm.text.markup import Markup
from plm.text.normalise import BIBLE, TRANSCRIPTS, Normaliser
from plm.text.words import split_words


@dataclass(frozen=True)
class Material:
    corpus: Corpus  # each supervision is a stretch of audio to align
    text_of: Callable[[Record], list[Passage]]  # a supervision's
    source: str = TRANSCRIPTS  # as the orthography knows it


def fit_to_material(declared: Normaliser, material: Material) -> Normaliser:
    """Work out from the start of the text what is not declared of its orthography."""

    def lines() -> Iterator[str]:
        for record in material.corpus.supervisions.values():
            with suppress(InputError):  # it is reported when that recording is aligned
                yield from (passage.text for passage in material.text_of(record))

    return work_out(declared, [(material.source, first_lines(lines()))])[0]


def audio_path(corpus: Corpus, supervision: Record) -> Path:
    return Path(corpus.recordings[supervision["recording_id"]]["sources"][0]["source"])


def read_material(
    audio: Path,
    *,
    text: Path | None = None,
    bible: Path | None = None,
    chapters: Path | None = None,
    options: ReadOptions | None = None,
    orthography: Normaliser | None = None,
    wanted: Wanted = ANY,
) -> Material:
    """Read a recording and `text`, recordings of chapters of `bible`, or what `read_corpus` reads."""
    options = options or ReadOptions()
    if text and bible:
        raise InputError("give a text file or a Bible, not both")
    if chapters and not bible:
        raise InputError(f"{chapters}: a table of chapters goes with a Bible; give one with --bible")
    if not audio.exists():
        raise InputError(f"{audio}: no such file or folder")
    if not (text or bible):
        corpus = read_corpus(audio, replace(options, keeps_holes=True))
        markup = Markup((record["text"] for record in corpus.supervisions.values()), orthography)
        return Material(corpus, lambda one: _own_text(one, audio_path(corpus, one), options.suffix, markup))
    if text and (audio.is_dir() or not is_audio(audio)):
        raise InputError(f"{text}: goes with one sound file; in a folder, put NAME.txt beside each recording")
    corpus = audio_folder.read(audio, replace(options, needs_text=False))
    corpus.require_utterances()
    if text:
        passages = _read_passages(text, wanted)
        if format_of(text) and is_draft(read_text(text), text, audio):
            raise InputError(f"{text}: {UNCHECKED}")
        return Material(corpus, lambda _: passages, BIBLE if is_bible(text) else TRANSCRIPTS)
    assert bible
    book, table = Chapters(bible, wanted), _read_table(chapters) if chapters else {}
    above = (audio if audio.is_dir() else audio.parent).absolute()

    def name_of(record: Record) -> str:
        return name_in(above, audio_path(corpus, record))

    def listed(name: str) -> str | None:
        return table.get(_spaced(name)) or table.get(_spaced(name.rpartition("/")[2]))

    def chapter(record: Record) -> list[Passage]:
        name = name_of(record)
        return [Passage(*verse) for verse in book.named(listed(name) or name)]

    names = list(map(name_of, corpus.supervisions.values()))
    if chapters and not any(map(listed, names)):
        raise InputError(f"{chapters}: lists none of the recordings; write rows like `{names[0]},MAT,5`")
    return Material(corpus, chapter, BIBLE)


def _read_passages(path: Path, wanted: Wanted = ANY) -> list[Passage]:
    if is_bible(path):
        return [Passage(*verse) for verse in read_verses(path, wanted)]
    return split_passages(read_text(path))


def _own_text(supervision: Record, audio: Path, suffix: str, markup: Markup) -> list[Passage]:
    """A text file beside the recording is read again, for its lines, unless an import has respelt it."""
    raw, beside = supervision["custom"]["raw_text"], audio.with_name(audio.stem + suffix)
    whole = supervision["id"] == supervision["recording_id"] and beside.is_file()
    whole = whole and not is_respelt(supervision)
    if whole and split_words(read_text(beside)) == split_words(raw):
        return _read_passages(beside)
    return [Passage(markup.read(supervision["text"]).with_holes)]


def _spaced(name: str) -> str:
    return " ".join(name.split())


def _read_table(path: Path) -> dict[str, str]:
    """Map each recording's name, without its suffix, to words such as `MAT 5`."""
    table: dict[str, str] = {}
    for number, cells in read_rows(path):
        name, *rest = filter(None, cells)
        name, place = name.replace("\\", "/"), " ".join(rest)
        if is_audio(Path(name)):
            name = name.rpartition(".")[0]
            if not re.search(r"\D\d", place):
                raise InputError(f"{path}:{number}: names no chapter; write rows like `track1.mp3,MAT,5`")
        if place and table.setdefault(_spaced(name), place) != place:
            raise InputError(f"{path}:{number}: {name[:60]} is listed with two chapters; keep one row")
    return table
