"""What `plm next` and `plm doubts` share."""

import argparse
from pathlib import Path


def add_sources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a project, a transcript, or a folder of them"
    )
    add("--out", type=Path, default="-", metavar="FILE", help="the table to write (default: standard output)")
    add(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="your own tier of transcripts, if the files have several; may repeat, and may hold * and ?",
    )
    add("--exp-dir", type=Path, metavar="DIR", help="the project's, if `plm train` was given one")
    add("--allow-code", action="store_true", help="allow a TorchScript model that you trust")
