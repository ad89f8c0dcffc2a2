"""From a transcript's words to an acoustic model's tokens."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from plm.aligning.graph import END, Spelling
from plm.aligning.options import UNKNOWN_LANGUAGE
from plm.lexicon.entries import Lexicon
from plm.lexicon.epitran_tables import tables_of
from plm.lexicon.folding import PUNCTUATION, fold_for
from plm.lexicon.g2p import MAX_WORD_CHARACTERS, G2pOptions, pronounce
from plm.lexicon.phone_sets import ENOUGH_TO_LEARN
from plm.lexicon.spelling import Analogy, join_letters
from plm.lexicon.units import Units
from plm.search.unit_choice import choose_units
from plm.text.markup import HOLE_MARK
from plm.text.normalise import Normaliser
from plm.text.romanising import romanise
from plm.text.tokens import Tokens
from plm.text.unspaced import has_unspaced


class TokenSpeller:
    """A word has the lexicon's pronunciations, or else one by its letters, by analogy or by G2P rules.

    A model of letters that comes with no lexicon hears a word romanised, if it lacks some of its letters.
    """

    def __init__(self, tokens: Tokens, lexicon: Lexicon, normaliser: Normaliser) -> None:
        self._tokens, self._lexicon, self._normaliser = tokens, lexicon, normaliser
        self._silent = str.maketrans("", "", f"'-{normaliser.silent_marks}")  # if the tokens lack them
        self._known: dict[str, Spelling] = {HOLE_MARK: []}
        self._sample = sorted(lexicon)[:: len(lexicon) // 4000 + 1]
        fold = fold_for(tokens.texts, self._sample) if self._in_letters else {}
        fold = {code: to for code, to in fold.items() if chr(code) not in normaliser.letter_marks}
        self._letters = Units(tokens, map(str.lower, tokens.units), split_pieces=True, fold=fold)
        self._phones = choose_units(tokens, lexicon, [], None) if lexicon else self._letters
        self._by_letter, self._by_phone = _Cuts(self._letters, tokens), _Cuts(self._phones, tokens)
        # The tokens that write only a space, or punctuation that no word has.
        self.separators = [token for token in tokens.units.values() if not self._letters.of_token[token]]

    def __call__(self, words: Collection[str]) -> dict[str, Spelling]:
        """A word that cannot be pronounced, such as a number, has an empty spelling."""
        new = {word for word in words if word not in self._known}
        for word in new:
            listed = self._lexicon.get(word) or self._lexicon.get(word.upper(), [])
            self._known[word] = self._by_phone(listed)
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
            ids = self._phones.ids
            return {w: self._by_phone([[p for p in guesses[w] if p in ids or p.isalpha()]]) for w in words}
        by_rule = {}
        if self._normaliser.lang != UNKNOWN_LANGUAGE:  # the tokens are phones, so letters never replace rules
            method = "epitran" if tables_of(self._normaliser.lang) else "letters"
            by_rule = pronounce(words, self._normaliser, G2pOptions(method))
        return {w: self._by_letter(by_rule.get(w, [])) or self._by_letters(w) for w in words}

    @cached_property
    def _in_letters(self) -> bool:
        """Tell whether the tokens are the orthography's own. If nothing shows that, IPA letters tell."""
        if self._sample and not self._tokens.are_pieces:
            literal = sum(join_letters(self._lexicon[w][0]).lower() == w.lower() for w in self._sample)
            return literal >= 0.9 * len(self._sample)
        return self._tokens.are_pieces or not set("ɡɾʃʒɹʁːʰ\u0361") & set("".join(self._tokens.units))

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
        return self._by_letter([units or ()])


class _Cuts:
    """Spells pronunciations in the tokens that write their units, however those cut them.

    A piece that marks a word's edge serves only there, unless the word has punctuation or is in a script
    without spaces: a tokenizer may take such a word for several.
    """

    def __init__(self, units: Units, tokens: Tokens) -> None:
        self._units, self._texts = units, tokens.texts
        self._tokens: dict[tuple[int, ...], list[int]] = {}
        for token, own in enumerate(units.of_token):
            self._tokens.setdefault(tuple(own), []).append(token)
        self._longest = max(map(len, self._tokens))

    def __call__(self, pronunciations: Iterable[Sequence[str]]) -> Spelling:
        """Put the variants that the tokens can spell side by side."""
        edges: list[tuple[int, int, int]] = []
        inner = 0  # the nodes inside earlier variants
        for units in filter(None, map(self._units.numbers, pronunciations)):
            nodes = [0, *range(inner + 1, inner + len(units)), END]
            edges += [(nodes[begin], nodes[end], token) for begin, end, token in self._pieces(units)]
            inner += len(units) - 1
        return edges

    def _pieces(self, units: tuple[int, ...]) -> list[tuple[int, int, int]]:
        """Return each token with the places between which it fits, if some cut of all the units has it."""
        word = "".join(self._units.names[unit] for unit in units)
        may_break = has_unspaced(word) or PUNCTUATION.search(word)
        found, reached = [], {0}
        for begin in filter(reached.__contains__, range(len(units))):
            for end in range(begin + 1, min(begin + self._longest, len(units)) + 1):
                for token in self._tokens.get(units[begin:end], ()):
                    text = self._texts[token]
                    breaks = (begin > 0 and text[0] == " ") or (end < len(units) and text[-1] == " ")
                    if may_break or not breaks:
                        found.append((begin, end, token))
                        reached.add(end)
        finishing = {len(units)}
        for begin, end, _ in reversed(found):
            if end in finishing:
                finishing.add(begin)
        return [piece for piece in found if piece[1] in finishing]
