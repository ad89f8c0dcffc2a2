"""The options that choose a normalisation, for every command that has one."""

import argparse

from plm.text.normalise import Normaliser


def pair(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not (old and equals):
        raise argparse.ArgumentTypeError(f"expected OLD=NEW, found {text!r}")
    return old, new


def add_orthography(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    group = parser.add_argument_group("normalisation")
    group.add_argument("--lang", required=required, metavar="ISO3", help="ISO 639-3 code, such as swa")
    group.add_argument("--marks", default="", help='punctuation that counts as letters, such as "\':"')
    group.add_argument("--strip-accents", action="store_true", help="fold é to e and ñ to n")
    for option, what in (("--replace", "a whole word"), ("--respell", "letters inside words")):
        group.add_argument(
            option, type=pair, action="append", default=[], metavar="OLD=NEW", help=f"replace {what}; repeats"
        )


def normaliser_from(args: argparse.Namespace) -> Normaliser:
    return Normaliser(
        args.lang,
        marks=args.marks,
        strip_accents=args.strip_accents,
        replacements=dict(args.replace),
        respellings=dict(args.respell),
    )
