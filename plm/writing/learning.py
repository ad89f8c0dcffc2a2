"""Learning a style from transcripts as written. Other texts help to place marks, but add none."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise

from plm.annotations.document import Document, Segment
from plm.ngram.common_pairs import LEAST_CONTEXTS
from plm.scoring.alignment import align
from plm.text.markup import Markup
from plm.text.normalise import TRANSCRIPTS, Normaliser
from plm.writing import cues
from plm.writing.classifier import Classifier, Examples, fit
from plm.writing.lines import Cutter, Line
from plm.writing.marks import PLACE, Break, Marked, read_marks, sentences
from plm.writing.spelling import SMALL, Spelling, case_of
from plm.writing.style import Style
from plm.writing.timing import END, INSIDE, TURN, Timing, voices

_MOST_WORDS = 300_000  # of the transcripts, and of each other text
_PUNCTUATED = 0.02  # the least share of its words that a break follows, in a text that has punctuation


def learn_style(
    transcripts: Sequence[Document],
    normaliser: Normaliser,
    texts: Iterable[Iterable[Line]] = (),
    heard: Iterable[Segment] = (),
) -> Style:
    """Learn from each recording's segments, but never from a draft.

    `texts` are cut by a `Cutter`. Each segment in `heard` has a true `text` and the recogniser's timed
    `words`, which show how long this model's pauses are at each kind of break.
    """
    cut = Cutter(normaliser.for_source(TRANSCRIPTS))
    said = list(_in_order(transcripts))
    markup = Markup((text for text, _ in said), cut.normaliser)
    lines = [(line, is_turn) for text, is_turn in said if (line := cut(markup.read(text).text)).words]
    own = read_marks(first_lines(line for line, _ in lines), cut.normaliser)
    others = [read_marks(first_lines(text), normaliser) for text in texts]
    case = cache(lambda form: case_of(form, cut.words_of))
    after_sentence, at_start = _capitals_due(own, case)

    def free_places(text: Marked) -> list[int]:
        """List the words whose capital, if they have one, is their own."""
        if text is own:
            due = (
                after_sentence if kind == Break.SENTENCE else at_start and is_start
                for kind, is_start in _contexts(text)
            )
        else:
            due = (kind == Break.SENTENCE or is_start for kind, is_start in _contexts(text))
        return [place for place, is_due in enumerate(due) if not is_due and text.forms[place]]

    def cases(text: Marked) -> Examples:
        places = free_places(text)
        return Examples(cues.word_cues(cues.CASE, text.words, places), [case(text.forms[n]) for n in places])

    def names() -> Iterator[tuple[str, str]]:
        for text in (own, *others):
            found = Counter((text.words[place], text.forms[place]) for place in free_places(text))
            yield from (pair for pair, _ in found.most_common() if case(pair[1]) != SMALL)

    def breaks(text: Marked) -> Examples:
        # Another text's line that ends in no mark is a heading or a list's item.
        places = [n for n, kind in enumerate(text.breaks) if text is own or kind or not text.ends_line[n]]
        return Examples(cues.word_cues(cues.BREAK, text.words, places), [text.breaks[n].name for n in places])

    def learn(examples: Callable[[Marked], Examples], texts: Sequence[Marked], default: str) -> Classifier:
        if len(set((first := examples(own)).labels)) < 2 or not texts:
            return fit(first, default=default)
        rest = list(map(examples, texts))
        columns = [[*chain(*column)] for column in zip(*(one.cues for one in rest), strict=True)]
        return fit(first, Examples(columns, [*chain(*(one.labels for one in rest))]), default=default)

    turns = (is_turn for _, is_turn in lines)
    places = [(TURN if next(turns) else END) if is_end else INSIDE for is_end in own.ends_line]
    if not _is_punctuated(own):
        own = replace(own, breaks=[Break.NONE] * len(own.words))
        after_sentence, at_start = _capitals_due(own, case)
    punctuated = list(filter(_is_punctuated, others))
    cased = [text for text in others if any(map(str.istitle, text.forms))]
    return Style(
        Spelling.learn(_typed(own), names(), cut.normaliser, cut.words_of),
        Timing.learn(zip(own.breaks, places, strict=True), _pauses(heard, markup, cut)),
        learn(breaks, punctuated, Break.NONE.name),
        learn(_clause_marks, [], ""),
        learn(_sentence_marks, punctuated, PLACE),
        learn(_edges, [], PLACE),
        learn(cases, cased, SMALL),
        after_sentence,
        at_start,
        own.space,
        sorted(own.tight),
        _common([own, *others]),
    )


def _in_order(transcripts: Iterable[Document]) -> Iterator[tuple[str, bool]]:
    """Yield each true text, voice by voice, and whether another voice speaks next."""
    for document in transcripts:
        segments = [one for one in document.transcripts if one.checked is not False]
        yield from (
            (segments[number].text, is_turn) for voice in voices(segments) for number, is_turn in voice
        )


def first_lines(lines: Iterable[Line]) -> list[Line]:
    first, size = [], 0
    for line in lines:
        first.append(line)
        if (size := size + len(line.words)) >= _MOST_WORDS:
            break
    return first


def _is_punctuated(text: Marked) -> bool:
    return sum(map(bool, text.breaks)) > _PUNCTUATED * len(text.words)


def _contexts(text: Marked) -> Iterator[tuple[Break, bool]]:
    """Yield the break before each word, and whether the word starts a line."""
    first = text.breaks[-1:]  # the text is taken as a ring
    return zip(first + text.breaks[:-1], text.ends_line[-1:] + text.ends_line[:-1], strict=True)


def _capitals_due(text: Marked, case: Callable[[str], str]) -> tuple[bool, bool]:
    """Tell whether most sentences start with a capital, and most segments that follow no sentence's end."""
    after_sentence = at_start = 0
    for (kind, is_start), form in zip(_contexts(text), text.forms, strict=True):
        vote = -1 if case(form) == SMALL else 1
        if kind == Break.SENTENCE:
            after_sentence += vote
        elif is_start:
            at_start += vote
    return after_sentence > 0, at_start > 0


def _typed(text: Marked) -> Counter[tuple[str, str]]:
    """Count each word's forms. Words that share a form count as one, with spaces between them."""
    starts = [place for place, form in enumerate(text.forms) if form]
    spans = pairwise([*starts, len(text.words)])
    typed = Counter((" ".join(text.words[first:stop]), text.forms[first]) for first, stop in spans)
    running = f" {' '.join(text.words)} "
    for phrase, form in [pair for pair in typed if " " in pair[0]]:
        if 2 * typed[phrase, form] <= running.count(f" {phrase} "):  # it is mostly written out
            del typed[phrase, form]
    return typed


def _clause_marks(text: Marked) -> Examples:
    places = [place for place, kind in enumerate(text.breaks) if kind == Break.CLAUSE]
    return Examples(cues.word_cues(cues.CLAUSE_MARK, text.words, places), [text.marks[n] for n in places])


def _sentence_marks(text: Marked) -> Examples:
    found = sentences(text.breaks)
    patterns = [
        "".join(text.openers[one.start : one.stop])[:1] + PLACE + text.marks[one[-1]] for one in found
    ]
    return Examples(cues.sentence_cues(text.words, found), patterns)


def _edges(text: Marked) -> Examples:
    return Examples(cues.word_cues(cues.EDGE, text.words, range(len(text.words))), text.edges)


def _pauses(heard: Iterable[Segment], markup: Markup, cut: Cutter) -> Iterator[tuple[Break, float]]:
    """Yield the pause at each gap where both words have a recognised one in their place."""
    segments = list(heard)
    lines = [cut(markup.read(one.text).text) for one in segments]
    breaks = iter(read_marks(lines, cut.normaliser).breaks)
    for segment, line in zip(segments, lines, strict=True):
        words = iter(segment.words)
        pairs = align(line.words, [word.word for word in segment.words])
        steps = [(next(breaks) if said else None, next(words) if found else None) for said, found in pairs]
        for (kind, left), (following, right) in pairwise(steps):
            if kind is not None and following is not None and left and right:
                yield kind, right.begin - left.end


def _common(texts: Iterable[Marked]) -> list[str]:
    before: defaultdict[str, set[str]] = defaultdict(set)
    after: defaultdict[str, set[str]] = defaultdict(set)
    for left, right in chain.from_iterable(pairwise(text.words) for text in texts):
        after[left].add(right)
        before[right].add(left)
    return sorted(word for word in after if min(len(before[word]), len(after[word])) >= LEAST_CONTEXTS)
