"""Decoding a file of posteriors into files of results."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plm.acoustic.posteriors import Posteriors, read_posteriors
from plm.errors import InputError
from plm.lattice.archive import write_lattices
from plm.lattice.lattice import Lattice
from plm.pipeline.decoder import Decoder
from plm.pipeline.outputs import Output
from plm.progress import Progress
from plm.text.transcripts import write_transcripts

log = logging.getLogger(__name__)

_CHUNK_BYTES = 1 << 24  # of posteriors in memory at a time
_REPORT_SECONDS = 10


@dataclass
class DecodeReport:
    audio_seconds: float = 0.0
    search_seconds: float = 0.0  # wall time, without loading models and reading or writing files
    failed: dict[str, str] = field(default_factory=dict)  # each id's cause


def _chunks(posteriors: Posteriors, report: DecodeReport) -> Iterator[dict[str, np.ndarray]]:
    chunk, size = {}, 0
    for key in posteriors:
        try:
            chunk[key] = posteriors[key]
            size += chunk[key].nbytes
        except InputError as error:
            report.failed[key] = str(error)
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = {}, 0
    yield chunk


def decode_file(
    decoder: Decoder,
    posteriors_path: str | Path,
    out: str | Path,
    *,
    lattices: str | Path | None = None,
    jobs: int = 1,
    outputs: Sequence[Output] = (),
    **words: Any,
) -> DecodeReport:
    """Write a Kaldi text file, and any further `outputs`.

    An utterance that cannot be decoded is left out and reported. If none can, nothing is written.
    """
    posteriors, report, hypotheses = read_posteriors(posteriors_path), DecodeReport(), {}
    decoder.warm_up(jobs)

    def decoded() -> Iterator[tuple[str, Lattice]]:
        progress, partial = Progress(log, _REPORT_SECONDS), []
        for chunk in _chunks(posteriors, report):
            started = time.perf_counter()
            results = list(decoder.decode_all(chunk, jobs=jobs, **words))
            report.search_seconds += time.perf_counter() - started
            for key, result in results:
                if isinstance(result, InputError):
                    report.failed[key] = f"{posteriors_path}: {key}: {result}"
                    continue
                report.audio_seconds += chunk[key].shape[-2] * decoder.frame_seconds
                hypotheses[key] = result.text.split()
                partial += [key] * result.partial
                for output in outputs:
                    output.add(key, result)
                yield key, result.lattice
            progress("%d of %d utterances are done", len(hypotheses), len(posteriors))
        if not hypotheses:
            raise InputError(next(iter(report.failed.values())))
        if partial:
            log.warning(
                "%d utterances end in an unfinished word, left out; the first is %s", len(partial), partial[0]
            )

    if lattices is None:
        deque(decoded(), maxlen=0)
    else:
        write_lattices(lattices, decoded(), decoder.settings.weights)
    write_transcripts(out, hypotheses)
    for output in outputs:
        output.write()
    return report
