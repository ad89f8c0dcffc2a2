"""How many cores there are, and how many jobs a user may ask for."""

import os

from plm.errors import InputError

MAX_JOBS = 1024


def usable_cores() -> int:
    """Count the cores that this process may run on, which a scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def check_jobs(jobs: int) -> int:
    """Return `jobs`, if it is a number of threads or processes that can be started."""
    if not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"the number of jobs must be from 1 to {MAX_JOBS}, not {jobs}")
    return jobs
