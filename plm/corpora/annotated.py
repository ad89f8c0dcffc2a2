"""ELAN and Praat files, one or a folder of them, each with the recording that it annotates."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from unicodedata import normalize

from plm.annotations import elan, textgrid
from plm.annotations.document import Document
from plm.annotations.names import format_of, uncompressed
from plm.annotations.spans import Stretch, Timeline, are_one_stretch
from plm.annotations.unnamed import is_unnamed
from plm.audio.files import is_audio
from plm.corpora.channels import choose_recordings
from plm.corpora.corpus import CORRECTED, PLACE, UNCHECKED, Corpus, ReadOptions, span_of
from plm.corpora.listing import corpus_files
from plm.corpora.pairing import NAMESAKE, Pair, find_recordings, stem_of
from plm.corpora.tiers import FilledTier, choose_tiers, likely_tiers, was_drafted
from plm.errors import InputError
from plm.files.ids import file_ids, name_in

log = logging.getLogger(__name__)

_COVERED = "another transcript covers that stretch, and comes first"
_COPIED = (
    "it has the words of plm's draft at that place, so it may be a copy; "
    "if it is right, mark it with `plm mark FILE --tier NAME`"
)
_READERS = {"eaf": elan.read_tiers, "textgrid": textgrid.read_tiers}


def _format(path: Path) -> str:
    return format_of(uncompressed(path)) or ""


def recognises(path: Path) -> bool:
    return _format(path) in _READERS


def read(source: Path, options: ReadOptions) -> Corpus:
    corpus = Corpus(source, options.needs_text)
    folder = source if source.is_dir() else source.parent
    files = corpus_files(source) if source.is_dir() else [source]
    documents = {path: _read_file(corpus.see(path)) for path in filter(recognises, files)}
    paths = _by_name(corpus, folder, documents)
    documents = {path: documents[path] for path in paths.values()}
    chosen = dict(zip(documents, choose_tiers(source, documents, options.tiers), strict=True))
    annotated = _add_files(corpus, folder, paths, documents, chosen, options)
    for audio_file in (path for path in files if is_audio(path) and not corpus.has_seen(path)):
        if _is_oral_annotation(audio_file):
            corpus.pass_over_file(audio_file, "SayMore's recordings of careful speech and translations")
        elif (audio_file.parent.resolve(), stem_of(audio_file)) in annotated:
            corpus.pass_over_file(audio_file, "other copies of an annotated recording")
        else:
            corpus.drop_file(audio_file, "the recording has no annotation file")
    return corpus


def read_among(folder: Path, files: Sequence[Path], options: ReadOptions, *, only_drafted: bool) -> Corpus:
    """Read annotation files in a corpus of another kind. One that cannot be used is only named."""
    corpus, documents, chosen = Corpus(folder), {}, {}
    for path in files:
        try:
            document = _read_file(corpus.see(path))
            tiers = likely_tiers(path, document, options.tiers)
        except InputError as error:
            log.warning("left out %s", error)
            corpus.drop_file(path, "the annotation file cannot be used")
            continue
        if only_drafted and not was_drafted(document):
            corpus.pass_over_file(path, "ELAN or Praat files outside the sets, in which plm wrote nothing")
        elif tiers:
            documents[path], chosen[path] = document, tiers
        else:
            corpus.pass_over_file(
                path, "ELAN or Praat files with no chosen tier; name it with --tier or `tiers`"
            )
    paths = _by_name(corpus, folder, documents)
    _add_files(corpus, folder, paths, {path: documents[path] for path in paths.values()}, chosen, options)
    return corpus


def has_own_transcripts(path: Path) -> bool:
    """Whether the file has text on a tier that a person made."""
    try:
        document = _read_file(path)
    except InputError:
        return False
    own = {tier.name for tier in document.tiers if not tier.role}
    return any(one.text and one.tier in own for one in document.segments)


def drop_covered(corpus: Corpus, keys: Iterable[str], taken: Mapping[str, Timeline[Stretch]]) -> None:
    """Drop those of these utterances that are in `taken`, which is as `Corpus.timelines` gives it."""
    real_path = cache(lambda recording: os.path.realpath(corpus.audio_of(recording)))
    for key in keys:
        record = corpus.supervisions[key]
        span, timeline = span_of(record), taken.get(real_path(record["recording_id"]))
        if timeline and any(are_one_stretch(span, other) for other in timeline.at(span)):
            corpus.drop(key, _COVERED)


def _read_file(path: Path) -> Document:
    return _READERS[_format(path)](path)


def _by_name(corpus: Corpus, folder: Path, documents: Mapping[Path, Document]) -> dict[str, Path]:
    """A person's files come first. One of plm's that has the same name keeps its suffix."""
    paths: dict[str, Path] = {}
    drafted = {path: was_drafted(document) for path, document in documents.items()}
    for path in sorted(documents, key=lambda path: (drafted[path], _format(path))):
        name = name_in(folder, uncompressed(path))
        if name in paths and drafted[path]:
            name += path.suffix
        if paths.setdefault(name, path) != path:
            corpus.drop_file(path, "another annotation file has the same name")
    return paths


def _add_files(
    corpus: Corpus,
    folder: Path,
    paths: Mapping[str, Path],
    documents: Mapping[Path, Document],
    chosen: Mapping[Path, Sequence[FilledTier]],
    options: ReadOptions,
) -> set[tuple[Path, str]]:
    """Return the recordings that the files annotate, each by its folder and its stem."""
    ids, recordings = file_ids(paths, only_namesakes=True), find_recordings(folder, documents)
    annotated, taken = set(), defaultdict[str, list[Stretch]](list)
    for name, path in paths.items():
        document, found, tiers = documents[path], recordings[path], chosen[path]
        _pass_over_the_rest(corpus, corpus.name_of(path), document, tiers)
        if isinstance(found, Pair):
            linked = (path.parent / place for media in document.media for place in media.places)
            annotated |= {(found.audio.parent.resolve(), stem_of(one)) for one in (found.audio, *linked)}
            annotated |= {(one.audio.parent.resolve(), stem_of(one.audio)) for one in found.others}
            corpus.add_recording(ids[name], found.audio, found.info)
        if not tiers:
            corpus.drop_file(path, "the file has no text on the chosen tiers")
        elif isinstance(found, Pair):
            added = _add_tiers(corpus, path, ids[name], tiers, found, options.speaker_in(name), options)
            for file, keys in added.items():
                if taken[file] and was_drafted(document):
                    drop_covered(corpus, keys, {file: Timeline(taken[file])})
                taken[file] += (
                    span_of(corpus.supervisions[key]) for key in keys if key in corpus.supervisions
                )
        else:
            audio = corpus.name_of(found.audio if found.reason == NAMESAKE else corpus.see(found.audio))
            count = sum(len(tier.annotations) for tier in tiers)
            corpus.dropped.leave_out(found.reason, audio, corpus.name_of(path), count)
            corpus.has_unreadable_audio = True
            corpus.sought_audio.update(path.parent / one for media in document.media for one in media.places)
    return annotated


def _is_oral_annotation(audio: Path) -> bool:
    return audio.stem.endswith(".oralAnnotations") or (
        audio.parent.name.endswith("_Annotations") and audio.stem.endswith(("_Careful", "_Translation"))
    )


def _pass_over_the_rest(corpus: Corpus, file: str, document: Document, tiers: Sequence[FilledTier]) -> None:
    """Count the annotations and tiers that are not transcripts."""
    chosen, leave_out = {tier.annotations[0].tier for tier in tiers}, corpus.passed_over.leave_out
    filled = Counter(one.tier for one in document.segments if one.text)
    empty = Counter(one.tier for one in document.segments if not one.text)
    for name in (tier.name for tier in document.tiers if tier.role in ("", "drafts") or tier.name in chosen):
        if name not in chosen and filled[name]:
            leave_out("annotations on other tiers", name, file, filled[name])
        if empty[name]:
            leave_out("empty annotations", name, file, empty[name])
        elif not filled[name]:
            leave_out("empty tiers", name, file)
    for name in document.point_tiers:
        leave_out("point tiers", name, file)


def _add_tiers(
    corpus: Corpus,
    path: Path,
    name: str,
    tiers: Sequence[FilledTier],
    found: Pair,
    default_speaker: str | None,
    options: ReadOptions,
) -> dict[str, list[str]]:
    """Drafts are numbered too, so that an id stays as more are checked. Return the ids by sound file."""
    several, file = sum(not tier.is_plms for tier in tiers) > 1, corpus.name_of(path)
    annotations = [(tier, one) for tier in tiers for one in tier.annotations]
    drafts = Timeline(one for tier, one in annotations if tier.is_plms)
    pairs, keys = [found, *found.others], defaultdict(list)
    heard_in = choose_recordings([pair[:2] for pair in pairs], [one for _, one in annotations])
    for number, ((tier, segment), which) in enumerate(zip(annotations, heard_in, strict=True), 1):
        key, pair = f"{name}-{number:05}", pairs[which]
        is_draft = segment.checked is False and corpus.needs_text
        faults = {
            _COPIED: is_draft and not tier.is_plms and bool(drafts.at(segment)),
            UNCHECKED: is_draft,
            _COVERED: bool(tier.covered) and segment in tier.covered,
            "the annotation is not aligned with the recording": not segment.timed,
        }
        if fault := next((fault for fault, holds in faults.items() if holds), ""):
            time = f" at {segment.begin:g} s" if segment.timed else ""
            corpus.drop(key, fault, f"{file}, {tier.name!r}{time}")
            continue
        recording = f"{name}+{which}" if which else name
        if recording not in corpus.recordings:
            corpus.add_recording(recording, pair.audio, pair.info)
        speaker = tier.speaker or (tier.name if several and not tier.is_plms else default_speaker or "")
        speaker = f"{name}-{speaker}" if is_unnamed(speaker) else speaker
        corpus.add_utterance(
            key,
            recording,
            "" if segment.checked is False else " ".join(segment.text.split()),
            start=round(segment.begin + pair.offset, 8),
            end=segment.end + pair.offset,
            speaker="_".join(normalize("NFC", speaker).split()) or None,
            custom={"tier": tier.name} | ({CORRECTED: True} if segment.checked or tier.is_plms else {}),
        )
        if record := corpus.supervisions.get(key):
            keys[which].append(key)
            if options.keeps_places:
                record["custom"][PLACE] = (str(path), *(edge - pair.offset for edge in span_of(record)))
    return {os.path.realpath(pairs[which].audio): own for which, own in keys.items()}
