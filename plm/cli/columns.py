"""The option that names a table's column, for every command that reads texts or dictionaries."""

import argparse


def add_column(parser: argparse.ArgumentParser, *, or_tier: bool = False) -> None:
    parser.add_argument(
        *(("--column", "--tier") if or_tier else ("--column",)),
        action="append",
        default=[],
        metavar="NAME",
        help="the column, sheet or tier to take, if a file has several (default: the language's); repeats",
    )
