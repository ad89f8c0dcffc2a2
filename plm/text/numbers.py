"""Spelling whole numbers out in words. Swahili is the only language with rules."""

from collections.abc import Callable

import regex

_WHOLE_NUMBER = regex.compile(r"0|[1-9][0-9]{0,8}|[1-9][0-9]{0,2}(,[0-9]{3}){1,2}")

_SWAHILI_UNITS = "sifuri moja mbili tatu nne tano sita saba nane tisa"
_SWAHILI_TENS = "kumi ishirini thelathini arobaini hamsini sitini sabini themanini tisini"
_SWAHILI_POWERS = {1_000_000: "milioni", 1000: "elfu", 100: "mia"}


def _swahili(number: int) -> str:
    """Spell a number in Swahili's counting forms, which agree with no noun class."""
    parts = []
    for power, name in _SWAHILI_POWERS.items():
        count, number = divmod(number, power)
        if count:
            parts.append(f"{name} {_swahili(count)}")
    tens, units = divmod(number, 10)
    if tens:
        parts.append(_SWAHILI_TENS.split()[tens - 1])
    if units or not parts:
        parts.append(_SWAHILI_UNITS.split()[units])
    return f"{' '.join(parts[:-1])} na {parts[-1]}" if len(parts) > 1 else parts[0]


_READERS: dict[str, Callable[[int], str]] = {"swa": _swahili, "swh": _swahili}


def spell_numbers(text: str, lang: str) -> str:
    """Normalised `text` with each whole number in its likeliest reading, which may not be the speaker's."""
    if lang not in _READERS:
        return text
    return " ".join(
        _READERS[lang](int(word.replace(",", ""))) if _WHOLE_NUMBER.fullmatch(word) else word
        for word in text.split()
    )
