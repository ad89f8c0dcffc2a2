"""Compare one phoneme LM for many languages with one each, and adapt it to new languages.

  0 download   2 pooled languages: ngram, small, large, multilingual   4 recognition
  1 text       3 adaptation: base, curves                              5 RESULTS.md

A language's text is its Babel pack, else a file that you name, else public text that is downloaded.
Finished jobs are skipped, and several runs may share a folder.

Example:
  plm multilingual --text jav=javanese.txt --only small --set small.passes=10
"""

import argparse
from pathlib import Path

from plm.cli.recipe import usable_cores
from plm.errors import InputError
from plm.pipeline.multilingual.results import PAGE
from plm.pipeline.multilingual.runner import RESULTS, STAGES, run_study
from plm.pipeline.multilingual.settings import DEFAULT_SETTINGS, read_study
from plm.pipeline.recipe.experiment import home_folder
from plm.pipeline.recipe.settings import parse_change

_NAMED_PATHS = {
    "text": ("ISO=FILE", "texts.{}", "a language's text, a sentence a line"),
    "posteriors": ("TASK=DIR", "recognition.{}.folder", "a recognition task's posteriors and lexicon"),
    "letters": ("TASK=DIR", "recognition.{}.letters", "its letter posteriors, if those are of phones"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    cores = usable_cores()
    add = parser.add_argument

    def repeated(name: str, metavar: str, summary: str) -> None:
        add(name, action="append", default=[], metavar=metavar, help=f"{summary}; may be repeated")

    add("--stage", type=int, choices=STAGES, default=0, metavar="N", help="start at stage N")
    add("--stop-stage", type=int, default=RESULTS, metavar="N", help="stop after stage N")
    repeated("--only", "JOBS", "a group, a job or a pattern: large, large/swa, 'curves/*/500'")
    add("--jobs", "--nj", type=int, default=cores, metavar="N", help="one core each (default: all cores)")
    repeated("--babel", "DIR", "a Babel pack")
    for option, (form, _, summary) in _NAMED_PATHS.items():
        repeated(f"--{option}", form, summary)
    add("--text-dir", metavar="DIR", help="holds the other languages' texts, as ISO.txt or in ISO/")
    add("--exp-dir", type=Path, metavar="DIR", help="for all output (default: exp/multilingual)")
    add("--settings", type=Path, default=DEFAULT_SETTINGS, metavar="FILE", help="in place of the recipe's")
    repeated("--set", "KEY=VALUE", "change one setting")
    add("--recipe", help=argparse.SUPPRESS)  # by which ./run.sh came here


def run(args: argparse.Namespace) -> None:
    if not 1 <= args.jobs <= 1024:
        raise InputError(f"--jobs {args.jobs}: give a number of cores from 1 to 1024")
    if not (stages := range(args.stage, min(args.stop_stage, RESULTS) + 1)):
        raise InputError(f"--stage {args.stage} comes after --stop-stage {args.stop_stage}")
    changes = [parse_change(text) for text in args.set]
    for option, (form, key, _) in _NAMED_PATHS.items():
        for text in getattr(args, option):
            name, _, path = text.partition("=")
            if not (name and path) or "." in name:
                raise InputError(f"--{option} {text}: expected {form}")
            changes.append((key.format(name), path))
    changes += [(key, value) for key, value in (("packs", args.babel), ("text_dir", args.text_dir)) if value]
    study, home = read_study(args.settings.resolve(), changes), home_folder()
    exp = (args.exp_dir or home / "exp" / "multilingual").resolve()
    run_study(study, exp, home / "download" / "multilingual", stages, only=args.only, processes=args.jobs)
    if RESULTS in stages:
        print((exp / PAGE).read_text(encoding="utf-8"), end="")
