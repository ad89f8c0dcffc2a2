"""What the recipes that are made of tasks share: choosing tasks by stage and by name, and running them."""

import logging
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from plm.errors import InputError
from plm.studies.study_tasks import run_tasks
from plm.tasks.task import Task, find_needs, with_needs

log = logging.getLogger(__name__)


def run_stages(
    title: str,
    tasks: Mapping[int, Sequence[Task]],
    stages: range,
    only: Sequence[str],
    exp: Path,
    processes: int,
) -> list[Task]:
    """Run the tasks of `stages` that `only` names, and what they need. Return every stage's tasks."""
    every = [task for stage in tasks.values() for task in stage]
    if wanted := [stage for stage in sorted(tasks) if stage in stages and tasks[stage]]:
        log.info("== Stage %s (%s)", ", ".join(map(str, wanted)), title)
        chosen = _matching([task for stage in wanted for task in tasks[stage]], only)
        run_tasks(with_needs(chosen, find_needs(every)), exp, processes)
    return every


def _matching(tasks: Sequence[Task], patterns: Sequence[str]) -> list[Task]:
    """Return the tasks that a pattern names, alone or by their group, or all if there is no pattern."""
    chosen: set[Task] = set()
    for pattern in patterns:
        if not (found := {task for task in tasks if fnmatchcase(f"{task.name}/", f"{pattern}/*")}):
            groups = ", ".join(dict.fromkeys(task.name.split("/")[0] for task in tasks)) or "none"
            raise InputError(f"--only {pattern}: these stages have no such task; their groups are {groups}")
        chosen |= found
    return [task for task in tasks if task in chosen or not patterns]
