"""The option that names a table's column, for every command that reads texts or dictionaries."""

import argparse


def add_column(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME",
        help="of a table with several texts, the column or sheet to take (default: the language's); repeats",
    )
