"""Decoding a file of posteriors into files of results."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from plm.acoustic.posteriors import Posteriors, read_posteriors
from plm.errors import InputError
from plm.files.guard import is_standard_output
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.lattice import Lattice
from plm.lattice.weights import mean_weights
from plm.pipeline.decoder import Decoder
from plm.pipeline.outputs import Output
from plm.pipeline.transcript import Transcript
from plm.progress import Progress
from plm.tasks.shards import Item, ShardWork, shard_results
from plm.tasks.slurm import uses_slurm
from plm.tasks.task import task_cores
from plm.text.transcripts import write_transcripts

log = logging.getLogger(__name__)

_WEIGHED = 32  # a lattice file's weights are the mean of this many first lattices' own

_CHUNK_BYTES = 1 << 24  # of posteriors in memory at a time
_REPORT_SECONDS = 10
_LATTICES, _REPORT = "lattices", "report.json"  # in a shard's folder


@dataclass
class DecodeReport:
    audio_seconds: float = 0.0
    search_seconds: float = 0.0  # wall time, without loading models and reading or writing files
    failed: dict[str, str] = field(default_factory=dict)  # each id's cause

    def add(self, other: "DecodeReport") -> None:
        self.audio_seconds += other.audio_seconds
        self.search_seconds += other.search_seconds
        self.failed |= other.failed


_Chunk = tuple[Iterable[tuple[str, Transcript]], DecodeReport]


def decode_file(
    decoder: Decoder,
    posteriors_path: str | Path,
    out: str | Path,
    *,
    lattices: str | Path | None = None,
    jobs: int = 1,
    outputs: Sequence[Output] = (),
    sources: Sequence[Path] | None = None,
    plain: bool = False,
    **words: Any,
) -> DecodeReport:
    """Write a Kaldi text file, of the running text or else of the `plain` words, and any further `outputs`.

    An utterance that cannot be decoded is left out and reported. If none can, nothing is written.
    With `sources`, the files that the decoder was made of, the work goes to Slurm if that is set up.
    """
    posteriors = read_posteriors(posteriors_path)
    write = partial(_write, decoder, len(posteriors), out, lattices, outputs, plain)
    if sources is None or not uses_slurm():  # threads share one copy of the models, so no pool is needed
        decoder.prepare(jobs)
        return write(_decode(decoder, posteriors, jobs, words, list(posteriors)))
    frame_bytes = np.dtype(np.float16).itemsize * len(decoder.tokens)
    items = [Item(key, posteriors.size(key) / frame_bytes * decoder.frame_seconds) for key in posteriors]
    work = _Decoding(decoder, Path(posteriors_path), sources, words)
    is_file = not is_standard_output(out) and (Path(out).is_file() or not Path(out).exists())
    place, names = (Path(out).parent, [out]) if is_file else (None, [posteriors_path])
    with shard_results(work, items, place, jobs if jobs > 1 else None, names=names) as chunks:
        return write(chunks)


def _decode(
    decoder: Decoder, posteriors: Posteriors, jobs: int, words: Mapping[str, Any], keys: Sequence[str]
) -> Iterator[_Chunk]:
    unread = deque(keys)
    while unread:
        arrays, size, report = {}, 0, DecodeReport()
        while unread and size < _CHUNK_BYTES:
            key = unread.popleft()
            try:
                arrays[key] = posteriors[key]
                size += arrays[key].nbytes
            except InputError as error:
                report.failed[key] = str(error)
        started = time.perf_counter()
        results = list(decoder.decode_all(arrays, jobs=jobs, **words))
        report.search_seconds = time.perf_counter() - started
        transcripts = []
        for key, result in results:
            if isinstance(result, InputError):
                report.failed[key] = f"{posteriors.path}: {key}: {result}"
            else:
                report.audio_seconds += arrays[key].shape[-2] * decoder.frame_seconds
                transcripts.append((key, result))
        yield transcripts, report


def _write(
    decoder: Decoder,
    total: int,
    out: str | Path,
    lattices: str | Path | None,
    outputs: Sequence[Output],
    plain: bool,
    chunks: Iterable[_Chunk],
) -> DecodeReport:
    report, hypotheses = DecodeReport(), {}

    def decoded() -> Iterator[tuple[str, Lattice]]:
        progress, unfinished = Progress(log, _REPORT_SECONDS), []
        for transcripts, own_report in chunks:
            report.add(own_report)
            for key, transcript in transcripts:
                hypotheses[key] = decoder.plain_words(transcript) if plain else transcript.text.split()
                if transcript.partial:
                    unfinished.append(key)
                for output in outputs:
                    output.add(key, transcript)
                yield key, transcript.lattice
            progress("%d of %d utterances are done", len(hypotheses), total, done=len(hypotheses) / total)
        if not hypotheses:
            raise InputError(next(iter(report.failed.values())))
        if unfinished:
            message = "%d utterances end in an unfinished word, left out; the first is %s"
            log.warning(message, len(unfinished), unfinished[0])

    if lattices is None:
        deque(decoded(), maxlen=0)
    else:
        pairs = decoded()
        first = list(islice(pairs, _WEIGHED))
        weights = mean_weights([lattice for _, lattice in first], decoder.settings.weights)
        write_lattices(lattices, chain(first, pairs), weights)
    write_transcripts(out, hypotheses)
    for output in outputs:
        output.write()
    return report


@dataclass(frozen=True)
class _Decoding(ShardWork[str, _Chunk]):
    """A shard is stored as its lattices, from which every output follows."""

    decoder: Decoder
    posteriors: Path
    sources: Sequence[Path]
    words: Mapping[str, Any]

    def settings(self) -> Sequence[Any]:
        decoder = self.decoder
        own = decoder.method, decoder.settings, decoder.frame_seconds, decoder.tokens.blank
        return [*own, self.posteriors, *self.sources, self.words]

    def open(self, stack: ExitStack) -> Callable[[Sequence[str]], Iterable[_Chunk]]:
        self.decoder.prepare(task_cores())
        return partial(_decode, self.decoder, read_posteriors(self.posteriors), task_cores(), self.words)

    def write(self, results: Iterable[_Chunk], folder: Path) -> None:
        report = DecodeReport()

        def lattices() -> Iterator[tuple[str, Lattice]]:
            for transcripts, own_report in results:
                report.add(own_report)
                yield from ((key, transcript.lattice) for key, transcript in transcripts)

        write_lattices(folder / _LATTICES, lattices())
        (folder / _REPORT).write_text(json.dumps(asdict(report)))

    def read(self, folder: Path) -> Iterable[_Chunk]:
        settings, report = self.decoder.settings, DecodeReport(**json.loads((folder / _REPORT).read_bytes()))
        yield ((key, Transcript(one, settings)) for key, one in read_lattices(folder / _LATTICES)), report
