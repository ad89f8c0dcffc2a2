"""Spellings that differ between sources, such as transcripts, a Bible and a dictionary."""

import json
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations

import regex

_SHOWN = 8
_LETTER = regex.compile(r"(?s).\p{M}*")
_ACCENTS = regex.compile(r"[\u0300-\u036f\u1dc0-\u1dff˥-˩'ʼʻꞌ-]")
_LOOK_ALIKES = str.maketrans("εєԑͻᴐǝәɩιıɡɑαʋυηɳаеіорсхуο", "ɛɛɛɔɔəəiiigaauuŋŋaeiopcxyo")
_PLAIN_KEYS = str.maketrans("ɛɔəɨʉɓɗƙŋ", "eoeiubdkn")  # what is typed for want of the letter

Pair = tuple[str, str]


def describe_differences(sources: Mapping[str, Counter[str]]) -> list[str]:
    """Describe how sources differ, in lines for a log, from each one's word counts.

    Suggested spellings are those of the earlier source.
    """
    if len(sources) < 2:
        return []
    letters = {name: Counter(_LETTER.findall("".join(counts))) for name, counts in sources.items()}
    lines = []
    for name, own in letters.items():
        others = {letter for other in letters if other != name for letter in letters[other]}
        if alone := [f"{letter} ({count})" for letter, count in own.most_common() if letter not in others]:
            shown = [*alone[:20], "…"] if len(alone) > 20 else alone
            lines.append(f"letters only in {name}: {' '.join(shown)}")
    for first, second in combinations(sources, 2):
        if pairs := _near_pairs(sources[second], sources[first]):
            examples = ", ".join(f"{old}/{new}" for old, new in pairs[:_SHOWN])
            lines.append(
                f"{second} and {first} differ only in accents, tone or look-alike letters "
                f"in {len(pairs)} words: {examples}"
            )
            lines += _suggestions(pairs, second, letters[second], letters[first])
    return lines


def _skeleton(word: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word)).translate(_LOOK_ALIKES).translate(_PLAIN_KEYS)


def _near_pairs(source: Counter[str], model: Counter[str]) -> list[Pair]:
    """Pair each word that only `source` has with a look-alike that only `model` has.

    A source that has both spellings tells two words apart, so those are no pair.
    """
    spelt = {_skeleton(word): word for word, _ in reversed(model.most_common()) if word not in source}
    own = (word for word, _ in source.most_common() if word not in model)
    return [(word, match) for word in own if (match := spelt.get(_skeleton(word)))]


def _suggestions(pairs: list[Pair], name: str, own: Counter[str], model: Counter[str]) -> Iterator[str]:
    """Suggest settings that mend the pairs.

    A letter is respelt everywhere only if the other source lacks it.
    """
    changes: Counter[Pair] = Counter()
    for pair in pairs:
        old, new = map(_LETTER.findall, pair)
        if len(old) == len(new):
            changes.update((a, b) for a, b in zip(old, new, strict=True) if a != b)
    commonest = [change for change, _ in changes.most_common()]
    respellings: dict[str, str] = {}
    for a, b in commonest:
        if a not in model:
            respellings.setdefault(a, b)
    if respellings:
        yield f"  to mend, under [sources.{name}] in the orthography: respellings = {_toml(respellings)}"
    if merged := {b: a for a, b in commonest if a in model and b not in own}:
        yield f"  {name} never writes these; to merge them in every source: respellings = {_toml(merged)}"
    rest = {
        a: b
        for a, b in pairs
        if not (respellings.keys() & _LETTER.findall(a) or merged.keys() & _LETTER.findall(b))
    }
    if rest:
        yield f"  if they are the same words, under [sources.{name}]: replacements = {_toml(rest)}"


def _toml(table: dict[str, str]) -> str:
    items = (" = ".join(json.dumps(side, ensure_ascii=False) for side in item) for item in table.items())
    return f"{{ {', '.join(list(items)[: 2 * _SHOWN])} }}"
