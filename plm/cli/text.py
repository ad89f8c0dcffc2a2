"""Print normalised sentences: one for each line of a plain text, or each verse of a Bible.

A Bible is USFM, USX, USFX, OSIS, Zefania, CES, Beblia, a SWORD module, JSON, a table or verse-per-line
text: a file, a zip or tar archive, or a folder such as a Paratext project. Only its verses come out.
A table may be a workbook. Files may be compressed; `-` is plain text on standard input.

Example: plm text bible.xml news.txt.gz --lang swa > sentences.txt
"""

import argparse
import sys

from plm.cli.columns import add_column
from plm.cli.orthography import add_orthography, normaliser_from
from plm.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="texts or Bibles; - for a pipe")
    parser.add_argument("--keep-digits", action="store_true", help="keep the words that hold digits")
    parser.add_argument("--source", metavar="NAME", help="use the orthography's replacements for this source")
    add_column(parser)
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    from plm.corpora.text_sources import source_of
    from plm.corpora.texts import read_sentences

    normaliser = normaliser_from(args)
    if args.source and args.source not in normaliser.sources:
        raise InputError(f"--source {args.source}: the orthography has no [sources.{args.source}]")
    for path in args.files:
        own = normaliser.for_source(args.source or source_of(path, normaliser))
        for words in read_sentences(path, own, keep_digits=args.keep_digits, columns=args.column):
            sys.stdout.buffer.write(f"{' '.join(words)}\n".encode())  # UTF-8 in any locale
    sys.stdout.buffer.flush()
