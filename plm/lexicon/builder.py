"""Building a lexicon from texts, word lists and dictionaries, for `plm lexicon` and for recipes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from plm.corpora.columns import Wanted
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
from plm.text.tokens import Tokens

log = logging.getLogger(__name__)


def trained_pieces(out: Path, options: G2pOptions) -> Path | None:
    """Say where a new sentencepiece model goes, if one is needed."""
    return Path(f"{out}.model") if options.in_pieces and not options.piece_model else None


def report_spellings(texts: Mapping[str, Counter[str]], dictionary: Lexicon) -> list[str]:
    """Warn of the ways in which the texts and the dictionary differ in spelling, and return the warnings."""
    sources = dict(texts)
    if dictionary:
        sources[DICTIONARY] = sources.get(DICTIONARY, Counter()) + Counter(dictionary.keys())
    lines = list(describe_differences(sources))
    for line in lines:
        log.warning("%s", line)
    return lines


def check_pronounced(lexicon: Lexicon, advice: str) -> None:
    if not lexicon:
        raise InputError(f"no word could be pronounced; {advice}")


def make_lexicon(
    files: Sequence[Path],
    out: Path,
    normaliser: Normaliser,
    options: G2pOptions,
    *,
    dictionaries: Sequence[Path] = (),
    tokens: Tokens | None = None,
    columns: Sequence[str] = (),
) -> Lexicon:
    """`files` may hold dictionaries too. Phones that `tokens` lacks become the nearest that it has."""
    found = [path for path in files if is_dictionary(path, Wanted(normaliser.lang, columns))]
    known = read_dictionaries([*dictionaries, *found], normaliser, columns)
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for path in files:
        if path not in found:
            sources[source_of(path, normaliser)] += count_words(path, normaliser, columns=columns)
    report_spellings(sources, known)

    counts = sum(sources.values(), Counter(known.keys()))
    if trained := trained_pieces(out, options):
        spoken = Counter({word: count for word, count in counts.items() if not normaliser.is_number(word)})
        train_pieces(spoken, options.pieces, trained)
        options = replace(options, piece_model=trained)
    lexicon = pronounce(counts, normaliser, options, known)
    check_pronounced(lexicon, "check --lang, add a --rule, or use --g2p letters")
    if tokens is not None:
        lexicon = fit_to_tokens(lexicon, tokens.units)
        check_pronounced(lexicon, "none can be spelt in these --tokens, so choose the --g2p they came from")
    write_lexicon(out, lexicon)
    log.info("%s: %d words, %d phones", out, len(lexicon), len(phones_of(lexicon)))
    return lexicon
