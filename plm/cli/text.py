"""Print normalised sentences: one for each line of a plain text, or each verse of a Bible.

A Bible is USFM, USX, USFX, OSIS, Zefania, CES, Beblia, a SWORD module, JSON, a table or verse-per-line
text: a file, a zip or tar archive, or a folder such as a Paratext project. Only its verses come out.
An ELAN, Praat or FLEx file, or a folder of them, gives what was said, but for unchecked drafts.
A table may be a workbook. Files may be compressed; `-` is plain text on standard input.

Example: plm text bible.xml news.txt.gz --lang swa > sentences.txt
"""

import argparse
import sys
from functools import cache

from plm.cli.columns import add_column
from plm.cli.orthography import add_orthography, normaliser_from
from plm.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="texts or Bibles; - for a pipe")
    parser.add_argument("--keep-digits", action="store_true", help="keep the words that hold digits")
    parser.add_argument("--source", metavar="NAME", help="use the orthography's replacements for this source")
    add_column(parser, or_tier=True)
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    from plm.corpora.columns import Wanted
    from plm.corpora.text_sources import samples_of, source_of
    from plm.corpora.texts import Text
    from plm.text.conventions import work_out

    normaliser = normaliser_from(args)
    if args.source and args.source not in normaliser.sources:
        raise InputError(f"--source {args.source}: the orthography has no [sources.{args.source}]")
    texts = [Text(path, Wanted(normaliser.lang, args.column)) for path in args.files]
    normaliser, _ = work_out(normaliser, samples_of(texts, normaliser, args.source or ""))
    for_source = cache(normaliser.for_source)
    for text in texts:
        own = for_source(args.source or source_of(text.path, normaliser))
        for words in text.sentences(own, keep_digits=args.keep_digits):
            sys.stdout.buffer.write(f"{' '.join(words)}\n".encode())  # UTF-8 in any locale
    sys.stdout.buffer.flush()
