"""Print normalised sentences: one for each line of a plain text, or each verse of a Bible.

A Bible is a SWORD module (a folder or a zip) or CES XML. Files may be compressed; `-` is standard input.

Example: plm text bible.xml news.txt.gz --lang swa > sentences.txt
"""

import argparse
import sys

from plm.cli.orthography import add_orthography, normaliser_from
from plm.corpora.texts import read_sentences


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--keep-digits", action="store_true", help="keep the words that hold digits")
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    normaliser = normaliser_from(args)
    for path in args.files:
        for words in read_sentences(path, normaliser, keep_digits=args.keep_digits):
            sys.stdout.buffer.write(f"{' '.join(words)}\n".encode())  # UTF-8 in any locale
    sys.stdout.buffer.flush()
