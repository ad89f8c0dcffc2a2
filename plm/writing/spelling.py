"""From a normalised word back to the way it is typed. A form is used only if it normalises to its word."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from typing import Self

from plm.text.normalise import GLOTTAL_LETTERS, Normaliser

SMALL, TITLE, UPPER = "small", "title", "upper"

_LEAST_NAMES = 3  # that show a prefix
_MOST_RULES = 200  # that are tried

WordsOf = Callable[[str], list[str]]


@dataclass(frozen=True)
class Spelling:
    """The tables hold only what the rules do not give."""

    rules: list[list[str]] = field(default_factory=list)  # normalised letters, and what is typed for them
    decomposed: bool = False  # accents are characters of their own (NFD)
    forms: dict[str, str] = field(default_factory=dict)  # without capitals
    names: dict[str, str] = field(default_factory=dict)  # with capitals, such as uJesu
    phrases: dict[str, str] = field(default_factory=dict)  # several words that have one form, such as 21
    prefixes: list[str] = field(default_factory=list)  # that stay small in a name, the longest first

    def __post_init__(self) -> None:
        self.by_rule(
            "".join([*self.forms.values(), *self.names.values(), *self.phrases.values(), *self.prefixes])
        )

    def by_rule(self, word: str) -> str:
        for old, new in self.rules:
            word = word.replace(old, new)
        return unicodedata.normalize("NFD", word) if self.decomposed else word

    def form(self, word: str, case: str, words_of: WordsOf) -> str:
        """A word that no form gives, such as a hot word with its own capitals, stays as it is."""
        small = self.forms.get(word) or self.by_rule(word)
        if words_of(small) != [word]:
            small = word
        if case == SMALL:
            return small
        if (name := self.names.get(word)) and words_of(name) == [word]:
            return name
        if case == UPPER:
            return raised(small, words_of, every=True)
        prefix = next((one for one in self.prefixes if small.startswith(one) and small != one), "")
        return raised(small, words_of, start=len(prefix))

    @classmethod
    def learn(
        cls,
        typed: Mapping[tuple[str, str], int],
        names: Iterable[tuple[str, str]],
        normaliser: Normaliser,
        words_of: WordsOf,
    ) -> Self:
        """`typed` counts each word's forms. `names` has its forms with capitals, the most trusted first."""
        small = cache(lambda form: lowered(form, words_of))
        by_word: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (word, form), times in typed.items():
            by_word[word][small(form)] += times
        usual = {word: forms.most_common(1)[0][0] for word, forms in sorted(by_word.items())}
        phrases = {word: usual.pop(word) for word in list(usual) if " " in word}
        composed = {word: unicodedata.normalize("NFC", form) for word, form in usual.items()}
        apart = sum(
            (one != composed[w]) - (one != unicodedata.normalize("NFD", one)) for w, one in usual.items()
        )
        found = cls(_rules(composed, normaliser), apart > 0, phrases=phrases)
        found.forms.update({word: form for word, form in usual.items() if form != found.by_rule(word)})
        first: dict[str, str] = {}
        for word, name in names:
            if word not in first and small(name) == found.form(word, SMALL, words_of):
                first[word] = name
        found = replace(found, prefixes=_prefixes(first.values()))
        odd = {
            word: name for word, name in sorted(first.items()) if name != found.form(word, TITLE, words_of)
        }
        return replace(found, names=odd)


def _prefixes(names: Collection[str]) -> list[str]:
    """List those that several names have before their capital, as do most names that start so."""
    before = Counter("".join(takewhile(lambda letter: not letter.isupper(), name)) for name in names)
    frequent = [one for one, times in before.items() if times >= _LEAST_NAMES and any(map(str.islower, one))]
    kept: list[str] = []
    for prefix in sorted(frequent, key=lambda one: (-len(one), one)):
        starting = [name for name in names if name.lower().startswith(prefix)]
        if 2 * before[prefix] > sum(not name.startswith(tuple(kept)) for name in starting):
            kept.append(prefix)
    return kept


def _rules(usual: Mapping[str, str], normaliser: Normaliser) -> list[list[str]]:
    """Take one replacement after another, as long as it brings more words to their forms than it spoils."""
    wrong = {word: form for word, form in usual.items() if word != form}
    swaps = Counter(
        pair
        for word, form in wrong.items()
        if len(word) == len(form)
        for pair in zip(word, form, strict=True)
        if pair[0] != pair[1]
    )
    undone = [(normaliser.fold(new), old) for old, new in normaliser.respellings.items() if new]
    candidates = [*undone, *(pair for pair, _ in swaps.most_common(_MOST_RULES))]
    spelt, rules = {word: word for word in usual}, []

    def gain(rule: tuple[str, str]) -> int:
        changes = ((now, usual[word]) for word, now in spelt.items() if rule[0] in now)
        return sum(_nearer(now.replace(*rule), now, form) for now, form in changes)

    candidates = [rule for rule in dict.fromkeys(candidates) if gain(rule) > 0]
    for rule in sorted(candidates, key=lambda rule: (-len(rule[0]), -gain(rule))):
        if gain(rule) > 0:
            rules.append(list(rule))
            spelt = {word: now.replace(*rule) for word, now in spelt.items()}
    return rules


def _nearer(new: str, old: str, form: str) -> int:
    """Tell by 1, 0 or -1 whether `new` has more nearly the letters of `form` than `old` has."""
    far, was = ((Counter(one) - Counter(form) + (Counter(form) - Counter(one))).total() for one in (new, old))
    return (far < was) - (far > was)


def lowered(form: str, words_of: WordsOf) -> str:
    """Lower each capital that is not a letter of its own."""
    if form.islower() or (plain := form.lower()) == form:
        return form
    if "İ" not in form and words_of(plain) == words_of(form):
        return plain
    for place in range(len(form)):
        letter = form[place]
        form = _first_alike(form, place, {"I": "iı", "İ": "i"}.get(letter, letter.lower()[0]), words_of)
    return form


def raised(form: str, words_of: WordsOf, *, every: bool = False, start: int = 0) -> str:
    """Give the first letter from `start`, or each, its capital, unless that would be another letter."""
    for place in (place for place in _cased(form) if place >= start):
        letter = form[place]
        capital = letter.upper() if every else letter.title()
        form = _first_alike(form, place, "Iİ" if letter == "i" else [capital][: len(capital) == 1], words_of)
        if not every:
            break
    return form


def case_of(form: str, words_of: WordsOf) -> str:
    if lowered(form, words_of) == form:
        return SMALL
    return UPPER if form.isupper() and sum(map(str.isupper, form)) > 1 else TITLE


def _cased(form: str) -> Iterator[int]:
    return (n for n, one in enumerate(form) if one.upper() != one.lower() and one not in GLOTTAL_LETTERS)


def _first_alike(form: str, place: int, letters: Iterable[str], words_of: WordsOf) -> str:
    changed = (form[:place] + letter + form[place + 1 :] for letter in letters)
    return next((one for one in changed if words_of(one) == words_of(form)), form)
