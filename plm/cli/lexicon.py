"""Write `word phone phone …` lines for the words of texts, Bibles, word lists and dictionaries.

A dictionary is Kaldi's, CMU's, LIFT, Toolbox or a table, and its pronunciations win. The other words are
pronounced by Epitran, by your own rule table, in letters, or in sentencepiece units. Words that are left out,
and spellings that differ between the files, are reported.

Examples:
  plm lexicon bible.xml words.txt --lang swa --out lexicon.txt --coverage dev.txt
  plm lexicon text.txt flex.lift --orthography orthography.toml --rule-table rules.csv --out lexicon.txt
"""

import argparse
from pathlib import Path

from plm.cli.columns import add_column
from plm.cli.orthography import add_orthography, normaliser_from, pair
from plm.errors import InputError
from plm.files.guard import claim
from plm.files.signatures import LEXICON, PIECES
from plm.lexicon.g2p import G2pOptions


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="texts, Bibles, word lists and dictionaries")
    add("--out", required=True, type=Path, metavar="LEXICON", help="the file to write")
    for option, kind, metavar, what in (
        ("--dictionary", Path, "FILE", "a file to read as a dictionary, whatever its phones look like"),
        ("--rule", pair, "LETTERS=IPA", "add a G2P rule"),
        ("--coverage", Path, "TEXT", "print how much of this text the lexicon covers"),
    ):
        add(option, type=kind, action="append", default=[], metavar=metavar, help=f"{what}; repeats")
    add(
        "--g2p",
        default="auto",
        help="auto (default), epitran, a table such as kaz-Cyrl-bab, letters, analogy or sentencepiece",
    )
    add("--rule-table", type=Path, metavar="FILE", help="your own rules: letters, then phones")
    add("--pieces", type=int, default=G2pOptions.pieces, help="sentencepiece units (default: %(default)s)")
    add("--piece-model", type=Path, metavar="FILE", help="use this sentencepiece model; else one is trained")
    add("--tokens", help="an acoustic model, or its tokens.txt; other phones become the nearest")
    add_column(parser, or_tier=True)
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    from plm.acoustic.loading import open_tokens
    from plm.corpora.columns import Wanted
    from plm.corpora.text_sources import count_words
    from plm.corpora.texts import Text
    from plm.lexicon.builder import make_lexicon, trained_pieces
    from plm.lexicon.coverage import describe_coverage

    if not args.files and not args.dictionary:
        raise InputError("name at least one text, word list or lexicon")
    normaliser = normaliser_from(args)
    options = G2pOptions(args.g2p, dict(args.rule), args.rule_table, args.pieces, args.piece_model)
    claim(args.out, LEXICON)
    claim(trained_pieces(args.out, options), PIECES)
    tokens = open_tokens(args.tokens) if args.tokens else None
    covered = [Text(path, Wanted(normaliser.lang, args.column)) for path in args.coverage]
    for text in covered:
        if not any(map(normaliser, text.first_lines)):  # found out before the lexicon is written
            raise InputError(f"{text.path}: holds no words")

    lexicon, normaliser = make_lexicon(
        args.files,
        args.out,
        normaliser,
        options,
        dictionaries=args.dictionary,
        tokens=tokens,
        columns=args.column,
    )
    for text in covered:
        words = count_words(text, normaliser, keep_digits=True)
        print(f"{text.path}: {describe_coverage(words, lexicon, normaliser)}")
