"""Building a lexicon from texts, word lists and dictionaries, for `plm lexicon` and for recipes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from plm.corpora.columns import Wanted
from plm.corpora.text_sources import count_words, samples_of, source_of
from plm.corpora.texts import Text
from plm.errors import InputError
from plm.lexicon.dictionaries import is_dictionary, normalise_dictionaries, open_dictionary
from plm.lexicon.entries import Lexicon, write_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.lexicon.headwords import HEADWORD_MARKS
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.nearest import fit_to_tokens
from plm.lexicon.pieces import train_pieces
from plm.lexicon.word_lists import find_word_lists, uncut, with_words
from plm.text.conventions import warn_if_uncut, work_out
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


def _read_sources(
    files: Sequence[Path], dictionaries: Sequence[Path], declared: Normaliser, columns: Sequence[str]
) -> tuple[Normaliser, Lexicon, dict[str, Counter[str]]]:
    """Return the orthography, the dictionaries' entries, and the word counts of each source of text."""
    wanted = Wanted(declared.lang, columns)
    found = [path for path in files if is_dictionary(path, wanted)]
    opened = [open_dictionary(path, declared, columns) for path in (*dictionaries, *found)]
    texts = [Text(path, wanted) for path in files if path not in found]
    samples = samples_of(texts, declared)
    headwords = [(DICTIONARY, dictionary.sample()) for dictionary in opened]
    normaliser, _ = work_out(declared, [*samples, *headwords], warns_if_uncut=False)
    if (set(normaliser.letter_marks) - set(declared.letter_marks)) & set(HEADWORD_MARKS):
        opened = [open_dictionary(dictionary.path, normaliser, columns) for dictionary in opened]
    whole = uncut(normaliser)
    known = normalise_dictionaries(opened, whole)
    lists = {text: count_words(text, whole) for text in find_word_lists(texts, known, whole)}
    normaliser = with_words(normaliser, chain(known, *lists.values()))
    warn_if_uncut(normaliser, samples)
    sources: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        sources[source_of(text.path, normaliser)] += (
            lists[text] if text in lists else count_words(text, normaliser)
        )
    return normaliser, known, sources


def make_lexicon(
    files: Sequence[Path],
    out: Path,
    normaliser: Normaliser,
    options: G2pOptions,
    *,
    dictionaries: Sequence[Path] = (),
    tokens: Tokens | None = None,
    columns: Sequence[str] = (),
) -> tuple[Lexicon, Normaliser]:
    """Return the lexicon, and the orthography as it was worked out from all the files.

    `files` may hold dictionaries too. Phones that `tokens` lacks become the nearest that it has.
    """
    normaliser, known, sources = _read_sources(files, dictionaries, normaliser, columns)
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
    return lexicon, normaliser
