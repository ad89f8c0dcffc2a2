"""Rank the unchecked segments by what correcting them would teach the model, for each second of speech.

SOURCE is a project of `plm train`, an ELAN, Praat or JSON file with drafts, or a folder of them. Drafts with
doubted words that your checked text lacks come first. No audio is read and no model is run.

Examples:
  plm next mylang --minutes 10 --out next.tsv
  plm next transcripts/
"""

import argparse
import math
from itertools import takewhile

from plm.cli.correcting import add_sources
from plm.errors import InputError
from plm.files.guard import claim
from plm.files.sheets import write_sheet
from plm.files.signatures import SEGMENT_LIST


def configure(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    parser.add_argument(
        "--minutes", type=float, default=math.inf, metavar="N", help="list only so much speech (default: all)"
    )


def run(args: argparse.Namespace) -> None:
    from plm.correcting.ranking import rank_drafts
    from plm.recipe.projects import rank_in_project, split_sources

    if not args.minutes > 0:
        raise InputError(f"--minutes {args.minutes:g}: give a positive number")
    claim(args.out, SEGMENT_LIST)
    exp, sources = split_sources(args.sources, args.exp_dir, allow_code=args.allow_code)
    ranked = rank_in_project(exp, sources, args.tier) if exp else rank_drafts(sources, tiers=args.tier)
    if not ranked:
        raise InputError(
            f"{args.sources[0]}: has no unchecked drafts; `plm transcribe --format eaf` writes some"
        )
    listed = [*takewhile(lambda one: one.minutes <= args.minutes, ranked)] or ranked[:1]
    header = "file", "tier", "begin", "end", "text", "worth", "minutes"
    write_sheet(args.out, header, [(*one.place, *one[1:]) for one in listed])
