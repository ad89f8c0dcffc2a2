"""Finding the drafts and the checked segments in a linguist's files, each with its place."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from plm.annotations.document import Document, Segment
from plm.annotations.files import read_documents, read_in_own_times
from plm.annotations.names import format_of, uncompressed
from plm.annotations.spans import Timeline, are_one_stretch
from plm.corpora import annotated
from plm.corpora.corpus import PLACE, Corpus, ReadOptions, Record, span_of
from plm.corpora.listing import corpus_files
from plm.corpora.speech import read_corpus
from plm.corpora.tiers import likely_tiers
from plm.errors import InputError

log = logging.getLogger(__name__)

Source = str | Path | Document  # a file, a folder of them, or a document that is in memory


class Place(NamedTuple):
    """Where a segment is. Its times are those that ELAN or Praat shows."""

    file: str  # the recording, if the segment is in no annotation file
    tier: str
    begin: float
    end: float
    text: str


class Transcripts(NamedTuple):
    drafts: list[tuple[str, Segment]]  # each with its file; no person has transcribed its stretch
    checked: list[str]  # the texts of the others


def read_transcripts(sources: Iterable[Source], tiers: Sequence[str] = ()) -> Transcripts:
    found = Transcripts([], [])
    for name, document in _documents(sources):
        checked = _checked(name, document, tiers)
        taken = Timeline(one for one in checked if one.checked is None)
        found.checked.extend(one.text for one in checked)
        found.drafts.extend(
            (name, one)
            for one in document.transcripts
            if one.checked is False and one.text and one.timed and one.begin < one.end
            if not any(are_one_stretch(one, it) and _may_be_one_voice(one, it) for it in taken.at(one))
        )
    return found


def _may_be_one_voice(draft: Segment, own: Segment) -> bool:
    return draft.tier != own.tier and not (draft.speaker and own.speaker and draft.speaker != own.speaker)


def read_checked(sources: Iterable[Source | Corpus], tiers: Sequence[str] = ()) -> Iterator[Corpus]:
    """Yield the speech that a person has transcribed or checked. A folder may be any kind of corpus."""
    for source in sources:
        if isinstance(source, Corpus):
            yield source
            continue
        documents = list(_documents([source], only_json=True))
        corpora = [_as_corpus(name, document, tiers) for name, document in documents]
        yield from corpora
        if not (isinstance(source, Document) or _is_json(Path(source))):
            try:
                yield read_with_places(Path(source), ReadOptions(tiers=tuple(tiers)))
            except InputError as error:
                if not any(corpus.supervisions for corpus in corpora):
                    raise
                log.warning("only the JSON transcripts are read: %s", error)


def read_with_places(source: Path, options: ReadOptions) -> Corpus:
    return read_corpus(source, replace(options, keeps_holes=True, keeps_places=True))


def place_of(corpus: Corpus, record: Record) -> Place:
    custom = record.get("custom", {})
    file, begin, end = custom.get(PLACE) or (corpus.audio_of(record["recording_id"]), *span_of(record))
    text = custom.get("raw_text", record["text"])
    return Place(str(file), str(custom.get("tier", "")), round(begin, 3), round(end, 3), text)


def _is_json(path: Path) -> bool:
    return format_of(uncompressed(path)) == "json"


def _documents(sources: Iterable[Source], *, only_json: bool = False) -> Iterator[tuple[str, Document]]:
    """Yield each once, with its file. In a folder, a file that cannot be read is named and passed over."""
    seen = set[Path]()
    for source in sources:
        if isinstance(source, Document):
            yield source.audio or source.id, source
            continue
        if not (source := Path(source)).exists():
            raise InputError(f"{source}: no such file or folder")
        for path in corpus_files(source) if source.is_dir() else [source]:
            is_wanted = _is_json(path) or (annotated.recognises(path) and not only_json)
            if not (is_wanted or only_json or source.is_dir()):
                raise InputError(
                    f"{path}: is no ELAN, Praat or JSON transcript; `plm transcribe` writes them"
                )
            if is_wanted and path.resolve() not in seen:
                seen.add(path.resolve())
                try:
                    documents = read_documents(path) if _is_json(path) else [read_in_own_times(path)]
                except InputError as error:
                    if not source.is_dir():
                        raise
                    log.warning("left out %s", error)
                    continue
                yield from ((str(path), document) for document in documents)


def _checked(name: str, document: Document, tiers: Sequence[str]) -> list[Segment]:
    """Translations and notes are left out, by the rules by which a corpus is read."""
    if not document.tiers:
        return [one for one in document.segments if one.text and one.checked is not False]
    return [one for tier in likely_tiers(Path(name), document, tiers) for one in tier.segments]


def _as_corpus(name: str, document: Document, tiers: Sequence[str]) -> Corpus:
    corpus = Corpus(Path(name))
    segments = [one for one in _checked(name, document, tiers) if one.timed]
    if segments and document.audio:
        corpus.add_recording("", corpus.locate_audio(document.audio, Path(name).parent))
    if segments and not corpus.recordings:
        audio = document.audio or "none is named"
        raise InputError(f"{name or 'the document'}: its recording is missing or unreadable ({audio})")
    for number, one in enumerate(segments, 1):
        custom = {"tier": one.tier, PLACE: (name, one.begin, one.end)}
        corpus.add_utterance(
            str(number), "", one.text, start=one.begin, end=one.end, channel=one.channel, custom=custom
        )
    return corpus
