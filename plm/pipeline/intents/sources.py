"""Gathering the intent classifier's examples from tables, lattice files, audio and typed sentences."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, tee
from pathlib import Path
from typing import TYPE_CHECKING, Self

from plm.audio.files import is_audio
from plm.errors import InputError, collect_faults
from plm.files.folders import find_files
from plm.files.ids import file_id
from plm.files.lines import read_lines
from plm.files.table import CsvTable, find_table, open_table
from plm.files.workbooks import is_workbook
from plm.intent import rows
from plm.intent.example import Example
from plm.lattice.formats.files import lattice_files, recognise_format
from plm.lattice.formats.names import WITH_WORD_IDS
from plm.lattice.lattice import Lattice
from plm.lattice.splicing import concatenate
from plm.lattice.weights import Weights, reweigh
from plm.progress import Progress
from plm.rescore.inputs import Inputs
from plm.rescore.nbest import SUFFIXES as NBEST_SUFFIXES

if TYPE_CHECKING:
    from plm.pipeline.transcriber import Transcriber

log = logging.getLogger(__name__)

MAX_SPEECH_SECONDS = 300  # in one recording

_LONGEST_PAUSE = 10.0  # seconds; a longer one is cut out before decoding
_UNKNOWN = (
    "is not audio, lattices or a table with the header id,text,label; give plain sentences as `- < FILE`"
)


@dataclass(frozen=True)
class SourceOptions:
    labels: str | Path | None = None  # for the examples that have none of their own
    words: str | Path | None = None  # the words.txt of Kaldi's or k2's word ids
    format: str | None = None  # of the lattice files; by default recognised from their content
    acoustic_scale: float | None = None  # in lattice files; by default 0.1 for Kaldi's, else 1
    scale: float | None = None  # of path scores; by default 1 / a stored LM weight, or a recogniser's own
    model: str | Path | None = None  # the recogniser for audio

    def __post_init__(self) -> None:
        if not all(0 < x <= 1000 for x in (self.acoustic_scale, self.scale) if x is not None):
            raise InputError("--acoustic-scale and --scale must be above 0, and at most 1000")


class Sources:
    """Users' data as examples. A bad row, lattice or recording is logged, kept in `faults`, and passed."""

    def __init__(self, options: SourceOptions | None = None) -> None:
        self.options = options or SourceOptions()
        self.faults: list[str] = []
        self._logged = 0  # of the faults
        self._labels = rows.read_labels(self.options.labels) if self.options.labels else {}
        self._open = ExitStack()
        self._transcriber: Transcriber | None = None

    def examples(self, paths: Sequence[str | Path]) -> Iterator[Example]:
        """One pass. A missing file, header or recogniser raises its error now, before any is read."""
        streams: list[Iterator[Example]] = []
        lattices: list[Path] = []
        audio: list[Path] = []
        for path in map(Path, paths):
            if str(path) != "-":
                path.stat()
            if any(map(is_audio, find_files(path) if path.is_dir() else [path])):
                streams += [] if audio else [self._recordings(audio)]  # their ids are chosen together
                audio.append(path)
                self._load_recogniser(path)
            elif not path.is_dir() and (stream := self._text(path)):
                streams.append(stream)
            else:
                files = lattice_files(path)
                if all(map(_is_surely_table, files)) and path.is_dir():
                    raise InputError(f"{path}: holds only tables; name those to read")
                lattices += files
                streams += [self._lattices(file, lattices) for file in files]
        return self._labelled(chain.from_iterable(streams), paths)

    def _labelled(self, examples: Iterable[Example], paths: Sequence[str | Path]) -> Iterator[Example]:
        count, progress = 0, Progress(log)
        try:
            for count, example in enumerate(examples, 1):
                self._log_faults()
                label = example.label or self._labels.get(example.id)
                yield example if label == example.label else replace(example, label=label)
                progress("read %d utterances so far", count)
        finally:
            self._log_faults()
        if paths and not count:
            raise InputError(f"{paths[0]}: holds no utterance that can be used")

    def _log_faults(self) -> None:
        for fault in self.faults[self._logged :]:
            log.warning("%s", fault)
        self._logged = len(self.faults)

    def _text(self, path: Path) -> Iterator[Example] | None:
        """The examples of a table or of typed sentences; None for what may be a lattice file."""
        is_named, is_pipe = _is_surely_table(path), str(path) == "-" or not path.is_file()
        if is_pipe and self.options.format and not is_named:
            return None
        (lines,) = tee(read_lines(path), 1)
        try:
            wanted = rows.COLUMNS, ["text", "audio"]
            table = find_table(path, copy(lines), *wanted) if is_pipe else open_table(path, *wanted)
        except InputError:
            if is_named or is_pipe:
                raise
            return None
        if table and (is_named or len(table.columns) > 1):
            if "audio" in table.columns and (self.options.model or "text" not in table.columns):
                self._load_recogniser(path)
                return self._audio_rows(table)
            return rows.table_examples(table, self.faults)
        if is_workbook(path):
            raise InputError(
                f"{path}: no sheet of this workbook has a `text` or `audio` column; "
                "head the columns id, text and label"
            )
        if is_named:
            raise InputError(f"{path}: has no `text` or `audio` column; start it with the line id,text,label")
        return self._sentences(path, lines) if is_pipe else None

    def _sentences(self, path: Path, lines: Iterable[tuple[int, str]]) -> Iterator[Example]:
        for number, line in lines:
            if line.strip():
                with collect_faults(self.faults):
                    lattice = rows.text_lattice(text := line.strip(), f"{path}:{number}")
                    yield Example(str(number), lattice, sentence=rows.as_sentence(text))

    def _lattices(self, path: Path, all_files: Sequence[Path]) -> Iterator[Example]:
        options = self.options
        try:
            inputs = Inputs(
                [path], words=options.words, format=options.format, acoustic_scale=options.acoustic_scale
            )
            rest = iter(inputs)
            pairs = chain([next(rest)], rest)
        except InputError as error:
            guessed = not (options.format or options.words) and _has_no_known_format(path)
            self.faults.append(f"{path}: {_UNKNOWN}" if guessed else str(error))
            return
        if inputs.format in WITH_WORD_IDS and not options.words:
            if any(lattice.label.any() for _, lattice in pairs):
                raise InputError(f"{path}: holds word ids, not words; give --words words.txt")
            self.faults.append(f"{path}: {_UNKNOWN}")  # a line and a blank one pass for an empty lattice
            return
        weights = inputs.weights or Weights()
        scale = inputs.acoustic_scale * (options.scale or 1 / max(weights.lm_weight, 1))
        prefix = f"{path.name}-" if inputs.format == "plf" and len(all_files) > 1 else ""
        for key, lattice in pairs:
            if inputs.acoustic_scale != 1:
                lattice = reweigh(lattice, inputs.scaled(weights))
            with collect_faults(self.faults):
                place = f"{path}: id {prefix + key!r}"
                yield Example(prefix + key, _checked(lattice, scale, place), source=str(path))
        self.faults += inputs.faults

    def _load_recogniser(self, path: Path) -> None:
        from plm.audio.speech_detection import SpeechOptions
        from plm.pipeline.transcriber import Transcriber

        if not self.options.model:
            raise InputError(f"{path}: audio needs a recogniser; name its model folder with --model")
        if not self._transcriber:
            speech = SpeechOptions(pause=_LONGEST_PAUSE)
            self._transcriber = self._open.enter_context(Transcriber(self.options.model, speech=speech))

    def _recordings(self, paths: Sequence[Path]) -> Iterator[Example]:
        from plm.pipeline.recordings import recording_ids

        for path, key in recording_ids(paths, self.faults).items():
            with collect_faults(self.faults):
                yield Example(key, self._recognise(path))

    def _audio_rows(self, table: CsvTable) -> Iterator[Example]:
        for row in table.rows(self.faults):
            with collect_faults(self.faults):
                if not row.cells["audio"]:
                    raise InputError(f"{row.place}: names no audio file")
                path = Path(table.path).parent / row.cells["audio"]
                key = rows.row_id(row._replace(cells={"id": file_id(path)} | row.cells))
                try:
                    lattice = self._recognise(path)
                except InputError as error:
                    raise InputError(f"{row.place}: {error}") from error
                yield Example(key, lattice, rows.row_label(row), str(table.path))

    def _recognise(self, path: Path) -> Lattice:
        assert self._transcriber
        lattices, begins, seconds = [], [], 0.0
        for segment in self._transcriber.segments(path):
            assert segment.lattice
            lattices.append(segment.lattice)
            begins.append(segment.begin)
            if (seconds := seconds + segment.end - segment.begin) > MAX_SPEECH_SECONDS:
                raise InputError(
                    f"{path}: holds over {MAX_SPEECH_SECONDS} s of speech; give each utterance its own file"
                )
        if not lattices:
            raise InputError(f"{path}: holds no speech")
        scale = self.options.scale or self._transcriber.decoder.settings.posterior_scale
        return _checked(concatenate(lattices, begins), scale, str(path))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()


def _is_surely_table(path: Path) -> bool:
    return not {".csv", ".tsv"}.isdisjoint(map(str.lower, path.suffixes[-2:])) or is_workbook(path)


def _has_no_known_format(path: Path) -> bool:
    try:
        return NBEST_SUFFIXES.isdisjoint(path.suffixes[-2:]) and recognise_format(path) == "kaldi-text"
    except InputError:
        return False


def _checked(lattice: Lattice, scale: float, place: str) -> Lattice:
    return rows.checked(replace(lattice, total=scale * lattice.total), place)
