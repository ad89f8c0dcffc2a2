"""Filling the empty annotations of ELAN and Praat files: finding their recordings, and saving the drafts."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from plm.annotations.document import Document, Segment
from plm.annotations.elan_edit import time_origin
from plm.annotations.elan_fill import ElanFile, place_of
from plm.annotations.json_format import from_data, to_data
from plm.annotations.lost_marks import note_marks
from plm.annotations.names import WITH_TIERS, format_of, uncompressed
from plm.annotations.purposes import list_tiers, matching_tiers
from plm.annotations.textgrid_edit import TextGridFile
from plm.audio.files import is_audio
from plm.corpora.listing import corpus_files
from plm.corpora.pairing import Pair, find_recordings, stem_of
from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_write
from plm.files.guard import claim
from plm.files.lines import read_bytes
from plm.files.reads import note_read
from plm.pipeline.blanks import AnnotationFile, choose_tiers, draft_blanks, open_tiers
from plm.pipeline.recordings import Transcribed, TranscribeWork, with_progress
from plm.tasks.shards import Item, ShardWork, shard_results

if TYPE_CHECKING:
    from plm.pipeline.transcriber import Transcriber

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    path: Path
    tiers: list[str]
    recordings: list[tuple[Path, float]]  # each with the time in it that the file calls zero
    target: Path

    @property
    def audio(self) -> list[Path]:
        return [audio for audio, _ in self.recordings]


def fill_file(
    transcriber: "Transcriber",
    path: str | Path,
    *tiers: str,
    audio: str | Path | None = None,
    out: str | Path | None = None,
    channel: int | None = None,
) -> list[Segment]:
    """Write drafts into the empty annotations of the tiers that match, or of a copy. Return the drafts."""
    run = FillRun([Path(path)], tiers, [Path(audio)] if audio else [], Path(out) if out else None)
    if run.faults:
        raise InputError(run.faults[0])
    return [
        draft for job in run.jobs for draft in _save(job, _drafts(transcriber, job, channel), force=False)
    ]


def _format(path: Path) -> str | None:
    return found if (found := format_of(uncompressed(path))) in WITH_TIERS else None


def _open(path: Path) -> AnnotationFile:
    return ElanFile(path) if _format(path) == "eaf" else TextGridFile(path)


def _drafts(transcriber: "Transcriber", job: _Job, channel: int | None) -> list[Segment]:
    file = _open(job.path)
    tiers = [one.name for one in open_tiers(file) if one.name in job.tiers]
    return draft_blanks(transcriber, file, tiers, job.recordings, channel)


@dataclass(frozen=True)
class _FillWork(ShardWork[_Job, Transcribed]):
    transcribing: TranscribeWork

    def settings(self) -> Sequence[Any]:
        return self.transcribing.settings()

    def open(self, stack: ExitStack) -> Callable[[Sequence[_Job]], Iterable[Transcribed]]:
        transcriber = stack.enter_context(self.transcribing.transcriber())

        def draft(job: _Job) -> Transcribed:
            result = Transcribed(document=None, faults=[])
            with collect_faults(result["faults"]):
                result["document"] = to_data(Document(_drafts(transcriber, job, self.transcribing.channel)))
            return result

        return lambda jobs: map(draft, jobs)


class FillRun:
    """Making one checks what can be checked before a model is loaded. `faults` lists what is left undone.

    audio: recordings or folders of them, in place of those that the files link to or lie beside.
    out: a file or a folder for copies. With `force`, a copy that has no corrections may be replaced.
    """

    def __init__(
        self,
        inputs: Sequence[Path],
        patterns: Sequence[str] = (),
        audio: Sequence[Path] = (),
        out: Path | None = None,
        *,
        force: bool = False,
    ) -> None:
        self.faults: list[str] = []
        self.jobs: list[_Job] = []
        self._force, self._out = force, out
        found = self._find(inputs)
        targets = _targets(found, out)
        files = {}
        for path in found:
            with collect_faults(self.faults):
                files[path] = _open(path)
        _check_patterns(files, patterns)
        recordings = _given_recordings(files, audio) if audio else _own_recordings(files, found)
        for path, file in files.items():
            with collect_faults(self.faults):
                tiers, own = choose_tiers(file, path, patterns), recordings[path]
                if not any(map(file.blanks, tiers)):
                    log.info("%s: %s", path, "has no empty annotation" if tiers else "has no such tier")
                    if targets[path] != path:
                        self._claim(job := _Job(path, [], [] if isinstance(own, str) else own, targets[path]))
                        _save(job, [], force=force)
                elif isinstance(own, str):
                    raise InputError(f"{path}: {own}")
                else:
                    self._claim(job := _Job(path, tiers, own, targets[path]))
                    self.jobs.append(job)

    def __len__(self) -> int:
        return len(self.jobs)

    def _find(self, inputs: Sequence[Path]) -> dict[Path, Path]:
        """Return each file, once, and the folder that was named or that it lies in."""
        found: dict[str, tuple[Path, Path]] = {}
        for given in inputs:
            is_folder = os.path.isdir(given)  # noqa: PTH112  (Path's raises on a name that is too long)
            paths = list(filter(_format, corpus_files(given) if is_folder else [given]))
            if not (is_folder or os.path.isfile(given)):  # noqa: PTH113
                self.faults.append(f"{given}: no such file or folder")
                continue
            if not paths:
                self.faults.append(f"{given}: {'holds' if is_folder else 'is'} no .eaf or .TextGrid file")
            for path in paths:
                found.setdefault(os.path.realpath(path), (path, given if is_folder else given.parent))
        return dict(found.values())

    def _claim(self, job: _Job) -> None:
        for audio in job.audio:
            note_read(audio)
        claim(job.target, force=True, in_place=True)
        _check_target(job, force=self._force)

    def run(self, work: TranscribeWork, jobs: int | None = None) -> None:
        """Decode in shards, and save each file as its drafts come. `shard_results` explains `jobs`."""
        items = [Item(job, job.audio[0].stat().st_size / 32_000, [job.path, *job.audio]) for job in self.jobs]
        names = [job.target for job in self.jobs]
        with shard_results(_FillWork(work), items, names[0].parent, jobs, names=names[:1]) as results:
            done = with_progress(results, [item.seconds for item in items])
            for job, result in zip(self.jobs, done, strict=True):
                self.faults += result["faults"]
                if result["document"] is not None:
                    with collect_faults(self.faults):
                        _save(job, from_data(result["document"]).segments, force=self._force)


def _targets(found: dict[Path, Path], out: Path | None) -> dict[Path, Path]:
    if not out:
        return {path: path for path in found}
    if format_of(uncompressed(out)) and not out.is_dir():
        if len(found) > 1:
            raise InputError(f"{out}: can be the copy of one file; give --out a folder")
        if any(_format(path) != _format(out) for path in found):
            raise InputError(f"{out}: a copy has the suffix of its original; name a file or folder that fits")
        targets = dict.fromkeys(found, out)
    else:
        targets = {path: out / path.relative_to(folder) for path, folder in found.items()}
        originals: dict[Path, Path] = {}
        for path, target in targets.items():
            if (other := originals.setdefault(target, path)) != path:
                raise InputError(
                    f"{target}: would be the copy of {other} and of {path}; name the folder above them"
                )
    return {path: path if one.exists() and one.samefile(path) else one for path, one in targets.items()}


def _check_patterns(files: dict[Path, AnnotationFile], patterns: Sequence[str]) -> None:
    """A pattern must match in some file. A speaker need not be in all of them."""
    for pattern in patterns if files else ():
        if not any(matching_tiers(open_tiers(one), pattern, one.other_tiers) for one in files.values()):
            path, file = next(iter(files.items()))
            cause = f"no tier is like {pattern!r}"
            if matching_tiers(open_tiers(file), pattern, ()):
                cause = (
                    f"{pattern!r} matches only translations, glosses or notes, which must be named in full"
                )
            elif matching_tiers(file.document.tiers, pattern, ()):
                cause = (
                    f"{pattern!r} matches only tiers with a controlled vocabulary, or plm's details and marks"
                )
            raise InputError(f"{path}: {cause}; its tiers are {list_tiers(file.document, open_tiers(file))}")


type _Recordings = dict[Path, list[tuple[Path, float]] | str]  # with their offsets, or why there is none


def _own_recordings(files: dict[Path, AnnotationFile], folders: dict[Path, Path]) -> _Recordings:
    documents: defaultdict[Path, dict[Path, Document]] = defaultdict(dict)
    for path, file in files.items():
        documents[folders[path]][path] = file.document
    return {
        path: [pair[:2] for pair in (one, *one.others)]
        if isinstance(one, Pair)
        else f"{one.audio.name}: {one.reason}, or give it as AUDIO"
        for folder, own in documents.items()
        for path, one in find_recordings(folder, own).items()
    }


def _given_recordings(files: dict[Path, AnnotationFile], given: Sequence[Path]) -> _Recordings:
    """One recording goes with one file, whatever their names."""
    for path in given:
        if not os.path.exists(path):  # noqa: PTH110  (Path's raises on a name that is too long)
            raise InputError(f"{path}: no such file or folder")
    audio = [
        one for path in given for one in (filter(is_audio, corpus_files(path)) if path.is_dir() else [path])
    ]
    by_stem = defaultdict(list)
    for one in audio:
        by_stem[stem_of(one)].append(one)
    found: _Recordings = {}
    for path, file in files.items():
        media = file.document.media
        stems = dict.fromkeys(stem_of(Path(place)) for one in media for place in one.places)
        namesakes = list(filter(None, map(by_stem.get, stems))) or [by_stem[stem_of(path)]]
        if len(files) == len(given) == 1 and given[0].is_file():
            namesakes = [audio]
        if len(first := namesakes[0]) == 1:
            found[path] = [(own[0], time_origin(media, path, own[0])) for own in namesakes if len(own) == 1]
        else:
            found[path] = (
                f"{len(first) or 'none'} of the recordings given have its name; give its own as AUDIO"
            )
    return found


def _check_target(job: _Job, *, force: bool) -> None:
    if not (job.target.is_file() and job.target.stat().st_size):
        return
    if not os.access(job.target, os.W_OK):
        raise InputError(f"{job.target}: is read-only; choose another place with --out")
    if job.target != job.path:
        if not force:
            raise InputError(f"{job.target}: exists already; fill it instead, or give --force to replace it")
        if _corrections(job.target) - _corrections(job.path):
            raise InputError(
                f"{job.target}: has text that {job.path} lacks; fill it instead, or move it away"
            )


def _corrections(path: Path) -> set[tuple[str, str]]:
    segments = _open(path).document.transcripts
    return {(one.tier, one.text) for one in segments if one.text and one.checked is not False}


def _save(job: _Job, drafts: Sequence[Segment], *, force: bool) -> list[Segment]:
    """The file is read again, since it may have been edited and saved while it was being decoded."""
    if not drafts and job.target == job.path:
        log.info("%s: no words were heard in its empty annotations", job.path)
        return []
    try:
        with atomic_write(job.target, binary=True) as out:
            _check_target(job, force=force)
            file = _open(job.path)
            tiers = [one.name for one in open_tiers(file) if one.name in job.tiers]
            blanks = {place_of(one) for tier in tiers for one in file.blanks(tier)}
            drafts = [one for one in drafts if place_of(one) in blanks]
            places = set(map(place_of, drafts))
            rest = [one for one in file.document.transcripts if place_of(one) not in places]
            if isinstance(file, ElanFile):
                file.link_copy(job.target, job.audio)
            else:
                note_marks(job.target, [*rest, *drafts])
            out.write(file.edited(rest, drafts) if drafts or isinstance(file, ElanFile) else file.original)
            if read_bytes(job.path) != file.original:
                raise InputError(f"{job.path}: was saved by another program just now; run the command again")
    except OSError as error:
        raise InputError(f"{job.target}: cannot be written ({error.strerror})") from error
    left = len(blanks) - len(drafts) if isinstance(file, ElanFile) else 0
    log.info("%s: filled %d annotations%s", job.target, len(drafts), f"; {left} stay empty" if left else "")
    return list(drafts)
