"""Transcribing many recordings: what each is called, and where its transcript goes."""

import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

import soundfile

from plm.annotations.document import Document
from plm.annotations.elan_edit import check_tier_is_free, eaf_text_with
from plm.annotations.files import render
from plm.annotations.json_format import from_data, to_data
from plm.annotations.names import SUFFIXES, WITH_MANY_RECORDINGS, WITH_TIERS, check_format, format_of
from plm.audio.files import is_audio
from plm.audio.speech_detection import SpeechOptions
from plm.errors import InputError, collect_faults
from plm.files.atomic import atomic_path
from plm.files.draft_texts import note_draft
from plm.files.folders import find_files
from plm.files.guard import claim
from plm.files.ids import as_id, file_ids, path_id
from plm.files.reads import note_read
from plm.progress import Progress
from plm.tasks.shards import Item, ShardWork, shard_results
from plm.text.writing_systems import writing_system_of

if TYPE_CHECKING:
    from plm.pipeline.transcriber import Transcriber

log = logging.getLogger(__name__)

_BYTES_PER_SECOND = 16_000  # of a usual MP3 or AAC file


class Transcribed(TypedDict):
    """One recording's result is plain data, which goes to JSON and back exactly."""

    document: dict[str, Any] | None  # as `to_data` gives it; None if the recording could not be done
    faults: list[str]
    lang: NotRequired[str]  # the model's, if it knows it


def transcribe_recording(transcriber: "Transcriber", audio: Path, channel: int | None = None) -> Transcribed:
    result = Transcribed(document=None, faults=[])
    if normaliser := transcriber.model.normaliser:
        result["lang"] = normaliser.lang
    with collect_faults(result["faults"]):
        result["document"] = to_data(transcriber(audio, channel=channel))
    return result


@dataclass(frozen=True)
class TranscribeWork(ShardWork[Path, Transcribed]):
    """The fields say how each process makes and calls its `Transcriber`."""

    model: str | Path
    keywords: Mapping[str, Any] = field(default_factory=dict)
    speech: SpeechOptions | None = None
    channel: int | None = None

    def settings(self) -> Sequence[Any]:
        parts = self.model, *map(self.keywords.get, ("lm", "lexicon", "settings"))
        return [*(Path(part) for part in parts if part), self.keywords, self.speech, self.channel]

    def transcriber(self) -> "Transcriber":
        from plm.pipeline.transcriber import Transcriber  # here, since a run with workers needs no decoder

        return Transcriber(self.model, speech=self.speech, **self.keywords)

    def open(self, stack: ExitStack) -> Callable[[Sequence[Path]], Iterable[Transcribed]]:
        transcriber = stack.enter_context(self.transcriber())
        return lambda paths: (transcribe_recording(transcriber, path, self.channel) for path in paths)


@dataclass(frozen=True)
class OutputOptions:
    format: str | None = None  # by default that of the suffix of `out`, or else text
    out: Path | None = None  # a file if it has a format's suffix, or else a folder; None is standard output
    add_to: Path | None = None  # an ELAN file, or a folder of them named as the recordings are
    tier: str = "plm"
    force: bool = False
    writing_system: str = ""  # of a FLEx text; by default the model's language


@dataclass(frozen=True)
class _Job:
    audio: Path
    key: str
    target: Path | None  # its own file, if it has one
    base: Path | None  # the ELAN file that it is added to


class _UnsavedError(Exception):
    """A transcript could not be written, as on a full disk, so its shard must be kept."""


class TranscriptionRun:
    """Making one checks what can be checked before a model is loaded. `faults` lists what is left undone."""

    def __init__(self, inputs: Sequence[Path], options: OutputOptions) -> None:
        self.faults: list[str] = []
        self._options, out, add_to = options, options.out, options.add_to
        named = format_of(out) if out and not out.is_dir() else None
        self._format = options.format or ("eaf" if add_to else named or "text")
        self._many = len(inputs) > 1 or any(map(os.path.isdir, inputs))
        self._check(named)
        self._place = out or add_to  # where shards wait
        if self._place and (named or self._place.is_file()):
            self._place = self._place.parent
        self._names = [*inputs, *filter(None, (out, add_to))]
        self._unsaved = False
        recordings = _find(inputs, self.faults)
        self._shared = out if named and self._many and self._format in WITH_MANY_RECORDINGS else None
        if (
            len(recordings) > 1
            and self._format not in WITH_MANY_RECORDINGS
            and (named or not (out or add_to))
        ):
            raise InputError(f"a file of {self._format} holds one recording; give a folder with --out")
        if len(recordings) > 1 and add_to and not add_to.is_dir():
            raise InputError(f"{add_to}: an ELAN file holds one recording; give --add-to a folder")
        for audio in recordings:
            note_read(audio)
        self._claim(self._shared)
        self._jobs = []
        ids = _ids(recordings)
        for audio, name in _distinct_names(recordings, str.casefold).items():  # some file systems ignore case
            file = f"{name}{SUFFIXES[self._format]}"
            base = add_to / file if add_to and add_to.is_dir() else add_to
            target = None if self._shared else base if not out else out if named else out / file
            with collect_faults(self.faults):
                if base and not base.is_file():
                    raise InputError(f"{base}: no such ELAN file to add {audio.name} to")
                if base:
                    check_tier_is_free(base, options.tier)
                self._claim(target, base)
                self._jobs.append(_Job(audio, ids[audio], target, base))

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def recordings(self) -> list[Path]:
        """These are to be transcribed, and `write` takes their results in this order."""
        return [job.audio for job in self._jobs]

    def _check(self, named: str | None) -> None:
        out, tier = self._options.out, self._options.tier
        check_format(self._format)
        if self._options.add_to and self._format != "eaf":
            raise InputError(f"--add-to adds to ELAN files, so the format cannot be {self._format}")
        if named not in (None, self._format):
            raise InputError(
                f"{out}: its suffix is not that of {self._format}; name a file or folder that fits"
            )
        if out:
            folder = next(filter(Path.exists, (out.absolute() / "x").parents[bool(named) :]))
            if not folder.is_dir():
                raise InputError(
                    f"{folder}: is a file; give a folder, or a name ending in {SUFFIXES[self._format]}"
                )
            if not os.access(folder, os.W_OK):
                raise InputError(f"{folder}: cannot be written to; choose another place")
        if not (tier.strip() and tier.isprintable()):
            raise InputError(f"{tier!r} cannot be the name of a tier")

    def _claim(self, target: Path | None, base: Path | None = None) -> None:
        """Whether the file may be replaced is for `--force` to say, unless it is an input."""
        if target:
            claim(target, force=True, in_place=bool(base and target.exists() and target.samefile(base)))
            self._check_free(target, base)

    def _check_free(self, target: Path, base: Path | None) -> None:
        if not (target.is_file() and target.stat().st_size):
            return
        if not (self._options.force or (base and target.samefile(base))):
            adding = ", or --add-to to add a tier to it" if self._format == "eaf" else ""
            raise InputError(f"{target}: exists already; give --force to replace it{adding}")
        if not os.access(target, os.W_OK):
            raise InputError(f"{target}: is read-only; choose another place with --out")

    def run(self, work: TranscribeWork, jobs: int | None = None) -> None:
        """Transcribe the recordings in shards, and write the transcripts. `shard_results` explains `jobs`."""
        if any(map(self._is_kaldi_line, self._jobs)):  # it is scored against normalised words
            work = replace(work, keywords={**work.keywords, "plain": True})
        items = [Item(audio, _rough_seconds(audio), [audio]) for audio in self.recordings]
        with (
            suppress(_UnsavedError),
            shard_results(work, items, self._place, jobs, names=self._names) as done,
        ):
            self.write(with_progress(done, [item.seconds for item in items]))
            if self._unsaved:
                raise _UnsavedError

    def write(self, results: Iterable[Transcribed]) -> None:
        """Write each recording's result as it comes."""
        gathered = []
        for job, result in zip(self._jobs, results, strict=True):
            self.faults += result["faults"]
            if result["document"] is None:
                continue
            document = replace(from_data(result["document"]), id=job.key, audio=str(job.audio))
            render_it = partial(self._render, job, document, result.get("lang", ""))
            with collect_faults(self.faults):
                if job.target:
                    self._save(job.target, render_it, job.base)
                elif self._shared:
                    gathered.append(render_it())
                else:
                    sys.stdout.write(render_it())
                    sys.stdout.flush()
                found = f"{len(document.words)} words" if document.segments else "no speech"
                place = f", written to {job.target}" if job.target else ""
                log.info("%s: %s in %.1f s%s", job.audio, found, document.duration, place)
        if self._shared and gathered:
            with collect_faults(self.faults):
                self._save(self._shared, partial("".join, gathered))

    def _is_kaldi_line(self, job: _Job) -> bool:
        return self._format == "text" and self._many and not job.target

    def _render(self, job: _Job, document: Document, lang: str) -> str:
        if self._format == "flextext":
            system = self._options.writing_system or writing_system_of(lang)
            return render(document, "flextext", writing_system=system)
        if self._is_kaldi_line(job):
            return f"{job.key} {document.text}".rstrip() + "\n"
        if self._format == "ctm" and len({one.channel for one in document.segments}) == 1:
            # An only channel is called 1, as in the references that it is scored against.
            document = replace(document, segments=[replace(one, channel=None) for one in document.segments])
        if self._format in WITH_TIERS:
            tier = self._options.tier
            details = [] if document.words else [f"{tier} words", f"{tier} confidence"]
            document = document.on_tier(tier, details)
        if job.base:
            return eaf_text_with(document, job.base, job.target)
        text = render(document, self._format, job.target.parent if job.target else Path())
        if self._format not in WITH_TIERS:
            note_draft(text, job.audio, SUFFIXES[self._format], job.target or self._shared)
        return text

    def _save(self, target: Path, text: Callable[[], str], base: Path | None = None) -> None:
        """`text` is called once no other run writes `target`, so that a tier added meanwhile stays."""
        try:
            with atomic_path(target) as aside:
                self._check_free(target, base)  # again, since transcribing takes a while
                aside.write_text(text(), encoding="utf-8", newline="\n")
        except OSError as error:
            self._unsaved = True
            raise InputError(f"{target}: cannot be written ({error.strerror})") from error


def with_progress(results: Iterable[Transcribed], seconds: Sequence[float]) -> Iterator[Transcribed]:
    progress, reached = Progress(log), [*accumulate(seconds)]
    for number, result in enumerate(results):
        yield result
        share = reached[number] / reached[-1] if reached[-1] else None
        progress("%d of %d recordings are done", number + 1, len(seconds), done=share)


def _rough_seconds(audio: Path) -> float:
    """Estimate a recording's length without decoding it, to make shards of about equal size."""
    with suppress(OSError, soundfile.LibsndfileError):  # the transcriber will say what is wrong
        by_size = audio.stat().st_size / _BYTES_PER_SECOND
        if audio.suffix.lower() in (".wav", ".flac") and audio.is_file():
            return min(soundfile.info(os.fsencode(audio)).duration, 100 * by_size)  # a header may be wrong
        return by_size
    return 0.0


def recording_ids(inputs: Sequence[Path], faults: list[str]) -> dict[Path, str]:
    """Return each recording among these files and folders, and the id that `plm transcribe` gives it."""
    return _ids(_find(inputs, faults))


def _ids(recordings: dict[Path, Path]) -> dict[Path, str]:
    """They are the ids of `plm import`, except that namesakes which it would drop add their suffixes."""
    names = _distinct_names(recordings, str)
    ids = file_ids(names.values())
    return {audio: as_id(ids[name]) for audio, name in names.items()}


def _find(inputs: Sequence[Path], faults: list[str]) -> dict[Path, Path]:
    """Return each recording, once, and its path within the folder that was named."""
    found: dict[str, tuple[Path, Path]] = {}
    for given in inputs:
        is_folder = os.path.isdir(given)  # noqa: PTH112  (Path's raises on a name that is too long)
        if not (is_folder or os.path.exists(given)):  # noqa: PTH110
            faults.append(f"{given}: no such file or folder")
            continue
        paths = list(filter(is_audio, find_files(given))) if is_folder else [given]
        if not paths:
            faults.append(f"{given}: holds no sound files")
        for path in paths:
            within = path.relative_to(given if is_folder else given.parent)
            found.setdefault(os.path.abspath(path), (path, within))  # noqa: PTH100  (links keep their names)
    return dict(found.values())


def _distinct_names(recordings: dict[Path, Path], fold: Callable[[str], str]) -> dict[Path, str]:
    """Return each one's path with no suffix. Those alike under `fold` add their folders or suffixes."""
    if not recordings:
        return {}
    whole = {audio: Path(os.path.abspath(audio)) for audio in recordings}  # noqa: PTH100
    parents = zip(*(path.parent.parts for path in whole.values()), strict=False)
    shared = next((i for i, parts in enumerate(parents) if len(set(parts)) > 1), None)
    shared = min(len(path.parent.parts) for path in whole.values()) if shared is None else max(shared, 1)
    choices = {}
    for number, (audio, within) in enumerate(recordings.items(), 1):
        longer = Path(*whole[audio].parts[shared:])
        paths = within.with_suffix(""), longer.with_suffix(""), longer, f"{longer}-{number}"
        choices[audio] = [Path(path).as_posix() for path in paths]
    while True:
        keys = {audio: fold(path_id(names[0])) for audio, names in choices.items()}
        counts = Counter(keys.values())
        clashing = [audio for audio, key in keys.items() if counts[key] > 1 and len(choices[audio]) > 1]
        if not clashing:
            return {audio: names[0] for audio, names in choices.items()}
        for audio in clashing:
            del choices[audio][0]
