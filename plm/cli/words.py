"""List the words of corrected files or other texts that a model's lexicon lacks, as LIFT or as a table.

Unchecked drafts and translations are left out. The commonest word comes first, and each has a sentence.

Example: plm words corrected/ --model exp/model --out new.lift
"""

import argparse
from pathlib import Path

from plm.cli.columns import add_column
from plm.cli.writing_system import add_writing_system
from plm.files import signatures
from plm.files.guard import claim


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="ELAN, Praat or FLEx files, their folder, or texts",
    )
    add("--model", required=True, type=Path, metavar="DIR", help="a model folder or a shared model")
    add("--out", required=True, type=Path, metavar="FILE", help="LIFT if it ends in .lift, or else a table")
    add_writing_system(parser, "the model's language")
    add_column(parser, or_tier=True)


def run(args: argparse.Namespace) -> None:
    from plm.pipeline.new_words import write_new_words

    claim(args.out, signatures.NEW_WORDS)
    write_new_words(args.files, args.model, args.out, columns=args.column, writing_system=args.writing_system)
