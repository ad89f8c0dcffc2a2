"""Compare one phoneme LM for many languages with one each, and adapt it to new languages.

  0 download   2 pooled languages: ngram, small, large, multilingual   4 recognition
  1 text       3 adaptation: base, curves                              5 RESULTS.md, report.html

A language's text is its Babel pack, else a file that you name, else public text that is downloaded.
Finished tasks are skipped, and several runs may share a folder.

Example:
  plm multilingual --text jav=javanese.txt --only small --set small.passes=10
"""

import argparse

from plm.cli.study import add_repeated, add_study_options, chosen_stages
from plm.errors import InputError

_NAMED_PATHS = {
    "text": ("ISO=FILE", "texts.{}", "a language's text, a sentence a line"),
    "posteriors": ("NAME=DIR", "recognition.{}.folder", "a speech test's posteriors and lexicon"),
    "letters": ("NAME=DIR", "recognition.{}.letters", "its letter posteriors, if those are of phones"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_study_options(parser, "large, large/swa, 'curves/*/500'", "exp/multilingual")
    add_repeated(parser, "--babel", "DIR", "a Babel pack")
    for option, (form, _, summary) in _NAMED_PATHS.items():
        add_repeated(parser, f"--{option}", form, summary)
    parser.add_argument("--text-dir", metavar="DIR", help="holds the other texts, as ISO.txt or in ISO/")


def run(args: argparse.Namespace) -> None:
    from plm.options import parse_change
    from plm.recipe.experiment import home_folder
    from plm.studies.multilingual.results import PAGE
    from plm.studies.multilingual.runner import RESULTS, STAGES, run_study
    from plm.studies.multilingual.settings import DEFAULT_SETTINGS, read_study

    stages = chosen_stages(args, STAGES)
    changes = [parse_change(text) for text in args.set]
    for option, (form, key, _) in _NAMED_PATHS.items():
        for text in getattr(args, option):
            name, _, path = text.partition("=")
            if not (name and path) or "." in name:
                raise InputError(f"--{option} {text}: expected {form}")
            changes.append((key.format(name), path))
    changes += [(key, value) for key, value in (("packs", args.babel), ("text_dir", args.text_dir)) if value]
    study, home = read_study((args.settings or DEFAULT_SETTINGS).resolve(), changes), home_folder()
    exp = (args.exp_dir or home / "exp" / "multilingual").resolve()
    run_study(study, exp, home / "download" / "multilingual", stages, only=args.only, processes=args.jobs)
    if RESULTS in stages:
        print((exp / PAGE).read_text(encoding="utf-8"), end="")
