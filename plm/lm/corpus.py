"""What one language's models are trained on: its text as words and as phones, and its lexicon."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plm.errors import InputError
from plm.lexicon.entries import Lexicon, Pronunciation, read_lexicon
from plm.lexicon.folding import fold_for
from plm.lexicon.rules import split_letters
from plm.lexicon.units import Units
from plm.lm.text import MARKS, PhoneText, WordText, phone_symbols, read_word_text, to_phone_text
from plm.text.symbols import BOUNDARY
from plm.text.tokens import Tokens

MIN_WORDS = 100

Spell = Callable[[str], Pronunciation | None]


@dataclass(frozen=True, eq=False)
class LmData:
    words: WordText
    lexicon: Lexicon
    letters: bool  # whether its phones are the words' letters
    phones: PhoneText
    distinct: PhoneText  # without repeated lines: what the LSTM sees
    dev: PhoneText | None


def read_lm_data(
    texts: Sequence[str | Path],
    lexicon: str | Path | None,
    *,
    dev: str | Path | None = None,
    dev_lexicon: str | Path | None = None,
) -> LmData:
    """Read the texts as one, and pronounce it."""
    return pronounce(read_word_text(texts), lexicon, dev=dev, dev_lexicon=dev_lexicon)


def pronounce(
    words: WordText,
    lexicon: str | Path | None,
    *,
    dev: str | Path | None = None,
    dev_lexicon: str | Path | None = None,
    tokens: Tokens | None = None,
) -> LmData:
    """With no lexicon, each word is spelled by its letters, or by those of an acoustic model's `tokens`."""
    used = [words.vocabulary[word] for word in np.unique(words.words).tolist()]
    spell = _token_letters(tokens, used) if tokens else split_letters
    entries = read_lexicon(lexicon) if lexicon else letter_lexicon(used, spell)
    symbols = phone_symbols(entries, lexicon or words.source)
    phones = to_phone_text(words, entries, symbols)
    distinct = phones.without_repeats()
    if distinct.num_words < MIN_WORDS:
        raise InputError(
            f"{words.source}: too little text: {distinct.num_words} words of the lexicon, not counting "
            f"repeated lines; a language model needs at least {MIN_WORDS}"
        )
    held_out = None
    if dev:
        held_out = read_held_out(dev, dev_lexicon or lexicon, symbols, "the training lexicon", spell)
    return LmData(words, entries, not (lexicon or tokens), phones, distinct, held_out)


def _token_letters(tokens: Tokens, words: Sequence[str]) -> Spell:
    """Spell as the decoder does under an LM of these words: by code points, or by bytes where tokens are."""
    units = Units(tokens, set("".join(words)), split_pieces=True, fold=fold_for(tokens.texts, words))
    if 2 * (spelled := sum(map(bool, map(units.of_letters, words)))) <= len(words):
        raise InputError(
            f"the tokens can spell only {spelled} of the text's {len(words)} words; give a lexicon"
        )
    return units.of_letters


def letter_lexicon(words: Sequence[str], spell: Spell = split_letters) -> Lexicon:
    plain = (word for word in words if word not in MARKS and BOUNDARY not in word)
    return {word: [letters] for word in plain if (letters := spell(word))}


def read_held_out(
    text: str | Path,
    lexicon: str | Path | None,
    symbols: tuple[str, ...],
    owner: str | Path,
    spell: Spell = split_letters,
) -> PhoneText:
    """A text to score with the `symbols` of `owner`. With no lexicon, each word is spelled by its letters."""
    words = read_word_text([text])
    if not lexicon:
        spelled, known = letter_lexicon(words.vocabulary, spell), set(symbols)
        entries = {word: variants for word, variants in spelled.items() if known.issuperset(variants[0])}
        return to_phone_text(words, entries, symbols)
    entries = read_lexicon(lexicon)
    if unknown := set(phone_symbols(entries, lexicon)) - set(symbols):
        raise InputError(
            f"{lexicon}: {owner} does not know the phone {min(unknown)!r}; train with a lexicon that has it"
        )
    return to_phone_text(words, entries, symbols)
