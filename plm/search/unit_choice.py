"""Choosing the units in which tokens, a lexicon and the LMs meet."""

from collections.abc import Sequence
from itertools import islice

from plm.errors import InputError
from plm.lexicon.entries import Lexicon
from plm.lexicon.folding import fold_for, is_cased
from plm.lexicon.spelling import join_letters
from plm.lexicon.units import Units, sample_phones
from plm.lm.weights import BOUNDARY_ID, LstmWeights
from plm.text.pieces import BYTE
from plm.text.tokens import Tokens

_SAMPLE = 5000  # of a lexicon's words
_MOST = 0.9


def choose_units(
    tokens: Tokens, lexicon: Lexicon | None, lm_words: Sequence[str], lstm: LstmWeights | None
) -> Units:
    """Pieces are cut into letters, unless the LSTM is over whole pieces. `lm_words` may be a sample."""
    symbols = lstm.symbols[BOUNDARY_ID + 1 :] if lstm else ()
    is_over_pieces = tokens.are_pieces and any(_is_piece(tokens, symbol) for symbol in symbols)
    words, is_literal = lm_words or (["".join(symbols)] if lstm else []), True
    if lexicon:
        words = list(islice(lexicon, 0, None, len(lexicon) // _SAMPLE + 1))
        literal = sum(any(join_letters(x).lower() == word.lower() for x in lexicon[word]) for word in words)
        is_literal = literal >= _MOST * len(words)
    # Among phones, capitals and marks are sounds.
    folds = not is_over_pieces and (is_literal or tokens.are_pieces)
    # An LM that has both letter cases leaves the choice to the tokens.
    sample = symbols or (
        sample_phones(lexicon) if lexicon else () if is_cased(words) else set("".join(words))
    )
    fold = fold_for(tokens.texts, words) if folds else None
    units = Units(tokens, sample, split_pieces=not is_over_pieces, fold=fold)
    if lstm and units.split_pieces:
        _check_letters(units, symbols, words if lm_words or lexicon else [])
    elif lstm:
        _check_tokens(units, symbols)
    return units


def lstm_symbols(units: Units, lstm: LstmWeights) -> list[int]:
    """Return each unit's symbol in the LSTM. The one past its last stands for all that it lacks."""
    known = {symbol.translate(units.fold): i for i, symbol in enumerate(lstm.symbols)}
    known |= {symbol: i for i, symbol in enumerate(lstm.symbols)}
    return [known.get(name, len(lstm.symbols)) for name in units.names]


def _is_piece(tokens: Tokens, symbol: str) -> bool:
    """Tell whether it is a token that no LM of letters would have."""
    if symbol not in tokens.units or BYTE.fullmatch(symbol):
        return False
    text = tokens.texts[tokens.units[symbol]]
    return (len(symbol) > 1 and symbol != text.strip()) or (text == " " and not tokens.are_bytes)


def _check_letters(units: Units, symbols: Sequence[str], words: Sequence[str]) -> None:
    known = {symbol.translate(units.fold) for symbol in symbols}
    letters = [letter for word in words for letter in units.of_letters(word) or ()]
    missing = [letter for letter in letters if letter not in known]
    strange = [symbol for symbol in known if symbol and symbol not in units.names]
    if len(missing) > (1 - _MOST) * len(letters) or 2 * len(strange) > len(known):
        examples = " ".join([*dict.fromkeys(missing or sorted(strange))][:6])
        raise InputError(
            f"the LSTM's symbols are not the letters of these pieces ({examples} …); "
            "train it with `plm lm train --tokens`"
        )


def _check_tokens(units: Units, symbols: Sequence[str]) -> None:
    known = {symbol.translate(units.fold) for symbol in symbols}
    lacking = [name for name in units.names if name not in known]
    # A multilingual model has many more tokens than one language needs.
    if 2 * len(lacking) > len(units.names) and 2 * len(known & units.ids.keys()) <= len(known):
        raise InputError(
            f"the LM lacks {len(lacking)} of the {len(units.names)} tokens ({' '.join(lacking[:6])} …); "
            "train it with a lexicon that is written in these tokens"
        )
