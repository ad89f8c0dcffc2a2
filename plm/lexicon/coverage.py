"""How much of a text a lexicon holds, or a G2P can pronounce."""

import unicodedata
from collections import Counter
from collections.abc import Container

from plm.lexicon.rules import Speller
from plm.text.normalise import Normaliser

_MOST_LOST = 0.02  # of the running words
_MOST_FOREIGN = 0.2  # of the running words; a text with more in other scripts is written in several


def describe_coverage(counts: Counter[str], lexicon: Container[str], normaliser: Normaliser) -> str:
    missing = Counter({word: count for word, count in counts.items() if word not in lexicon})
    total, found = counts.total(), counts.total() - missing.total()
    line = (
        f"covers {found} of {total} words ({found / total:.2%}) "
        f"and {len(counts) - len(missing)} of {len(counts)} distinct ones"
    )
    if not missing:
        return line
    digits = sum(count for word, count in missing.items() if normaliser.is_number(word))
    commonest = ", ".join(f"{word[:40]} ({count})" for word, count in missing.most_common(8))
    return f"{line}; of the rest {digits} hold digits, and the commonest are {commonest}"


def describe_misfit(spell: Speller, words: Counter[str], text: Counter[str]) -> str:
    """Say what `spell` lacks, if it loses so many of `words` that it does not suit `text`, which holds them.

    Words in another script, such as names, are not enough to count against it unless they are many.
    """
    lost = {word: unmapped for word in words for phones, unmapped in [spell(word)] if unmapped or not phones}
    if sum(words[word] for word in lost) <= _MOST_LOST * text.total():
        return ""
    scripts: Counter[str] = Counter()
    for word, count in text.items():
        scripts.update(dict.fromkeys(_scripts(word), count))
    usual = {script for script, _ in scripts.most_common(1)}
    foreign = [word for word in lost if _scripts(word) - usual]
    if sum(words[word] for word in foreign) <= _MOST_FOREIGN * text.total():
        for word in foreign:
            del lost[word]
    if (share := sum(words[word] for word in lost) / text.total()) <= _MOST_LOST / 2:
        return ""
    lacking: Counter[str] = Counter()
    for word, unmapped in lost.items():
        lacking.update(dict.fromkeys(unmapped or word, words[word]))
    commonest = " ".join(letter for letter, _ in lacking.most_common(8))
    return f"{share:.0%} of the running words, for want of {commonest}"


def _scripts(word: str) -> set[str]:
    """Name the scripts of a word's letters, as the first words of their Unicode names do."""
    letters = (letter for letter in word if unicodedata.category(letter) in ("Ll", "Lu", "Lo"))
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in letters}
