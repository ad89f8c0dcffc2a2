"""Keeping a lexicon to one set of units, where a dictionary and a G2P each have their own."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import regex

from plm.lexicon.coverage import describe_misfit
from plm.lexicon.entries import Lexicon, Pronunciation
from plm.lexicon.lang_dir import phones_of
from plm.lexicon.rules import Rules, Speller, Spelt

ENOUGH_TO_LEARN = 200  # dictionary words

_STRAY = 0.01  # of their phones may be unknown to each other, where two sources use one set
_SAMPLE = 500  # dictionary words
_SHOWN = 8
_TONE = regex.compile(r"[˥-˩\u0300-\u0302\u0304\u030c\p{N}]")


def with_one_set(
    rules: Rules, analogy: Rules, dictionary: Lexicon, text: Counter[str], *, named: bool
) -> tuple[Rules, Lexicon]:
    """Return a G2P and the dictionary's entries, in the same units.

    Those are the dictionary's if it has enough words to teach them, and else those of `rules`. `text` holds
    the training words, and `named` says that the user chose the rules.
    """
    from plm.lexicon.nearest import nearest_phones  # here, since `plm lexicon --help` should load no NumPy

    sample = sorted(dictionary)[:: len(dictionary) // _SAMPLE + 1]
    ours = _phones(rules.spell, sample)
    theirs = [phone for word in sample for phones in dictionary[word] for phone in phones]
    inventory, given = {*ours, *_phones(rules.spell, chain(text, rules.spellings))}, phones_of(dictionary)
    is_large, is_within = len(dictionary) >= ENOUGH_TO_LEARN, _is_within(theirs, inventory)
    if is_within and _is_within(ours, given):
        return rules, dictionary

    others = Counter({word: count for word, count in text.items() if word not in dictionary})
    text = text | Counter(dictionary.keys())  # its words are in the lexicon too
    holds_most = 2 * others.total() <= text.total()
    if (is_large or holds_most) and not (named and rules.in_letters):
        ways = [analogy]
        if not rules.in_letters:
            fitted = Rules(f"{rules.name} in the dictionary's nearest phones", _fitted(rules.spell, given))
            ways.insert(is_large and not named, fitted)
        spell = _first_of([way.spell for way in ways])
        # A small dictionary that lacks letters of the text lacks their phones too.
        if is_large:
            fits = holds_most or not describe_misfit(spell, others, text)
        else:
            fits = not describe_misfit(analogy.spell, others, text)
            fits = fits and _merged(spell, rules.spell, dictionary, others) <= _STRAY * len(text)
        if fits:
            note = f"the dictionary's units are not those of {rules.name}, so other words take its units"
            return Rules(", or else ".join(way.name for way in ways), spell, notes=[note]), dictionary

    if toneless := {word for word, variants in dictionary.items() if _lacks_tones(word, variants, rules)}:
        note = f"{len(toneless)} of the dictionary's pronunciations lack their words' tones, and are not used"
        rules = replace(rules, notes=[*rules.notes, note])
        dictionary = {word: variants for word, variants in dictionary.items() if word not in toneless}
        given = phones_of(dictionary)
    strays = " ".join(sorted(given - inventory)[:_SHOWN])
    if not strays:
        return rules, dictionary
    nearest = {} if rules.in_letters else nearest_phones(given - inventory, inventory)
    kept: Lexicon = {}
    # Among other units, those that look like letters may stand for other sounds.
    for word, variants in dictionary.items() if is_within or not rules.in_letters else ():
        changed = (tuple(new for old in one for new in nearest.get(old, (old,))) for one in variants)
        if usable := list(dict.fromkeys(filter(inventory.issuperset, changed))):
            kept[word] = usable
    why = (
        "you named them"
        if named and rules.in_letters
        else "the dictionary has too few words to teach its own"
    )
    fates = [f"{old} becomes {' '.join(new)}" for old, new in sorted(nearest.items())[:_SHOWN]]
    if aside := len(dictionary) - len(kept):
        fates.append(f"the pronunciations of {aside} of its {len(dictionary)} words are not used")
    note = f"all words take the units of {rules.name}, since {why} ({strays}): {', '.join(fates)}"
    return replace(rules, notes=[*rules.notes, note]), kept


def _phones(spell: Speller, words: Iterable[str]) -> list[str]:
    return [phone for phones, unmapped in map(spell, words) if not unmapped for phone in phones]


def _merged(spell: Speller, plain: Speller, dictionary: Lexicon, others: Iterable[str]) -> int:
    """Count the `others` that would sound like a word from which the `plain` rules tell them apart."""
    first = {phones: word for word, variants in dictionary.items() for phones in variants}
    spelt = ((word, *spell(word)) for word in others)
    pairs = [(word, first.setdefault(phones, word)) for word, phones, unmapped in spelt if not unmapped]
    return sum(word != other and plain(word) != plain(other) for word, other in pairs)


def _lacks_tones(word: str, variants: Iterable[Pronunciation], rules: Rules) -> bool:
    def has_tone(phones: Iterable[str]) -> bool:
        return _TONE.search(unicodedata.normalize("NFD", "".join(phones))) is not None

    return not rules.in_letters and not any(map(has_tone, variants)) and has_tone(rules.spell(word)[0])


def _is_within(phones: Sequence[str], inventory: Collection[str]) -> bool:
    return sum(phone not in inventory for phone in phones) <= _STRAY * len(phones)


def _fitted(spell: Speller, inventory: Collection[str]) -> Speller:
    """Make a G2P that writes the nearest phones of `inventory`."""
    from plm.lexicon.nearest import nearest_phones  # here, since `plm lexicon --help` should load no NumPy

    @cache
    def nearest(phone: str) -> Sequence[str]:
        return (phone,) if phone in inventory else nearest_phones([phone], inventory).get(phone, ())

    def fitted(word: str) -> Spelt:
        phones, unmapped = spell(word)
        lacking = [phone for phone in phones if not nearest(phone)]
        return tuple(chain.from_iterable(map(nearest, phones))), unmapped or lacking

    return fitted


def _first_of(spellers: Sequence[Speller]) -> Speller:
    def spell(word: str) -> Spelt:
        for speller in spellers:
            phones, unmapped = speller(word)
            if phones and not unmapped:
                break
        return phones, unmapped

    return spell
