"""Find intents in the lattices of synthesised speech, and compare the lattice LM with its baselines.

  0 download   2 speech and posteriors   4 systems on our lattices       6 RESULTS.md, report.html
  1 text       3 decoder and lattices    5 the authors' test lattices

Finished tasks are skipped, and several runs may share a folder.

Example:
  plm snips --size small
"""

import argparse

from plm.cli.study import add_study_options, chosen_stages


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", choices=("full", "small"), default="full", help="small takes minutes (default: full)"
    )
    parser.add_argument("--corpus-dir", metavar="DIR", help="the corpus on disk, in place of the download")
    add_study_options(parser, "authors, systems/svm, 'systems/*/0'", "exp/snips or exp/snips_small")


def run(args: argparse.Namespace) -> None:
    from plm.options import parse_change
    from plm.recipe.experiment import home_folder
    from plm.studies.snips.runner import PAGE, RESULTS, STAGES, run_study
    from plm.studies.snips.settings import SIZES, read_study

    stages, changes = chosen_stages(args, STAGES), [parse_change(text) for text in args.set]
    if args.corpus_dir:
        changes.append(("corpus_dir", args.corpus_dir))
    study, home = read_study((args.settings or SIZES[args.size]).resolve(), changes), home_folder()
    name = "snips" if args.size == "full" else f"snips_{args.size}"
    exp = (args.exp_dir or home / "exp" / name).resolve()
    run_study(study, exp, home / "download" / "snips", stages, only=args.only, processes=args.jobs)
    if RESULTS in stages:
        print((exp / PAGE).read_text(encoding="utf-8"), end="")
