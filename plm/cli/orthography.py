"""The options that choose a normalisation, for every command that has one."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from plm.errors import InputError

if TYPE_CHECKING:
    from plm.text.normalise import Normaliser


def pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not (old and equals):
        raise argparse.ArgumentTypeError(f"expected OLD=NEW, found {text!r}")
    return old, new


def add_orthography(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("normalisation")
    group.add_argument("--lang", metavar="ISO3", help="ISO 639-3 code, such as swa")
    group.add_argument("--orthography", metavar="TOML", help="your letters, tone marks and replacements")
    group.add_argument("--marks", default="", help='punctuation that counts as letters, such as "\':"')
    group.add_argument("--strip-accents", action="store_true", help="fold é to e and ñ to n")
    group.add_argument(
        "--word-list",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a word list or dictionary that cuts a script without spaces; repeats",
    )
    for option, what in (("--replace", "a whole word"), ("--respell", "letters inside words")):
        group.add_argument(
            option, type=pair, action="append", default=[], metavar="OLD=NEW", help=f"replace {what}; repeats"
        )


def normaliser_from(args: argparse.Namespace) -> "Normaliser":
    from plm.text.orthography import make_normaliser

    if not (args.lang or args.orthography):
        raise InputError("text is normalised only for a language; add --lang or --orthography")
    normaliser = make_normaliser(**_given(args))
    if not args.word_list:
        return normaliser

    from plm.lexicon.word_lists import with_word_lists

    return with_word_lists(normaliser, args.word_list, columns=getattr(args, "column", ()))


def asks_to_normalise(args: argparse.Namespace) -> bool:
    return bool(_given(args) or args.word_list)


def optional_normaliser(args: argparse.Namespace) -> "Normaliser | None":
    """Return the normaliser for transcripts, or None if no option asks for one."""
    if not asks_to_normalise(args):
        return None

    from plm.text.normalise import TRANSCRIPTS

    return normaliser_from(args).for_source(TRANSCRIPTS)


def _given(args: argparse.Namespace) -> dict[str, object]:
    options = {name: getattr(args, name) for name in ("lang", "orthography", "marks", "strip_accents")}
    options |= {"replacements": dict(args.replace), "respellings": dict(args.respell)}
    return {name: value for name, value in options.items() if value}
