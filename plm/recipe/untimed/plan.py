"""What an experiment has to align, as it is stored between the survey and the tasks that do it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from plm.aligning.batch import Job
from plm.annotations.document import Passage
from plm.corpora.corpus import Corpus, Record
from plm.files.formats import Format

FORMAT = Format("plan of alignment", 1)


@dataclass(frozen=True)
class Source:
    name: str  # of its alignment's folder
    path: Path
    jobs: list[Job]


@dataclass(frozen=True)
class Plan:
    sources: list[Source]
    needs_pretrained: bool  # there is too little transcribed speech to train an aligner on

    @property
    def jobs(self) -> list[Job]:
        return [job for source in self.sources for job in source.jobs]

    @property
    def audio_files(self) -> list[Path]:
        return [Path(file["source"]) for job in self.jobs for file in job.recording["sources"]]

    def write(self, path: Path) -> None:
        sources = [[one.name, str(one.path), one.jobs] for one in self.sources]
        FORMAT.write(path, sources=sources, needs_pretrained=self.needs_pretrained)

    @classmethod
    def read(cls, path: Path) -> Self:
        with FORMAT.checking(path):
            fields = FORMAT.read(path)
            sources = [
                Source(name, Path(place), [_job(*job) for job in jobs])
                for name, place, jobs in fields["sources"]
            ]
            return cls(sources, fields["needs_pretrained"])


def _job(recording: Record, stretches: list[tuple[Record, list[list[str]]]], source: str) -> Job:
    return Job(recording, [(record, [Passage(*one) for one in text]) for record, text in stretches], source)


def seconds_of(jobs: list[Job]) -> float:
    return sum(record["duration"] for job in jobs for record, _ in job.stretches)


def corpus_of(path: Path, jobs: list[Job]) -> Corpus:
    """Return a corpus of the jobs' recordings, with no utterances yet."""
    return Corpus(path, recordings={job.recording["id"]: job.recording for job in jobs})


def renamed(prefix: str, recording: Record, supervision: Record) -> tuple[Record, Record]:
    """Give both new ids, since those of several sources may be the same."""
    ids = {name: prefix + supervision[name] for name in ("id", "recording_id")}
    return recording | {"id": ids["recording_id"]}, supervision | ids
