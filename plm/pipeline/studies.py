"""What the recipes that are made of jobs share: choosing jobs by stage and by name, and running them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from plm.errors import InputError
from plm.pipeline.jobs import Job, run_jobs

log = logging.getLogger(__name__)


def run_stages(
    title: str,
    jobs: Mapping[int, Sequence[Job]],
    stages: range,
    only: Sequence[str],
    exp: Path,
    processes: int,
) -> list[Job]:
    """Run those of `stages` that `only` names, and what they need, in one pool. Return every stage's jobs."""
    every = [job for stage in jobs.values() for job in stage]
    if wanted := [stage for stage in sorted(jobs) if stage in stages and jobs[stage]]:
        log.info("== Stage %s (%s)", ", ".join(map(str, wanted)), title)
        chosen = _matching([job for stage in wanted for job in jobs[stage]], only)
        run_jobs(with_needs(chosen, every), exp, processes)
    return every


def _matching(jobs: Sequence[Job], patterns: Sequence[str]) -> list[Job]:
    """Those that a pattern names, itself or by a group; all, if there is no pattern."""
    chosen: set[Job] = set()
    for pattern in patterns:
        if not (found := {job for job in jobs if fnmatchcase(f"{job.name}/", f"{pattern}/*")}):
            groups = ", ".join(dict.fromkeys(job.name.split("/")[0] for job in jobs)) or "none"
            raise InputError(f"--only {pattern}: these stages have no such job; their groups are {groups}")
        chosen |= found
    return [job for job in jobs if job in chosen or not patterns]


def with_needs(chosen: Iterable[Job], jobs: Sequence[Job]) -> list[Job]:
    """`chosen`, and those of `jobs` that they wait for, however indirectly."""
    found = list(chosen)
    for job in found:
        found += [other for other in jobs if other not in found and job.needs(other)]
    return found
