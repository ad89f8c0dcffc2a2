"""What a text shows of its orthography. Each function looks for one convention, and weighs what it finds.

Evidence is a share of the running words, which stays the same as a corpus grows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import regex

from plm.text.normalise import GLOTTAL_LETTERS
from plm.text.unspaced import has_unspaced

_VOWELS = "aeiouyɛɔəɨʉɪʊɑæøœɯɤʌɐɒıεέωώàáâãäåèéêëìíîïòóôõöùúûüāēīōūǎěǐǒǔąęįǫųẽĩũẹịọụаеёиоуыэюяәөүі"
_VOWEL = rf"(?i:[{_VOWELS}])\p{{M}}*"
_SMALL = r"[\p{Ll}ʔ]\p{M}*"
_EDGES = regex.compile(r"^(?:(?![!|]'\p{L})[^\p{L}\p{N}])++|[^\p{L}\p{M}\p{N}\p{Sk}]++$")
_NOT_A_WORD = regex.compile(r"://|www\.|@.+\.\p{L}|&#?\w+;|.{80}")  # addresses and the remains of HTML

_QUOTATION = regex.compile(r"(?<![\p{L}\p{M}])'(?=\p{L})(?:[^']|(?<=[\p{L}\p{M}])'(?=\p{L}))*+'")
_CLOSING = regex.compile(r"[.,?!]'")
_TONE = r"\p{N}˥-˫"
_FINAL = regex.compile(rf"[\p{{L}}\p{{M}}][{_TONE}]{{0,3}}['ʼ](?![{_TONE}]{{0,3}}\p{{L}}|')")
_INITIAL = regex.compile(r"(?<![\p{L}\p{M}\p{N}˥-˫'!|])['ʼ]\p{Ll}")
_ELISION = regex.compile(rf"(?<![\p{{L}}\p{{M}}])(?:(?!{_VOWEL})\p{{L}}|[yY]){{1,3}}'(?= +{_VOWEL})")
_BEFORE_LETTER = rf"(?:'|[{_TONE}]{{1,3}}['ʼ]|['ʼ][{_TONE}]{{1,3}})"  # an apostrophe, and a tone beside it
_INNER = regex.compile(rf"[\p{{L}}\p{{M}}!|]{_BEFORE_LETTER}\p{{L}}")
_GLOTTAL = regex.compile(
    rf"(?:{_VOWEL}|(?i:[ptkqcxčƛłʷǀǁǂǃ!|]|ch|t[szlx])){_BEFORE_LETTER}(?!(?:s|t|d|m|ll|re|ve)$)\p{{L}}"
)
_GLOTTAL_LETTER = regex.compile(f"[{GLOTTAL_LETTERS}]")
_CLICKS = "!|/=#‡≠"
_CLICK = regex.compile(rf"^['\"“(]*+([{_CLICKS}])\1?'?(?!.*\w[/#]\W*$)\p{{L}}")

_SYLLABLES = regex.compile(r"(?:[^\p{N}]+\p{N}{1,3})+[^\p{N}]*|(?:\p{No}{1,3}[^\p{N}]+)+\p{No}{0,3}")
_TONE_DIGITS = ("012345", "⁰¹²³⁴⁵", "₀₁₂₃₄₅")
_TONE_LETTERS = regex.compile(r"[˥-˫\ua700-\ua716]")
_NAME = regex.compile(r"[\p{Ll}\p{M}'-]+\p{Lu}[\p{Ll}\p{M}]{3}[^\p{Lu}]*")  # eThekwini, iPhone

_FEW_LETTERS = 4  # digits that an alphabet may borrow


class Weight(IntEnum):
    NONE = 0
    SPLIT = 1
    CLEAR = 2


class Evidence(NamedTuple):
    weight: Weight
    value: str  # of the setting, if the convention holds
    words: Counter[str]  # those that show it
    share: float


NOTHING = Evidence(Weight.NONE, "", Counter(), 0.0)


class Sample:
    """Lines that are respelt, but have their capitals and punctuation.

    is_standard: the language has a standard spelling with none of these conventions, so they need more proof.
    """

    def __init__(self, lines: Sequence[str], *, is_standard: bool) -> None:
        self.lines, self.is_standard = lines, is_standard
        tokens = Counter(" ".join(lines).split())
        self.size = tokens.total()
        self.tokens = {
            token: count
            for token, count in tokens.items()
            if not _is_plain(token) and not (_NOT_A_WORD.search(token) or has_unspaced(token))
        }
        self.counts = tokens

    @cached_property
    def words(self) -> Counter[str]:
        """The tokens that are more than plain letters, without the punctuation at their edges."""
        words: Counter[str] = Counter()
        for token, count in self.tokens.items():
            if not _is_plain(word := _EDGES.sub("", token)):
                words[word] += count
        return words

    def find(self, *patterns: str) -> Counter[str]:
        """Count the words in which every pattern is found."""
        words = self.words
        for search in (regex.compile(pattern).search for pattern in patterns):
            words = Counter({word: count for word, count in words.items() if search(word)})
        return words

    def weigh(
        self, words: Counter[str], *, clear: float, split: float, is_plain: bool = False, value: str = ""
    ) -> Evidence:
        """`clear` and `split` are shares of the words. Plain evidence counts in any language."""
        share = words.total() / max(self.size, 1)
        if self.is_standard and not is_plain:
            clear = split = max(clear, 0.1, 20 / max(self.size, 1))
        weight = Weight((share >= split) + (share >= clear) if words else 0)
        return Evidence(weight, value, words, share)


def _is_plain(token: str) -> bool:
    return token.isalpha() and token[1:].islower() and "ʼ" not in token


def _at_most_split(evidence: Evidence) -> Evidence:
    return evidence._replace(weight=min(evidence.weight, Weight.SPLIT))


def _common(words: Counter[str], pattern: str, least: float) -> str:
    """The characters that the pattern finds, if each makes up this share of them all."""
    found: Counter[str] = Counter()
    for word, count in words.items():
        for character in regex.findall(pattern, word):
            found[character] += count
    return "".join(sorted(one for one, count in found.items() if count >= least * found.total()))


def apostrophes(sample: Sample) -> Evidence:
    """Glottal stops and ejectives, as against quotation marks and elision."""
    if _lettered(sample) and _glottal_spellings(sample).weight == Weight.CLEAR:
        # Other sources may have an apostrophe wherever this one has its letter.
        text = _GLOTTAL_LETTER.sub("ʼ", "\n".join(sample.lines))
        sample = Sample(regex.sub(r"(?<=\w)ʼ(?=\w)", "'", text).split("\n"), is_standard=sample.is_standard)
    unelided: Counter[str] = Counter()
    loose: Counter[str] = Counter()  # the tokens once quotation marks are gone too
    for line in sample.lines:
        if "'" in line or "ʼ" in line:
            unelided.update((rest := _ELISION.sub("", line)).split())
            loose.update(_QUOTATION.sub(_unquoted, rest).split())
    has_quotations = sum(n for token, n in sample.tokens.items() if _CLOSING.search(token)) > 2
    edges = {}
    for place, edge in (("final", _FINAL), ("initial", _INITIAL)):
        words: Counter[str] = Counter()
        for token, count in unelided.items():
            if token in sample.tokens and edge.search(token) and not (has_quotations and "ʼ" in token):
                # A word that nearly always has it is not being quoted, even if there is one to pair it with.
                is_fixed = count > 2 + 2 * sample.counts[token.strip("'")]
                words[token.strip('.,;:?!"“”()')] += count if is_fixed else loose[token]
        edges[place] = +words
    inner, glottal = sample.find(_INNER.pattern), sample.find(r"^\P{Lu}", _GLOTTAL.pattern)
    inside = sample.weigh(glottal, clear=0.002, split=0.0005, value="inner")
    if 2 * glottal.total() < sum(count for word, count in inner.items() if not word[0].isupper()):
        inside = _at_most_split(inside)
    # Less will do where nothing is quoted, or where it is a letter inside words.
    clear = 0.01 if has_quotations and inside.weight < Weight.CLEAR else 0.003
    final, initial = (
        sample.weigh(edges[place], clear=clear, split=clear / 3, value=place) for place in edges
    )
    if final.weight == initial.weight != Weight.NONE:
        words, share = final.words + initial.words, final.share + initial.share
        final = Evidence(final.weight, "anywhere", words, share)
    return max(final, initial, inside, key=lambda evidence: evidence.weight)


def _unquoted(match: regex.Match[str]) -> str:
    return match[0][1:-1]


def glottal_letter(sample: Sample) -> Evidence:
    """The ʻokina or the saltillo, as against another letter than the apostrophe, such as an ayin."""
    if _lettered(sample):
        return _glottal_spellings(sample)
    is_letter = apostrophes(sample).weight == Weight.CLEAR
    return Evidence(Weight.CLEAR, "'", Counter(), 0.0) if is_letter else NOTHING


def _lettered(sample: Sample) -> Counter[str]:
    return Counter({token: n for token, n in sample.counts.items() if _GLOTTAL_LETTER.search(token)})


def _glottal_spellings(sample: Sample) -> Evidence:
    """It is one letter if no word has an apostrophe, or if the same words are spelt both ways."""

    def spellings(tokens: Iterable[str]) -> set[str]:
        found = (regex.findall(r"[\w']*\w", regex.sub(f"[ʼ{GLOTTAL_LETTERS}]", "'", one)) for one in tokens)
        return {word.lower() for words in found for word in words if "'" in word}

    lettered = _lettered(sample)
    unquoted = _QUOTATION.sub(_unquoted, "\n".join(sample.lines)).split()
    own, typed = spellings(lettered), spellings({*unquoted} - lettered.keys())
    letter = "ʻ" if "ʻ" in _common(lettered, _GLOTTAL_LETTER.pattern, 0.5) else "ꞌ"
    evidence = sample.weigh(lettered, clear=0.002, split=0, value=letter if len(own) >= len(typed) else "'")
    is_one = 5 * len(own & typed) >= min(len(own), len(typed)) or 20 * len(typed) < len(own)
    has_both = any(regex.search(r"\w['ʼ]\w", token) for token in lettered)
    if sample.is_standard:
        return evidence._replace(weight=Weight.NONE)
    return evidence if is_one and not (has_both and not own & typed) else _at_most_split(evidence)


def clicks(sample: Sample) -> Evidence:
    """Clicks in typewriter signs, which start words, as against hashtags, clitics and /phonemes/."""
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for token, count in sample.tokens.items():
        if match := _CLICK.match(token):
            found[match[1]][token] += count
    sure = sample.weigh(found["!"] + found["|"], clear=0.02, split=0.005)
    value = "".join(mark for mark in _CLICKS if found[mark].total() > 0.03 * sure.words.total())
    return sure._replace(value=value)


def joiners(sample: Sample) -> Evidence:
    """Morpheme breaks, as against dashes and the hyphens of compounds."""
    broken = sample.find(r"[\p{L}\p{M}\p{Sk}]['\p{N}]{0,3}[-=~]'?\p{Ll}")
    marks = "-=~" if any("~" in word for word in broken) else "-="
    clitics = Counter({word: count for word, count in broken.items() if "=" in word})
    chains = Counter({word: count for word, count in broken.items() if len({*word.split("-")} - {""}) > 2})
    return max(
        sample.weigh(clitics, clear=0.002, split=0.0005, value=marks),
        sample.weigh(chains, clear=0.02, split=0.01, value=marks),
        NOTHING if sample.is_standard else sample.weigh(broken, clear=0.15, split=0.08, value=marks),
        key=lambda evidence: evidence.weight,
    )


def marks(sample: Sample) -> Evidence:
    """Other punctuation in the middle of words, such as a colon for length or @ for a vowel."""
    found: dict[str, Evidence] = {}
    taken = clicked.value if (clicked := clicks(sample)).weight == Weight.CLEAR else ""
    for mark in ":·@^+*!?|%$#&/↓↑":
        if mark in taken or not (every := sum(n for token, n in sample.tokens.items() if mark in token)):
            continue
        before = _VOWEL if mark in ":·" else _SMALL
        words = sample.find(rf"{before}{regex.escape(mark, special_only=False)}\p{{Ll}}", _VOWEL)
        evidence = sample.weigh(words, clear=0.02, split=0.01)
        # As a letter it would also stay on every word that it follows as punctuation.
        found[mark] = evidence if 3 * words.total() >= every else _at_most_split(evidence)
    weight = max((evidence.weight for evidence in found.values()), default=Weight.NONE)
    best = {mark: evidence for mark, evidence in found.items() if evidence.weight == weight}
    words = sum((evidence.words for evidence in best.values()), Counter[str]())
    return Evidence(weight, "".join(best), words, words.total() / max(sample.size, 1))


def tones(sample: Sample) -> Evidence:
    """Tone letters, and digits that follow syllables, as against verse numbers, footnotes and names."""
    words = sample.find(r"\p{N}", _VOWEL, rf"^(?:{_SYLLABLES.pattern})$", r"^(?!\p{N}+\p{Lu}|.*\p{P}\p{Nd})")
    seen = set(_common(words, r"\p{N}", 0.01))
    usual = {digit for digits in _TONE_DIGITS if seen & set(digits) for digit in digits[1:]}
    numbered = sample.weigh(words, clear=0.1, split=0.02, is_plain=True, value=" ".join(sorted(seen | usual)))
    patterns = {tone for word in words for tone in regex.findall(r"\p{N}+", word)}
    counts_things = len(seen) > 8 and numbered.share < 0.3  # as footnotes do
    if counts_things or (len(patterns) < 2 and all(map(str.isascii, patterns))):
        numbered = numbered._replace(weight=Weight.NONE)
    lettered = sample.find(_TONE_LETTERS.pattern)
    if not lettered or numbered.weight == Weight.CLEAR:
        return numbered
    floating = "#" if any(regex.search(r"\w#[˥-˩]", word) for word in lettered) else ""  # as in ʐwæ#˥
    letters = dict.fromkeys("˥˦˧˨˩" + _common(lettered, _TONE_LETTERS.pattern, 0) + floating)
    return sample.weigh(lettered, clear=0, split=0, is_plain=True, value=" ".join(letters))


def digits(sample: Sample) -> Evidence:
    """A few digits that stand among small letters, one at a time, such as 7 for a glottal stop."""
    words = sample.find(r"^\D*(?:\d(?!\d|\p{Lu})\D*)+$", _VOWEL, r"^(?!\d(?:st|nd|rd|th|e|er|o|a)$)")
    inner = Counter({w: count for w, count in words.items() if regex.search(r"[\p{L}\p{M}]\d\p{Ll}", w)})
    letters = _common(inner, r"\d", 0.05) or (_common(words, r"\d", 0.9) if len(words) > 1 else "")
    if not 0 < len(letters) <= _FEW_LETTERS:
        return NOTHING
    words = Counter({w: count for w, count in words.items() if set(regex.findall(r"\d", w)) <= set(letters)})
    return sample.weigh(words, clear=0.01, split=0.003, value=letters)


def capitals(sample: Sample) -> Evidence:
    """Capitals inside words, as against names after a prefix, in a text whose sentences start small."""
    words = sample.find(rf"{_SMALL}'?\p{{Lu}}", _VOWEL, r"^(?!.*\p{Lu}{3})")
    letters = _common(words, r"(?<=.)\p{Lu}", 0.005)
    evidence = sample.weigh(words, clear=0.01, split=0.005, value=letters)
    if 3 * sum(count for word, count in words.items() if not _NAME.fullmatch(word)) < words.total():
        return evidence._replace(weight=Weight.NONE)
    firsts = [first[0] for line in sample.lines if (first := regex.search(r"\p{L}", line))] if words else []
    others = sum(first.isupper() and first not in letters for first in firsts)
    return _at_most_split(evidence) if 4 * others > len(firsts) or len(letters) > 15 else evidence
