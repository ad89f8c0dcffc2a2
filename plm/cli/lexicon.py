"""Write `word phone phone …` lines for the words of texts, Bibles, word lists and lexicons.

A word in a lexicon keeps its pronunciations. The rest are pronounced by Epitran's rules for the language,
or spelt in letters if it has none. Words with digits or with a letter that has no rule are reported.

Example: plm lexicon bible.xml words.txt --lang swa --out lexicon.txt
"""

import argparse
import logging
from pathlib import Path

from plm.cli.orthography import add_orthography, normaliser_from, pair
from plm.corpora.texts import is_plain_text, read_sentences
from plm.errors import InputError
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.lexicon.entries import write_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.lang_dir import phones_of

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument("--out", required=True, type=Path, metavar="LEXICON")
    parser.add_argument(
        "--dictionary",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="a file to read as a lexicon, whatever its phones look like; repeats",
    )
    parser.add_argument(
        "--g2p", default="auto", help="auto (default), epitran, letters, or a table such as kaz-Cyrl-bab"
    )
    parser.add_argument(
        "--rule",
        type=pair,
        action="append",
        default=[],
        metavar="LETTERS=IPA",
        help="add a G2P rule; repeats",
    )
    add_orthography(parser)


def run(args: argparse.Namespace) -> None:
    if not args.files and not args.dictionary:
        raise InputError("name at least one text, word list or lexicon")
    normaliser = normaliser_from(args)
    dictionaries = [path for path in args.files if is_plain_text(path) and is_dictionary(path)]
    texts = [path for path in args.files if path not in dictionaries]
    if any(args.out.resolve() == path.resolve() for path in texts):
        raise InputError(f"{args.out}: is one of the texts; write the lexicon under another name")
    lexicon = read_dictionaries(args.dictionary + dictionaries, normaliser)
    words = {word for path in texts for sentence in read_sentences(path, normaliser) for word in sentence}
    lexicon |= pronounce(words - lexicon.keys(), normaliser, G2pOptions(args.g2p, dict(args.rule)))
    if not lexicon:
        raise InputError("no word could be pronounced; check --lang, add a --rule, or use --g2p letters")
    write_lexicon(args.out, lexicon)
    log.info("%s: %d words, %d phones", args.out, len(lexicon), len(phones_of(lexicon)))
