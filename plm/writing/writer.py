"""Writing a document's decoded words in a style. Normalising the text gives those words back."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from plm.annotations.document import Alternative, Document, Segment
from plm.lattice.word import Word
from plm.text.normalise import TRANSCRIPTS, Normaliser
from plm.text.unspaced import has_unspaced
from plm.writing import cues
from plm.writing.marks import JOINED, PLACE, Break, sentences, usual_gap
from plm.writing.spelling import SMALL, UPPER, Spelling, raised
from plm.writing.style import Style
from plm.writing.timing import END, INSIDE, TURN, Gap, voices

_WORDS_WEIGHT = 0.7  # of what the words tell of a break, against what the pause tells
_INTERRUPTED = 0.35  # seconds; a voice that pauses for less has not given up its turn


class _Choice(NamedTuple):
    """How to write one word, and what follows it."""

    word: str
    case: str = SMALL
    edges: str = PLACE
    opener: str = ""
    mark: str = ""
    kind: Break = Break.NONE


class Writer:
    """`Writer(style, normaliser)(document)`"""

    def __init__(self, style: Style, normaliser: Normaliser) -> None:
        self.style, self._normaliser = style, normaliser.for_source(TRANSCRIPTS)
        self._plain = normaliser.for_source(None)
        self._words_of = lru_cache(1 << 16)(self._normaliser)
        self._longest_phrase = max((len(one.split()) for one in style.spelling.phrases), default=0)

    def __call__(self, document: Document, *, her_segments: bool = False) -> Document:
        """Write the text and the alternatives of each draft anew, from its `words`, which stay as they are.

        `her_segments` says that a person set the segments' ends, as she did those of the transcripts.
        """
        segments = list(document.segments)
        drafts = [number for number, one in enumerate(segments) if one.words and one.checked is False]
        for voice in voices([segments[number] for number in drafts]):
            numbers, turns = [drafts[place] for place, _ in voice], [is_turn for _, is_turn in voice]
            written = self._write([segments[number] for number in numbers], turns, her_segments)
            for number, segment in zip(numbers, written, strict=True):
                segments[number] = segment
        return replace(document, segments=segments)

    def _write(
        self, segments: Sequence[Segment], turns: Sequence[bool], her_segments: bool
    ) -> Iterator[Segment]:
        """Write one voice's segments, which a sentence may run across."""
        style, spoken = self.style, [_whole_words(one.words) for one in segments]
        timed, stops = list(chain(*spoken)), list(accumulate(map(len, spoken)))
        gaps = [Gap(INSIDE, right.begin - left.end) for left, right in pairwise(timed)] + [Gap(END, math.inf)]
        for stop, is_turn in zip(stops, turns, strict=True):
            pause = gaps[stop - 1].pause
            gaps[stop - 1] = Gap(TURN if is_turn and pause >= _INTERRUPTED else END, pause)
        choices = self._choose([word.word for word in timed], gaps, her_segments)
        others = [[self._words_in(one.text) for one in segment.alternatives] for segment in segments]
        new = sorted({word for texts in others for words in texts for word in words})
        alone = dict(zip(new, self._alone(new), strict=True))
        starts_anew = style.capital_at_start and (
            her_segments or Break.SENTENCE.name not in style.breaks.labels
        )
        for segment, texts, (first, stop) in zip(segments, others, pairwise([0, *stops]), strict=True):
            if first and choices[first - 1].kind == Break.SENTENCE:
                has_capital = style.capital_after_sentence
            else:
                has_capital = starts_anew if first else style.capital_after_sentence or style.capital_at_start
            text = self._text(own := choices[first:stop], has_capital)
            found: dict[str, Alternative] = {}
            for one, words in zip(segment.alternatives, texts, strict=True):
                other = self._text(_changed(own, [alone[word] for word in words]), has_capital)
                found.setdefault(other, one._replace(text=other))
            found.pop(text, None)
            yield replace(segment, text=text, alternatives=tuple(found.values()))

    def _words_in(self, text: str) -> list[str]:
        """An alternative has no words of its own, and may have been written already."""
        is_plain = self._plain.join(words := self._plain(text)) == text
        return words if is_plain else self._normaliser(text)

    def _choose(self, words: Sequence[str], gaps: Sequence[Gap], her_segments: bool) -> list[_Choice]:
        style, everywhere = self.style, range(len(words))
        scores = np.full((len(words), len(Break)), -np.inf)
        known = [Break[label] for label in style.breaks.labels]
        by_words = style.breaks.scores(cues.word_cues(cues.BREAK, words, everywhere))
        scores[:, known] = _WORDS_WEIGHT * by_words + (1 - _WORDS_WEIGHT) * np.log(style.breaks.shares)
        scores[:-1] += style.timing.scores(gaps, her_segments=her_segments)[:-1]
        # What would follow the last word is unknown, so it ends as most segments do.
        ends = [
            share * (1 - style.timing.places[k][INSIDE])
            for k, share in zip(known, style.breaks.shares, strict=True)
        ]
        breaks = [*map(Break, scores[:-1].argmax(axis=1)), known[int(np.argmax(ends))]]
        openers, marks = [""] * len(words), [""] * len(words)
        clauses = [place for place in everywhere if breaks[place] == Break.CLAUSE]
        chosen = style.clause_marks.best(cues.word_cues(cues.CLAUSE_MARK, words, clauses))
        for place, mark in zip(clauses, chosen, strict=True):
            marks[place] = mark
        found = sentences(breaks)
        for one, pattern in zip(
            found, style.sentence_marks.best(cues.sentence_cues(words, found)), strict=True
        ):
            openers[one[0]], _, marks[one[-1]] = pattern.partition(PLACE)
        cases = style.cases.best(cues.word_cues(cues.CASE, words, everywhere))
        edges = style.edges.best(cues.word_cues(cues.EDGE, words, everywhere))
        return list(map(_Choice, words, cases, edges, openers, marks, breaks))

    def _alone(self, words: Sequence[str]) -> list[_Choice]:
        """Choose each word's case and edges without knowing its neighbours."""
        apart, places = [one for word in words for one in (word, "")], range(0, 2 * len(words), 2)
        cases = self.style.cases.best(cues.word_cues(cues.CASE, apart, places))
        edges = self.style.edges.best(cues.word_cues(cues.EDGE, apart, places))
        return list(map(_Choice, words, cases, edges))

    def _text(self, choices: Sequence[_Choice], has_capital: bool) -> str:
        """In some orthographies a mark is a letter in some places. Such a mark is left out."""
        forms = list(self._forms(choices, has_capital))
        pieces = (
            [
                self._piece(one, form, following)
                for (one, form), following in zip(forms, [*forms[1:], None], strict=True)
            ]
            if forms
            else []
        )
        wanted = [word for _, form in forms for word in self._words_of(form)]
        if self._normaliser(text := "".join(pieces).strip()) == wanted:
            return text
        for place, (one, form) in enumerate(forms):
            following = forms[place + 1] if place + 1 < len(forms) else None
            after = following[1] if following else ""
            if self._normaliser(pieces[place] + after) != self._words_of(form) + self._words_of(after):
                pieces[place] = self._piece(_Choice(one.word), form, following)
        if self._normaliser(text := "".join(pieces).strip()) == wanted:
            return text
        return self._normaliser.join(form for _, form in forms)

    def _forms(self, choices: Sequence[_Choice], has_capital: bool) -> Iterator[tuple[_Choice, str]]:
        """Yield each form, which may stand for several words, with the choices for it."""
        spelling, place = self.style.spelling, 0
        while place < len(choices):
            one, length = choices[place], self._phrase_length(choices, place, spelling)
            if length:
                run = choices[place : place + length]
                form, one = (
                    spelling.phrases[" ".join(one.word for one in run)],
                    run[-1]._replace(opener=one.opener),
                )
            else:
                form = spelling.form(one.word, one.case, self._words_of)
            yield one, raised(form, self._words_of) if has_capital and one.case != UPPER else form
            has_capital = one.kind == Break.SENTENCE and self.style.capital_after_sentence
            place += length or 1

    def _phrase_length(self, choices: Sequence[_Choice], place: int, spelling: Spelling) -> int:
        for length in range(min(self._longest_phrase, len(choices) - place), 1, -1):
            run = choices[place : place + length]
            words = [one.word for one in run]
            form = spelling.phrases.get(" ".join(words))
            if form and self._words_of(form) == words and not any(one.mark for one in run[:-1]):
                return length
        return 0

    def _piece(self, one: _Choice, form: str, following: tuple[_Choice, str] | None) -> str:
        """Write a form with its marks, and the space after it."""
        lead, _, trail = one.edges.partition(PLACE)
        space = usual_gap(self._normaliser, one.word, following[0].word) if following else ""
        if one.mark:
            space = "" if one.mark in self.style.tight or one.mark.isspace() else " "
        elif space == " ":
            space = self.style.space
        if trail.endswith(JOINED):
            trail, space = (trail.removesuffix(JOINED), "") if following and not one.mark else ("", space)
        return f"{one.opener}{lead}{form}{trail}{one.mark}{space}"


def has_own_marks(tokens: Iterable[str], normaliser: Normaliser) -> bool:
    """Tell by an acoustic model's tokens whether it punctuates, and so needs no style."""
    return any(
        one.strip() in (".", ",", "。") and one.strip() not in normaliser.letter_marks for one in tokens
    )


def _whole_words(words: Sequence[Word]) -> list[Word]:
    """Join each piece that is attached to the word before, unless its script has no spaces anyway."""
    found: list[Word] = []
    for word in words:
        if word.attached and found and not has_unspaced(word.word):
            found[-1] = found[-1]._replace(word=found[-1].word + word.word, end=word.end)
        else:
            found.append(word)
    return found


def _changed(chosen: Sequence[_Choice], other: Sequence[_Choice]) -> list[_Choice]:
    """Give other words the marks of the chosen ones, so that two texts differ only where their words do."""
    sides = [one.word for one in chosen], [one.word for one in other]
    found: list[_Choice] = []
    for change, first, stop, begin, end in SequenceMatcher(None, *sides, autojunk=False).get_opcodes():
        found += chosen[first:stop] if change == "equal" else other[begin:end]
        if found and first < stop and chosen[stop - 1].mark:
            found[-1] = found[-1]._replace(mark=chosen[stop - 1].mark, kind=chosen[stop - 1].kind)
        elif change == "insert" and first == len(chosen) and begin:  # the last mark moves to the new end
            last = found[begin - 1]
            found[begin - 1] = last._replace(mark="", kind=Break.NONE)
            found[-1] = found[-1]._replace(mark=last.mark, kind=last.kind)
        if begin < end and first < len(chosen) and (first < stop or not first) and change != "equal":
            found[begin] = found[begin]._replace(opener=chosen[first].opener)
    return [
        one._replace(opener="") if n and found[n - 1].kind != Break.SENTENCE else one
        for n, one in enumerate(found)
    ]
