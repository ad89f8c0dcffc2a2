"""Corrected ELAN and Praat files that lie among the recordings of a corpus of another kind."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

from plm.annotations.spans import Stretch, Timeline
from plm.corpora import annotated
from plm.corpora.channels import assign_channels
from plm.corpora.corpus import CORRECTED, NO_TEXT, Corpus, ReadOptions, Record
from plm.corpora.listing import corpus_files

_OUTSIDE = "ELAN or Praat files beside its recordings, outside the source; name their folder to read them"


def add_corrections(corpus: Corpus, options: ReadOptions) -> None:
    """Add what the annotation files have and the corpus lacks. Its own transcripts come first."""
    source, add = corpus.source, partial(_add, corpus, cache(corpus.timelines))
    if source.is_dir():
        add(source, corpus_files(source), options, only_drafted=False)
    if source in options.apart:
        return
    for folder in (folder for folder in options.around if folder != source):
        add(folder, corpus_files(folder), options, only_drafted=True)
    by_folder = defaultdict(list)
    for path in files_beside(corpus.audio_of(key) for key in corpus.recordings):
        by_folder[path.parent].append(path)
    for folder, paths in by_folder.items():
        if options.around:
            add(folder, paths, options, only_drafted=True)
        else:  # other listings, of dev and test, may share that folder
            for path in (path for path in paths if not corpus.has_seen(path)):
                corpus.pass_over_file(path, _OUTSIDE)


def files_beside(recordings: Iterable[Path]) -> list[Path]:
    """List the annotation files in the folders of these recordings."""
    paths = (path for folder in {path.parent for path in recordings} for path in folder.glob("[!.]*"))
    return sorted(filter(annotated.recognises, paths))


def files_within(folders: Iterable[Path]) -> list[Path]:
    """List the annotation files at any depth in these folders."""
    return [path for folder in folders for path in corpus_files(folder) if annotated.recognises(path)]


def _add(
    corpus: Corpus,
    timelines: Callable[[], dict[str, Timeline[Stretch]]],
    folder: Path,
    files: Iterable[Path],
    options: ReadOptions,
    *,
    only_drafted: bool,
) -> None:
    paths = [path for path in files if annotated.recognises(path) and not corpus.has_seen(path)]
    if only_drafted:
        paths = [path for path in paths if not any(map(path.is_relative_to, options.apart))]
    if not paths:
        return
    found = annotated.read_among(folder, paths, options, only_drafted=only_drafted)
    assign_channels(found)
    taken = timelines()
    annotated.drop_covered(found, list(found.supervisions), taken)
    for file, added in found.timelines().items():
        taken[file] = Timeline([*added.spans, *(taken[file].spans if file in taken else ())])
    by_recording = defaultdict(list)
    for record in found.supervisions.values():
        by_recording[record["recording_id"]].append(record)
    for key, records in by_recording.items():
        _add_recording(corpus, found, key, records)
    _forget_missing_texts(corpus, {os.path.realpath(found.audio_of(key)) for key in found.recordings})
    corpus.dropped.add(found.dropped)
    corpus.passed_over.add(found.passed_over)
    corpus.seen_files |= found.seen_files
    corpus.sought_audio |= found.sought_audio
    corpus.has_unreadable_audio |= found.has_unreadable_audio


def _add_recording(corpus: Corpus, found: Corpus, key: str, records: list[Record]) -> None:
    recording, prefix = found.recordings[key], ""
    while corpus.recordings.get(prefix + key, recording)["sources"] != recording["sources"] or any(
        prefix + record["id"] in corpus.supervisions for record in records
    ):
        prefix += f"{CORRECTED}+"
    corpus.recordings.setdefault(prefix + key, recording | {"id": prefix + key})
    for record in records:
        record["custom"][CORRECTED] = True
        names = {name: prefix + record[name] for name in ("id", "recording_id")}
        corpus.supervisions[names["id"]] = record | names


def _forget_missing_texts(corpus: Corpus, annotated_audio: set[str]) -> None:
    """A recording that has an annotation file needs no text file."""
    missing = [
        one
        for one in corpus.dropped.left_out.pop(NO_TEXT, [])
        if one.what not in corpus.recordings
        or os.path.realpath(corpus.audio_of(one.what)) not in annotated_audio
    ]
    if missing:
        corpus.dropped.left_out[NO_TEXT] = missing
