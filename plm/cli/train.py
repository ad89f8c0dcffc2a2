"""Train a model for `plm transcribe` from transcribed speech or an audio Bible, texts and a dictionary.

A run that was stopped resumes, and after a change only what depends on it is done again. After more
speech or corrections, the models go on from the last run's, whose acoustic model stays if it is the better.

Example:
  plm train --new mylang      writes mylang/settings.toml, for you to edit
  plm train --check mylang    reads the files, makes the orthography and lexicon, and estimates the time
  plm train mylang            writes mylang/exp/model
"""

import argparse
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from plm.cli.recipe import add_run_options, as_typed, describe_model
from plm.errors import InputError
from plm.progress import rough_time
from plm.tasks.cores import check_jobs
from plm.tasks.torchrun import is_main

if TYPE_CHECKING:
    from plm.recipe.experiment import Experiment


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("settings", metavar="SETTINGS", help="a TOML file, or a folder with a settings.toml")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--new", action="store_true", help="write a commented settings file there, and stop")
    only.add_argument("--check", action="store_true", help="stop before training, and estimate its time")
    only.add_argument(
        "--afresh", action="store_true", help="train as if there had been no earlier model, and keep none"
    )
    parser.add_argument(
        "--exp-dir", type=Path, metavar="DIR", help="for all output (default: exp, beside the settings)"
    )
    add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    from plm.options import parse_change
    from plm.recipe.advice import early_advice
    from plm.recipe.settings import find_settings, read_recipe
    from plm.recipe.train import model_experiment, train, write_template
    from plm.recipe.untimed.tasks import awaits_aligning

    if args.new:
        path = as_typed(write_template(Path(args.settings)))
        print(f"Wrote {path}. Name your language and files in it.\nNext: plm train --check {path}")
        return
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")  # or torch's idle threads slow a shared core to a crawl
    cores, settings = check_jobs(args.nj), find_settings(args.settings)
    recipe = read_recipe(settings, [parse_change(text) for text in args.set])
    exp = model_experiment(settings, recipe, args.exp_dir, cores, allow_code=args.allow_code)
    exp = replace(exp, aligns=not args.check, continues=not args.afresh)
    train(exp, prepare_only=args.check)
    if is_main() and args.check:
        print(*_describe_orthography(exp), sep="\n")
        if not awaits_aligning(exp):
            print(f"Spelling differences: {as_typed(exp.spelling_report)}\nLexicon: {as_typed(exp.lexicon)}")
        print(*_describe_costs(exp), *early_advice(exp), sep="\n")
        print("Next: the same command without --check")
    elif is_main():
        _print_runs(exp)
        print(f"Details: {as_typed(exp.results)}\n{describe_model(exp)}")


def _print_runs(exp: "Experiment") -> None:
    from plm.recipe.history import history_blocks
    from plm.report.markdown import markdown

    if blocks := [*history_blocks(exp)]:
        print(markdown(blocks[1:]).replace("`", ""))


def _describe_orthography(exp: "Experiment") -> list[str]:
    if exp.has_early_words:
        return ["Orthography: as release 0.3.0 read it"]
    files = exp.orthography
    whose = "as you edited it" if files.is_edited() else "for you to check and edit"
    found = [f"  {finding}" for finding in exp.worked_out.findings() if finding.examples]
    return [f"Orthography: {as_typed(files.draft)}, {whose}", *found]


def _describe_costs(exp: "Experiment") -> list[str]:
    from plm.recipe.estimate import estimate
    from plm.recipe.workload import workload
    from plm.training.device import best_device
    from plm.training.speed import measure_speed

    try:
        seconds, download, disk = estimate(exp, workload(exp), measure_speed(exp.cores))
    except InputError as error:  # the check itself needs no network
        return [f"Time: not known, and training would stop here: {error}"]
    parts = ", ".join(f"{part} {rough_time(time)}" for part, time in seconds.items())
    cores = f"{exp.cores} core{'s' if exp.cores > 1 else ''}"
    place = (
        f"on {cores}" if best_device().type == "cpu" else f"if it ran on {cores}, and far less on this GPU"
    )
    free = shutil.disk_usage(exp.folder).free
    return [
        f"Time: about {rough_time(sum(seconds.values()))} from the start {place} ({parts})",
        *([f"Download: {_gigabytes(download)}, once"] if download else []),
        f"Disk: up to {_gigabytes(disk)} more in {as_typed(exp.folder)}, "
        f"where {'only ' if free < disk + download else ''}{_gigabytes(free)} is free",
    ]


def _gigabytes(size: int) -> str:
    return f"{max(size / 1e9, 0.1):.1f} GB"
