"""Run one stage of a recipe, skipping what is finished. ./run.sh and the scripts in steps/ call this.

In place of a stage, `exp-dir` checks the settings and prints the experiment's folder.

Example:
  plm stage data --recipe mboshi --corpus-dir corpora/mboshi --set features.mel_bins=40
"""

import argparse
import sys
from pathlib import Path

from plm.cli.recipe import add_run_options, describe_model
from plm.recipe.stages import STAGES
from plm.tasks.cores import check_jobs

_PATH_OPTIONS = {
    "corpus_dir": "a speech corpus already on disk, in place of the download",
    "bible": "a Bible already on disk, in place of the download",
    "acoustic_model": "any trained acoustic model, or its name on the hub, in place of training one",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("stage", choices=[*STAGES, "exp-dir"], help="the stage to run")
    parser.add_argument("--recipe", required=True, help="a folder under egs/, or a folder or settings file")
    for name, summary in _PATH_OPTIONS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar="PATH", help=summary)
    parser.add_argument("--exp-dir", type=Path, metavar="DIR", help="for all output (default: exp/<recipe>)")
    add_run_options(parser)


def run(args: argparse.Namespace) -> None:
    from plm.options import parse_change
    from plm.recipe.experiment import make_experiment
    from plm.recipe.runner import claim_experiment, run_stage
    from plm.recipe.settings import find_settings, read_recipe

    cores = check_jobs(args.nj)
    changes = [parse_change(text) for text in args.set]
    changes += [(name, getattr(args, name)) for name in _PATH_OPTIONS if getattr(args, name) is not None]
    settings = find_settings(args.recipe)
    exp = make_experiment(
        settings, read_recipe(settings, changes), args.exp_dir, cores, allow_code=args.allow_code
    )
    if args.stage == "exp-dir":
        claim_experiment(exp)
        print(exp.folder)
        return
    run_stage(exp, args.stage)
    if args.stage == STAGES[-1]:
        print(exp.results.read_text(encoding="utf-8"), end="")
        print(describe_model(exp), file=sys.stderr)
