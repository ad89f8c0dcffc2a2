"""Write a transcript in another format, such as a corrected ELAN file as a text for FLEx.

A FLEx text takes the tiers of transcripts, with their times and speakers. Drafts stay marked as unchecked.

Example: plm convert story.eaf --out story.flextext --writing-system mdw
"""

import argparse
from pathlib import Path

from plm.annotations.names import SUFFIXES
from plm.cli.writing_system import add_writing_system
from plm.errors import InputError
from plm.files.guard import claim


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a transcript in any format but plain text")
    add("--out", required=True, type=Path, metavar="FILE", help=f"ends in {', '.join(SUFFIXES.values())}")
    add("--tier", action="append", default=[], metavar="PATTERN", help="write only these tiers; repeats")
    add_writing_system(parser, "qaa")
    add("--force", action="store_true", help="replace the file if it exists")


def run(args: argparse.Namespace) -> None:
    from plm.annotations.files import convert

    claim(args.out, force=True)
    if args.out.is_file() and args.out.stat().st_size and not args.force:
        raise InputError(f"{args.out}: exists already; give --force to replace it")
    convert(args.file, args.out, tiers=args.tier, writing_system=args.writing_system)
