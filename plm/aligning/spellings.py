"""From a transcript's words to an acoustic model's tokens."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

from plm.aligning.graph import END, Spelling
from plm.aligning.options import UNKNOWN_LANGUAGE
from plm.lexicon.entries import Lexicon
from plm.lexicon.epitran_tables import tables_of
from plm.lexicon.g2p import MAX_WORD_CHARACTERS, G2pOptions, pronounce
from plm.lexicon.phone_sets import ENOUGH_TO_LEARN
from plm.lexicon.spelling import Analogy, join_letters
from plm.lexicon.units import Units, sample_phones
from plm.text.markup import HOLE_MARK
from plm.text.normalise import Normaliser
from plm.text.romanising import romanise
from plm.text.tokens import Tokens


class TokenSpeller:
    """A word has the lexicon's pronunciations, or else one by its letters, by analogy or by G2P rules.

    A model of letters that comes with no lexicon hears a word romanised, if it lacks some of its letters.
    """

    def __init__(self, tokens: Tokens, lexicon: Lexicon, normaliser: Normaliser) -> None:
        self._tokens, self._lexicon, self._normaliser = tokens, lexicon, normaliser
        self._silent = str.maketrans("", "", f"'-{normaliser.silent_marks}")  # if the tokens lack them
        self._known: dict[str, Spelling] = {HOLE_MARK: []}
        self._letters = Units(tokens, map(str.lower, tokens.units), split_pieces=False)
        self._letter_ids = _token_ids(self._letters)
        self._phone_ids = _token_ids(Units(tokens, sample_phones(lexicon), split_pieces=False))
        self._sample = sorted(lexicon)[:: len(lexicon) // 4000 + 1]

    def __call__(self, words: Collection[str]) -> dict[str, Spelling]:
        """A word that cannot be pronounced, such as a number, has an empty spelling."""
        new = {word for word in words if word not in self._known}
        for word in new:
            listed = self._lexicon.get(word) or self._lexicon.get(word.upper(), [])
            self._known[word] = _chains(listed, self._phone_ids)
        unlisted = [word for word in sorted(new) if not self._known[word]]
        self._known |= self._guess(
            [w for w in unlisted if not self._normaliser.is_number(w) and len(w) <= MAX_WORD_CHARACTERS]
        )
        return {word: self._known[word] for word in words}

    def _guess(self, words: Sequence[str]) -> dict[str, Spelling]:
        if not words or self._in_letters:
            return {word: self._by_letters(word) for word in words}
        if len(self._sample) >= ENOUGH_TO_LEARN:
            guesses = {word: self._analogy(word) for word in words}
            ids = self._phone_ids
            return {w: _chains([[p for p in guesses[w] if p in ids or p.isalpha()]], ids) for w in words}
        by_rule = {}
        if self._normaliser.lang != UNKNOWN_LANGUAGE:  # the tokens are phones, so letters never replace rules
            method = "epitran" if tables_of(self._normaliser.lang) else "letters"
            by_rule = pronounce(words, self._normaliser, G2pOptions(method))
        return {w: _chains(by_rule.get(w, []), self._letter_ids) or self._by_letters(w) for w in words}

    @cached_property
    def _in_letters(self) -> bool:
        """Tell whether the tokens are the orthography's own. If nothing shows that, IPA letters tell."""
        if self._sample and not self._tokens.marks_word_starts:
            literal = sum(join_letters(self._lexicon[w][0]).lower() == w.lower() for w in self._sample)
            return literal >= 0.9 * len(self._sample)
        return self._tokens.marks_word_starts or not set("ɡɾʃʒɹʁːʰ\u0361") & set("".join(self._tokens.units))

    @cached_property
    def _analogy(self) -> Analogy:
        return Analogy([word.lower() for word in self._sample], [self._lexicon[w][0] for w in self._sample])

    def _by_letters(self, word: str) -> Spelling:
        if self._normaliser.tones == "silent":
            word = self._normaliser.without_tones(word)
        units = self._letters.of_letters(word) or self._letters.of_letters(word.translate(self._silent))
        if not units and self._in_letters and not self._lexicon:
            roman = romanise(word, self._normaliser.lang)
            units = self._letters.of_letters(roman) or self._letters.of_letters(roman.replace("'", ""))
        if not units or not self._tokens.marks_word_starts:
            return _chains([units or ()], self._letter_ids)
        text = "".join(units)  # the model may cut it into pieces in any way
        longest = max(map(len, self._letter_ids))
        return [
            (begin, END if end == len(text) else end, self._letter_ids[text[begin:end]])
            for begin in range(len(text))
            for end in range(begin + 1, min(begin + longest, len(text)) + 1)
            if text[begin:end] in self._letter_ids
        ]


def _token_ids(units: Units) -> dict[str, int]:
    return {units.names[unit]: token for token, parts in enumerate(units.of_token) for unit in parts}


def _chains(pronunciations: Iterable[Sequence[str]], ids: dict[str, int]) -> Spelling:
    """Put the variants that the tokens can spell side by side."""
    edges: list[tuple[int, int, int]] = []
    for phones in pronunciations:
        if phones and all(phone in ids for phone in phones):
            nodes = [0, *range(len(edges) + 1, len(edges) + len(phones)), END]
            edges += [(*ends, ids[phone]) for ends, phone in zip(pairwise(nodes), phones, strict=True)]
    return edges
