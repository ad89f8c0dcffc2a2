"""Mark plm's drafts as right, so that they are trained on and scored against.

A draft that you have edited needs no mark. The files are changed in place, so close them in ELAN or Praat
first. There, typing yes on the tier `NAME checked` marks one draft.

Examples:
  plm mark story.eaf
  plm mark story.TextGrid --tier 'plm@Ana' --between 0 12:30
"""

import argparse
import logging
import re
from pathlib import Path

from plm.errors import InputError, collect_faults

log = logging.getLogger(__name__)


def _seconds(text: str) -> float:
    if not re.fullmatch(r"(\d{1,6}:){0,2}\d{1,9}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 75.5 or 1:15.5")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="ELAN, Praat or other files that plm wrote in")
    add(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="only this tier; may repeat, and hold * and ?",
    )
    add(
        "--between",
        action="append",
        default=[],
        nargs=2,
        type=_seconds,
        metavar=("BEGIN", "END"),
        help="only drafts that lie mostly between these times, as ELAN or Praat shows them; may repeat",
    )


def run(args: argparse.Namespace) -> int:
    from plm.annotations.marking import Choice, mark_file
    from plm.annotations.spans import Stretch

    choice = Choice(tuple(args.tier), tuple(map(Stretch._make, args.between)))
    for begin, end in choice.stretches:
        if end <= begin:
            raise InputError(f"--between {begin:g} {end:g}: the end must come after the beginning")
    faults: list[str] = []
    for path in args.files:
        with collect_faults(faults):
            marked, left = mark_file(path, choice)
            print(f"{path}: marked {marked} as right; {left} still unchecked")
    for fault in faults:
        log.error("plm mark: %s", fault)
    return int(bool(faults))
