"""Write `word phone phone …` lines for the words of texts, Bibles, word lists and dictionaries.

A dictionary is Kaldi's, CMU's, LIFT, Toolbox or CSV, and its pronunciations win. The other words are
pronounced by Epitran, by your own rule table, in letters, or in sentencepiece units. Words that are left out,
and spellings that differ between the files, are reported.

Examples:
  plm lexicon bible.xml words.txt --lang swa --out lexicon.txt --coverage dev.txt
  plm lexicon text.txt flex.lift --orthography orthography.toml --rule-table rules.csv --out lexicon.txt
"""

import argparse
import logging
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain
from pathlib import Path

from plm.cli.orthography import add_orthography, normaliser_from, pair, source_of
from plm.corpora.texts import read_sentences
from plm.errors import InputError
from plm.files.atomic import check_outputs
from plm.lexicon.coverage import describe_coverage
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.lexicon.entries import write_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.nearest import fit_to_tokens
from plm.lexicon.pieces import train_pieces
from plm.text.differences import describe_differences
from plm.text.normalise import DICTIONARY, Normaliser
from plm.text.tokens import read_tokens

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE")
    add("--out", required=True, type=Path, metavar="LEXICON")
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
    add("--tokens", type=Path, metavar="FILE", help="an acoustic model's; other phones become the nearest")
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    if not args.files and not args.dictionary:
        raise InputError("name at least one text, word list or lexicon")
    normaliser = normaliser_from(args)
    options = G2pOptions(args.g2p, dict(args.rule), args.rule_table, args.pieces, args.piece_model)
    trained = Path(f"{args.out}.model") if options.in_pieces and not options.piece_model else None
    given = args.rule_table, args.piece_model, args.tokens, args.orthography
    check_outputs([args.out, trained], [*args.files, *args.dictionary, *args.coverage, *given])
    tokens = read_tokens(args.tokens) if args.tokens else None
    covered = {path: _count(path, normaliser, keep_digits=True) for path in args.coverage}

    dictionaries = list(filter(is_dictionary, args.files))
    known = read_dictionaries(args.dictionary + dictionaries, normaliser)
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path in args.files:
        if path not in dictionaries:
            sources[source_of(path, normaliser)] += _count(path, normaliser)
    if known:
        sources[DICTIONARY].update(known.keys())
    for line in describe_differences(sources):
        log.warning("%s", line)

    counts = sum(sources.values(), Counter[str]())
    if trained:
        train_pieces(counts, options.pieces, trained)
        options = replace(options, piece_model=trained)
    lexicon = pronounce(counts, normaliser, options, known)
    if not lexicon:
        raise InputError("no word could be pronounced; check --lang, add a --rule, or use --g2p letters")
    if tokens and not (lexicon := fit_to_tokens(lexicon, tokens.units)):
        raise InputError(
            f"{args.tokens}: no word can be spelt in these tokens; choose the --g2p they came from"
        )
    write_lexicon(args.out, lexicon)
    log.info("%s: %d words, %d phones", args.out, len(lexicon), len(phones_of(lexicon)))
    for path, words in covered.items():
        print(f"{path}: {describe_coverage(words, lexicon)}")


def _count(path: Path, normaliser: Normaliser, *, keep_digits: bool = False) -> Counter[str]:
    own = normaliser.for_source(source_of(path, normaliser))
    return Counter(chain.from_iterable(read_sentences(path, own, keep_digits=keep_digits)))
