"""A lexicon file from texts, word lists and dictionaries."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from plm.corpora.text_sources import count_words, source_of
from plm.errors import InputError
from plm.lexicon.dictionaries import is_dictionary, read_dictionaries
from plm.lexicon.entries import Lexicon, write_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.nearest import fit_to_tokens
from plm.lexicon.pieces import train_pieces
from plm.text.differences import describe_differences
from plm.text.normalise import DICTIONARY, Normaliser
from plm.text.tokens import read_tokens

log = logging.getLogger(__name__)


def trained_pieces(out: Path, options: G2pOptions) -> Path | None:
    """Where a new sentencepiece model goes, if one is needed."""
    return Path(f"{out}.model") if options.in_pieces and not options.piece_model else None


def make_lexicon(
    files: Sequence[Path],
    out: Path,
    normaliser: Normaliser,
    options: G2pOptions,
    *,
    dictionaries: Sequence[Path] = (),
    tokens: Path | None = None,
) -> Lexicon:
    """`files` may hold dictionaries too. Phones that `tokens` lacks become the nearest that it has."""
    units = read_tokens(tokens).units if tokens else None
    found = list(filter(is_dictionary, files))
    known = read_dictionaries([*dictionaries, *found], normaliser)
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path in files:
        if path not in found:
            sources[source_of(path, normaliser)] += count_words(path, normaliser)
    if known:
        sources[DICTIONARY].update(known.keys())
    for line in describe_differences(sources):
        log.warning("%s", line)

    counts = sum(sources.values(), Counter[str]())
    if trained := trained_pieces(out, options):
        train_pieces(counts, options.pieces, trained)
        options = replace(options, piece_model=trained)
    lexicon = pronounce(counts, normaliser, options, known)
    if not lexicon:
        raise InputError("no word could be pronounced; check --lang, add a --rule, or use --g2p letters")
    if units is not None and not (lexicon := fit_to_tokens(lexicon, units)):
        raise InputError(f"{tokens}: no word can be spelt in these tokens; choose the --g2p they came from")
    write_lexicon(out, lexicon)
    log.info("%s: %d words, %d phones", out, len(lexicon), len(phones_of(lexicon)))
    return lexicon
