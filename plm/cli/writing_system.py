"""The option that names FLEx's writing system, for every command that writes FLEx texts or LIFT."""

import argparse

from plm.errors import InputError
from plm.text.writing_systems import check_writing_system


def _code(tag: str) -> str:
    try:
        return tag and check_writing_system(tag)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_writing_system(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--writing-system",
        default="",
        type=_code,
        metavar="CODE",
        help=f"for FLEx, the code of your project's vernacular writing system (default: {default})",
    )
