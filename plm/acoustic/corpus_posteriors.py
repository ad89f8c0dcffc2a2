"""Running any acoustic model over a corpus, for the folder that `plm tune` and `plm decode` read."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plm.acoustic.interface import Acoustic
from plm.acoustic.loading import open_acoustic
from plm.acoustic.posteriors import read_posteriors, write_posteriors
from plm.corpora.corpus import Corpus, Record
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.files.guard import claim_folder
from plm.progress import Progress
from plm.tasks.shards import Item, ShardWork, shard_results
from plm.tasks.task import task_cores
from plm.text.symbols import write_symbols
from plm.text.transcripts import write_transcripts
from plm.text.words import split_words

log = logging.getLogger(__name__)

POSTERIORS, TOKENS, REFERENCE = "posteriors.npz", "tokens.txt", "reference.txt"

_DESCRIPTION = "shard.json"
_MOST_READERS = 4  # threads that read audio; the network needs the other cores

_Recording = tuple[Record, list[Record]]  # with its supervisions


class _Shard(NamedTuple):
    posteriors: Iterable[tuple[str, np.ndarray]]
    symbols: Sequence[str]
    frame_seconds: float
    faults: list[str]  # of audio whose damage lies past its header; complete once `posteriors` has been read


@dataclass(frozen=True)
class PosteriorWork(ShardWork[_Recording, _Shard]):
    """The fields are the arguments of `open_acoustic`."""

    model: str | Path
    lang: str | None = None
    allow_code: bool = False
    bfloat16: bool = False

    def settings(self) -> Sequence[Any]:
        return [Path(self.model), self.lang, self.bfloat16]

    def open(self, stack: ExitStack) -> Callable[[Sequence[_Recording]], Iterable[_Shard]]:
        model = open_acoustic(self.model, lang=self.lang, allow_code=self.allow_code, bfloat16=self.bfloat16)
        return partial(_run_model, model)

    def write(self, results: Iterable[_Shard], folder: Path) -> None:
        [shard] = results
        write_posteriors(folder / POSTERIORS, shard.posteriors)
        (folder / _DESCRIPTION).write_text(json.dumps(shard[1:]))

    def read(self, folder: Path) -> Iterable[_Shard]:
        posteriors = read_posteriors(folder / POSTERIORS, may_be_empty=True)
        yield _Shard(posteriors.items(), *json.loads((folder / _DESCRIPTION).read_bytes()))


def _run_model(model: Acoustic, recordings: Sequence[_Recording]) -> list[_Shard]:
    from lhotse import Recording, SupervisionSegment  # here, since a run with workers needs no torch itself

    from plm.acoustic.utterances import utterance_audio

    faults: list[str] = []
    audio = utterance_audio(
        [Recording.from_dict(dict(recording)) for recording, _ in recordings],
        [SupervisionSegment.from_dict(dict(record)) for _, records in recordings for record in records],
        model.sample_rate,
        min(task_cores(), _MOST_READERS),
        faults,
    )
    return [_Shard(model.posteriors(audio), list(model.tokens.symbols), model.frame_seconds, faults)]


def export_posteriors(
    work: PosteriorWork, corpus: Corpus, out_dir: str | Path, jobs: int | None = None
) -> list[str]:
    """Fill `out_dir` with posteriors, tokens and any references.

    Utterances whose audio proves unreadable are dropped from `corpus`, and the causes are returned.
    """
    claim_folder(out_dir, marker=POSTERIORS)
    unread, faults = set(corpus.supervisions), list[str]()

    def posteriors(shards: Iterable[_Shard]) -> Iterator[tuple[str, np.ndarray]]:
        progress, total = Progress(log), len(unread)
        for shard in shards:
            for key, array in shard.posteriors:
                unread.remove(key)
                yield key, array
            faults.extend(shard.faults)
            progress("%d of %d utterances are done", total - len(unread), total, done=1 - len(unread) / total)
        if len(unread) == total:
            raise InputError(faults[0])

    with (
        shard_results(work, _items(corpus), Path(out_dir).resolve().parent, jobs, names=[out_dir]) as shards,
        atomic_folder(out_dir, marker=POSTERIORS) as aside,
    ):
        first = next(shards)
        write_posteriors(aside / POSTERIORS, posteriors(chain([first], shards)), first.frame_seconds)
        write_symbols(aside / TOKENS, first.symbols)
        for key in sorted(unread):
            corpus.drop(key, "the audio is unreadable")
        texts = {key: record.get("text") for key, record in corpus.supervisions.items()}
        if references := {key: split_words(text) for key, text in texts.items() if text}:
            write_transcripts(aside / REFERENCE, references)
    return faults


def _items(corpus: Corpus) -> list[Item[_Recording]]:
    by_recording = defaultdict(list)
    for record in corpus.supervisions.values():
        by_recording[record["recording_id"]].append(record)
    return [
        Item(
            (corpus.recordings[key], records),
            sum(record["duration"] for record in records),
            [Path(source["source"]) for source in corpus.recordings[key]["sources"]],
        )
        for key, records in by_recording.items()
    ]
