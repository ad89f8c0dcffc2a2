"""The options that `plm multilingual` and `plm snips` share."""

import argparse
from pathlib import Path

from plm.errors import InputError
from plm.tasks.cores import check_jobs, usable_cores


def add_repeated(parser: argparse.ArgumentParser, name: str, metavar: str, summary: str) -> None:
    parser.add_argument(
        name, action="append", default=[], metavar=metavar, help=f"{summary}; may be repeated"
    )


def add_study_options(parser: argparse.ArgumentParser, tasks: str, exp: str) -> None:
    """`tasks` are examples for --only, and `exp` is the usual folder."""
    add, cores = parser.add_argument, usable_cores()
    add("--stage", type=int, default=0, metavar="N", help="start at stage N")
    add("--stop-stage", type=int, metavar="N", help="stop after stage N")
    add_repeated(parser, "--only", "TASKS", f"a group, a task or a pattern: {tasks}")
    add("--jobs", "--nj", type=int, default=cores, metavar="N", help="one core each (default: all cores)")
    add("--exp-dir", type=Path, metavar="DIR", help=f"for all output (default: {exp})")
    add("--settings", type=Path, metavar="FILE", help="in place of the recipe's")
    add_repeated(parser, "--set", "KEY=VALUE", "change one setting")
    add("--recipe", help=argparse.SUPPRESS)  # by which ./run.sh came here


def chosen_stages(args: argparse.Namespace, stages: range) -> range:
    check_jobs(args.jobs)
    if args.stage not in stages:
        raise InputError(f"--stage {args.stage}: the stages are {stages[0]} to {stages[-1]}")
    if args.stop_stage is None:
        return stages[args.stage :]
    if args.stop_stage < args.stage:
        raise InputError(f"--stage {args.stage} comes after --stop-stage {args.stop_stage}")
    return stages[args.stage : args.stop_stage + 1]
