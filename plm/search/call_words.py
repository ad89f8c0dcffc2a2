"""The words of one call: more lexicon entries, and hot words and phrases. Nothing else is rebuilt."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from plm.arrays import ranges
from plm.errors import InputError
from plm.lattice.lattice import Label
from plm.lexicon.entries import Lexicon
from plm.lexicon.spelling import join_letters
from plm.search.bonuses import default_bonuses
from plm.search.options import MAX_BONUS, Phrase
from plm.search.phrase_tables import MOST_LENT, Spellings, build_phrases
from plm.search.phrases import Phrases, no_phrases
from plm.search.scores import SearchParams
from plm.search.searcher import Searcher, WordList

log = logging.getLogger(__name__)

_MOST_REACH = math.exp(2)  # how far past the threshold tokens are tried, unless a bonus needs more


@dataclass(frozen=True, eq=False)
class CallWords:
    """What a search needs of them, under any weights."""

    extra: WordList  # the entries that the lexicon lacks
    phrases: Phrases
    words: Sequence[str] = ()  # of the phrases, by number
    highest: float = 0.0  # of the bonuses
    lowest: float = 0.0
    favoured: int = 0  # how many are above 0

    @classmethod
    def none(cls, searcher: Searcher) -> "CallWords":
        return cls(searcher.no_extra, no_phrases())

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def widened(self, params: SearchParams) -> SearchParams:
        """Let a favoured word's tokens be tried, and a penalised word still have rivals when it ends."""
        if not self.words:
            return params
        highest = math.exp(min(self.highest, MOST_LENT))
        # A long list lends little for any one token.
        reach = max(min(highest / max(self.favoured, 1), _MOST_REACH), highest * params.floor, 1.0)
        floor = min(params.floor, math.exp(max(self.lowest, -MOST_LENT)))
        return params._replace(headroom=params.headroom * reach, floor=floor)

    def with_labels(self, labels: Sequence[Label]) -> "CallWords":
        """Append entries that only name a word. No prefix leads to them."""
        entries = self.extra.entries
        entries = replace(
            entries,
            words=[*entries.words, *(label.word for label in labels)],
            pronunciations=[*entries.pronunciations, *(label.pronunciation for label in labels)],
        )
        return replace(self, extra=replace(self.extra, entries=entries))


class _Finder:
    """Finds each listed word in the lexicon or among the new words, in any case, or else spells it."""

    def __init__(self, searcher: Searcher, new_words: Lexicon) -> None:
        self._searcher, self._new_words = searcher, new_words
        self._by_phones: dict[tuple[str, ...], str] = {}
        self.spelled: Lexicon = {}

    def _known(self, forms: Sequence[str]) -> str | None:
        listed = self._searcher.listed.first_entry
        return next((form for form in forms if form in self._new_words or form in listed), None)

    def __call__(self, word: str) -> str | None:
        """Return the word that `word` stands for, or None if it cannot be spelled."""
        searcher, forms = self._searcher, [*dict.fromkeys([word, word.lower(), word.upper()])]
        if known := self._known(forms):
            return known
        for form in forms:
            if phones := searcher.pronounce(form):
                if searcher.writer.speller is None:  # so equal letters make one word
                    if known := self._known([join_letters(phones)]):
                        return known
                    form = self._by_phones.setdefault(phones, form)
                self.spelled[form] = [phones]
                return form
        return None


def _beyond_lexicon(searcher: Searcher, words: Lexicon) -> Lexicon:
    units, extra = searcher.units, {}
    for word, variants in words.items():
        variants = [tuple(map(units.recase, phones)) for phones in variants]
        for phones in variants:
            if not units.can_spell(phones):
                raise InputError(f"the tokens cannot spell {word!r} as {' '.join(phones)!r}")
        extra[word] = [phones for phones in variants if phones not in searcher.lexicon.get(word, ())]
    return extra


def _spellings(lists: Sequence[WordList], words: Sequence[str], is_new: np.ndarray) -> Spellings:
    """Gather the words' entries, which are numbered through all the lists."""
    parts, first = [], 0
    for each in lists:
        spans = np.array([each.span(word) for word in words]).reshape(-1, 2)
        counts, offsets = spans[:, 1] - spans[:, 0], each.entries.offsets
        entries = ranges(spans[:, 0], counts)
        lengths = offsets[entries + 1] - offsets[entries]
        units = each.entries.units[ranges(offsets[entries], lengths)]
        parts.append((entries + first, np.repeat(np.arange(len(words)), counts), lengths, units))
        first += len(each.entries.words)
    entries, numbers, lengths, units = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(numbers, kind="stable")
    units = units[ranges((np.cumsum(lengths) - lengths)[order], lengths[order])]
    offsets = np.concatenate(([0], np.cumsum(lengths[order])))
    return Spellings(entries[order], numbers[order], units, offsets, is_new)


def call_words(
    searcher: Searcher, hot_words: Mapping[Phrase, float | None], new_words: Lexicon, *, is_closed: bool
) -> CallWords:
    """Index `new_words`, and the phrases with their bonuses in nats, where None stands for the default.

    A hot word joins the lexicon. One that is only penalised or only in a phrase costs what any new word does.
    If the search `is_closed` to new words, a favoured phrase's words join the lexicon too.
    """
    lexicon = _beyond_lexicon(searcher, new_words)
    find = _Finder(searcher, lexicon)
    found = {word: find(word) for word in dict.fromkeys(chain.from_iterable(hot_words))}
    names = {word: name for word, name in found.items() if name is not None}
    usable = {phrase: bonus for phrase, bonus in hot_words.items() if all(map(names.__contains__, phrase))}
    if lost := [" ".join(phrase) for phrase in hot_words if phrase not in usable]:
        log.warning(
            "left out %d of %d hot words, which the tokens cannot spell: %s%s",
            *(len(lost), len(hot_words), ", ".join(map(repr, lost[:5])), ", …" if lost[5:] else ""),
        )
    favoured = [phrase for phrase, bonus in usable.items() if bonus is None or bonus > 0]
    written = {names[phrase[0]]: phrase[0] for phrase in favoured if len(phrase) == 1}
    joining = {names[word] for phrase in favoured for word in phrase} if is_closed else written.keys()
    listed = {tuple(map(names.__getitem__, phrase)): bonus for phrase, bonus in usable.items() if bonus != 0}
    barred = find.spelled.keys() - joining if is_closed else set()
    listed = {phrase: bonus for phrase, bonus in listed.items() if barred.isdisjoint(phrase)}
    numbers = {word: number for number, word in enumerate(dict.fromkeys(chain.from_iterable(listed)))}

    lexicon |= {word: variants for word, variants in find.spelled.items() if word in numbers}
    extra = searcher.index(searcher.units.encode(lexicon))
    if not listed:
        return CallWords(extra, no_phrases())
    lists = searcher.listed, extra
    is_new = np.array([word in find.spelled and word not in joining for word in numbers])
    spellings = _spellings(lists, list(numbers), is_new)
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(listed)), np.int32)
    offsets = np.cumsum([0, *map(len, listed)])
    bonuses = np.array(list(listed.values()), np.float64).clip(-MAX_BONUS, MAX_BONUS)
    is_default = np.isnan(bonuses)
    count = int(np.count_nonzero(is_default | (bonuses > 0)))
    lm_ids = np.concatenate([each.words.lm_id for each in lists])
    bonuses[is_default] = default_bonuses(searcher, words, offsets, spellings, lm_ids, count)[is_default]
    phrases = build_phrases(words, offsets, bonuses, spellings, len(lm_ids))

    # A hot word comes out as it was written, so its entries may have others to name them.
    labels: list[Label] = []
    first = 0
    for each in lists:
        for word, writing in written.items():
            for entry in range(*each.span(word)) if writing != word else ():
                phrases.entries["name"][first + entry] = len(lm_ids) + len(labels)
                labels.append(Label(writing, each.entries.pronunciations[entry]))
        first += len(each.entries.words)
    extremes = float(bonuses.max()), float(bonuses.min())
    return CallWords(extra, phrases, list(numbers), *extremes, count).with_labels(labels)
