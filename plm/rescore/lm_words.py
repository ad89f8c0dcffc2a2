"""The word that an LM is asked about, where a decoder passed capitals and punctuation through its own."""

from collections.abc import Callable

from plm.lattice.lattice import Label
from plm.lexicon.folding import PUNCTUATION
from plm.ngram.model import UNK, BackoffModel
from plm.text.pieces import BYTE_NAMES, as_characters


def lm_word(label: Label, knows: Callable[[str], bool]) -> str:
    """Return the label's word, or if the LM lacks it, the plainer form that its pronunciation spells.

    That form is empty for a mark that stands alone.
    """
    if not (bare := _bare(label.word)):
        return label.word if knows(label.word) else ""
    spelled = as_characters("".join(BYTE_NAMES.get(unit, unit) for unit in label.pronunciation))
    if _bare(spelled) != bare:
        return label.word
    return next(filter(knows, (label.word, spelled, spelled.upper())), label.word)


def word_id(model: BackoffModel, label: Label) -> int:
    """Return the model's number for a label, or -1 if it passes the model by."""
    word = label.word if label.word in model.ids else lm_word(label, model.ids.__contains__)
    return model.ids.get(word, UNK) if word else -1


def _bare(word: str) -> str:
    return PUNCTUATION.sub("", word).casefold()
