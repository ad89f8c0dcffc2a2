"""Working out an experiment's orthography from what was said."""

from collections.abc import Sequence
from typing import NamedTuple

from plm.lexicon.word_lists import with_word_lists
from plm.recipe.experiment import Experiment
from plm.recipe.settings import TRANSCRIPTS
from plm.text.conventions import Finding, work_out
from plm.text.normalise import Normaliser
from plm.text.unspaced import has_unspaced


class Found(NamedTuple):
    """These are the arguments of `OrthographyFiles.store`."""

    normaliser: Normaliser
    findings: list[Finding]
    is_unspaced: bool


def work_out_orthography(exp: Experiment, lines: Sequence[str], source: str = TRANSCRIPTS) -> Found:
    """The LM texts have no say, so that adding one changes no word that the acoustic model learnt."""
    declared, lexicon = exp.recipe.language, exp.recipe.lexicon
    if is_unspaced := any(map(has_unspaced, lines)):
        declared = with_word_lists(declared, lexicon.word_lists, lexicon.dictionaries, exp.recipe.columns)
    return Found(*work_out(declared, [(source, lines)], exp.orthography.earlier()), is_unspaced)
