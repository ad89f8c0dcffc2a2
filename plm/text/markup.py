"""Transcribers' conventions: what in a transcript was spoken, what was only noted, and what is missing.

Those of CHAT, Jefferson, GAT, Du Bois, DoReCo, Elpis, SayMore, Common Voice and Babel are known. They give
the same brackets opposite meanings, and a file never says which it follows, so the corpus is the evidence.
"""

from collections import Counter
from collections.abc import Iterable
from enum import Enum, auto
from functools import cache, cached_property, partial
from typing import NamedTuple

import regex

from plm.text.markup_words import (
    ENGLISH,
    EVENTS,
    LABELS,
    QUALIFIERS,
    REMARKS,
    SOUNDS,
    UNWRITTEN,
    note_words,
    plain_words,
)
from plm.text.normalise import Normaliser

# Why a transcript is of no use for training.
IGNORED = "the transcriber marked the stretch to be ignored"
HOLE = "some of the speech is unintelligible or not written out"
UNDECIDED = "words in brackets may be speech or a comment"

# Why some of it was removed.
NOTES = "comments, time marks and event tags"
RECURRING_TAGS = "words in brackets that recur as tags do"
UNKNOWN_TAGS = "tags that are not known"

_RECURRING = 3  # times that a word must stand in brackets to be a tag
_DEEPEST = 4  # brackets within brackets
_RUN = 4  # letters, with a word's edges, by which a new word is likened to the corpus's
_KNOWN_RUNS = 0.75
_FITTING_WORDS = 0.7

HOLE_MARK = "???"

_GAP = "\ufffc"  # stands for a hole while a transcript is read
_PRIVATE = 0x10FF00  # where ASCII marks that are letters are hidden meanwhile

_WIDE_BRACKETS = str.maketrans("（）【】［］⟨⟩〈〉＜＞", "()[][]<><><>")
_MAY_HAVE_MARKUP = regex.compile(
    r"[\[\](){}<>*%&@#+_°·⌈⌉⌊⌋↑↓£\x15\ufffc]|\?\?|\w:|\.h|\b[0xX]|hh"
    r"|[（【⟨〈［＜¿]|(?i:xxx|ххх|yyy|www|intel|inaud|нрзб|^!?s(?:il|pn?)$)"
)
_IGNORE = regex.compile(r"%(?:ignore|junk)%", regex.I)
_BARE_HOLE = regex.compile(
    r"""(?<![\w'’])(?:xx|XX|(?i:y{3,}+|www(?!\.\w)|х{3,}+|нрзб
        |[ui]nintell?ig[ií][bv][le]{2}|inaud[ií][bv][le]{2}))(?![\w'’])  # the х is Cyrillic
    | (?<!\S)(?:¿*+\?{2,}+|¿++\?|\*{2,}+(?!\w)|\#{3,}+|_{3,}+)
    | (?<![*\w])\*{3,}+ | (?<=\w)(?:\?{3,}+|\*{3,}+)(?=\w)
    | [xX]{3,}+ | ^spn$
    | @(?i:eng)@  # a translation whose end is not marked
    | \[x\ \d+\]  # CHAT: said so many times, and written once
    """,
    regex.X,
)
_CLOCK = r"\d{1,3}(?::\d\d){1,2}(?:[.,]\d+)?"
_BARE_NOTE = regex.compile(
    r"""\x15[^\x15]{0,200}\x15 | •\d+_\d+• | \#\d\d:\d\d:\d\d-\d\# | (?<!\S)\d\d:\d\d:\d\d(?:[.,]\d+)?(?!\S)
    | (?<!\S)@(?i:eng)@(?!.*@(?i:eng)@).*  # Elpis: the rest is a translation
    | ^\*[A-Z\d]{2,7}: | (?<!\S)&(?:=|[{}][ln]=)[\w:+-]+ | (?<!\S)&\*\w+: | (?<!\S)\+<  # CHAT
    | \[(?:[/!<>*-]|/[/?-]|///|!!|[<>]\d|(?:::?|=[!?]?|[%*+^#-]|%\w+:)\s[^\[\]]{0,500})\]
    | (?<!\S)(?:[.°·]h++|h++°)(?!\w)  # breaths
    | ^(?:!?(?i:sil)|sp)$  # a forced aligner's silence
    """,
    regex.X | regex.S,
)
_FENCED = regex.compile(r"(?<!\w)(\*|%|\+\+|#)(\w[\w .'’-]{0,40})\1(?!\w)")  # *laughs*, ++noise++
# Marks round speech, and how it was said: <<laughing> a b>, <<fs>a>, <@ a b @>, [2 a b 2], >a b<, <en>a</en>.
_MANNERS = [
    regex.compile(pattern)
    for pattern in (
        r"<<[^<>]{1,40}>(?P<said>\s*+[^<>]++)>",
        r"<([A-Z@%][A-Z\d@]{0,5})(?![a-z])(?P<said>[^<>]{1,2000}?)(?<![A-Z])\1>",
        r"\[(\d)(?P<said>[^\[\]\d][^\[\]]{0,2000}?)\1\]",
        r"(?<!\S)>(?P<said>\w[^<>]{0,2000})<(?!\w)",
        r"<(\w[\w:-]{0,30}+)[^<>]{0,80}>(?P<said>\s*+[^<>]++)</\1>",
        r"\[(\w[\w:-]{0,30}+)\](?P<said>\s*+[^\[\]]++)\[/\1\]",
    )
]
_INSIDE = r"([^\[\](){}<>]*+)"
_BRACKET = regex.compile(
    rf"(?|(\(\(){_INSIDE}\)\)|(<<){_INSIDE}>>|(\[\[){_INSIDE}\]\]"
    rf"|(\(){_INSIDE}\)|(<){_INSIDE}>|(\[){_INSIDE}\]|(\{{){_INSIDE}\}})"
)
_UNCLOSED = regex.compile(r"[\[({<]\s*(\w+)")
_LETTER = regex.compile(r"[\p{L}\p{M}]")
_IN_WORD = regex.compile(r"(?<=[\p{L}\p{M}])[\[\]⌈⌉⌊⌋]+(?=\p{L})")
_PAUSE = regex.compile(rf"\.{{1,2}}|-{{1,3}}|\d*\.\d+|\d*,\d\d?|\d+\.|p:|Hx?=?|(?:{_CLOCK}[\s–-]*){{1,2}}")
_FIXED_TAGS = {("<", "s"), ("<", "/s"), ("[", "um"), ("[", "uh")}  # the last two are Common Voice's
_GLOSS = regex.compile(r"['‘].*['’]|=.*|(?:i\.e|e\.g)\..*")
_PART_OF_WORD = regex.compile(r"[\p{Ll}\p{Lm}\p{M}]{1,3}")  # (be)cause, s<um>ulat, over[lap]
_LABELLED = regex.compile(r"\p{L}{2,12}:\s")
_FILLER = regex.compile(r"u+[hm]+|e+[hrm]+|a+h+|h*m{2,}|m?hm+|e+u+h*")

_OF_CHAT = regex.compile(
    r"\[(?:/+|[<>]|[:=*+]!? [^\[\]]*+)\]|(?<!\S)(?:&[=+-]\w|\+(?:\.\.\.|/+\.))|\w@s:|\x15"
)
_SPECIAL_FORM = regex.compile(r"(?<=[\p{L}\p{M}])@(?:[sz][:$][\w:$+&]+|s[il]?|sas|fp|wp|[bcdfgiklnopqtux])\b")
_OMITTED_WORD = regex.compile(r"(?<!\S)0(?:\p{L}\S*)?(?!\S)")
_SCOPE = regex.compile(r"<([^<>]*+)>(?=\s*\[(?:[/?!<>*]|[:=%^]+!? ))")  # the words that a code is about
_CORRECTION = regex.compile(r"<[^<>]++> ?\[([^\[\]]++)\]")
_OF_CONVERSATION = regex.compile(r"\((?:\.{1,2}|-{1,3}|\d?\.\d{1,2}|Hx?)\)")
_DELIVERY = regex.compile(r"(?<=[\p{L}\p{M}]):+|\(h+\)|[↑↓°£]|(?<!\S)h{2,}(?!\w)")
_ELIDED_TONE = regex.compile(r"(?<=[\p{L}\p{M}]['’]?\d{0,3})\(\d{1,3}\)")  # ja1a(3)=e2
_UNHEARD_SYLLABLE = regex.compile(r"(?<![\w'’-])X(?![\w'’-])")


class Reading(NamedTuple):
    pieces: list[str]  # the spoken text, with its punctuation, cut at each hole
    fault: str = ""  # why it must not be trained on
    notes: tuple[tuple[str, str], ...] = ()  # why each comment or tag was removed, and its text

    @property
    def text(self) -> str:
        return " ".join(self.pieces)

    @property
    def with_holes(self) -> str:
        """The text with a plain mark at each hole, so that it can be read again without its corpus."""
        return f" {HOLE_MARK} ".join(self.pieces).strip()


_Notes = list[tuple[str, str]]


class _Is(Enum):
    SPEECH = auto()
    NOTE = auto()
    RECURRING_TAG = auto()
    HOLE = auto()
    UNDECIDED = auto()


class Markup:
    """Reads the transcripts of one corpus, with all of them as evidence.

    Within a word, a mark that the orthography makes a letter or respells is never markup.
    """

    def __init__(self, transcripts: Iterable[str], orthography: Normaliser | None = None) -> None:
        own = (
            [orthography.letter_marks, *orthography.alphabet, *orthography.respellings] if orthography else []
        )
        self._letters = set("".join(own))
        marks = "".join(sorted(self._letters & set("[](){}<>*%&@#+?")))
        self._hidden = {ord(mark): _PRIVATE + ord(mark) for mark in marks}
        self._shown = {new: old for old, new in self._hidden.items()}
        self._word = regex.compile(rf"[\p{{L}}\p{{M}}{regex.escape(marks)}]+")
        self._transcripts = list(transcripts)
        self._verdict = cache(self._judge)

    def read(self, transcript: str) -> Reading:
        if not _MAY_HAVE_MARKUP.search(transcript):
            return Reading([transcript])
        if _IGNORE.search(transcript):
            return Reading(_IGNORE.split(transcript), IGNORED)
        notes: _Notes = []
        undecided: list[str] = []
        text = self._without_bare_marks(transcript, notes)
        for _ in range(_DEEPEST):
            text, count = _BRACKET.subn(partial(self._without_bracket, notes, undecided), _unwrapped(text))
            if not count:
                break
        for word in note_words(" ".join(_UNCLOSED.findall(text))):
            if word in UNWRITTEN or word in EVENTS or word in REMARKS:
                undecided += [] if word in self._vocabulary else [word]
        pieces = _IN_WORD.sub("", text).translate(self._shown).split(_GAP)
        fault = HOLE if len(pieces) > 1 else UNDECIDED if undecided else ""
        return Reading(pieces, fault, tuple((why, note.translate(self._shown)) for why, note in notes))

    def _without_bare_marks(self, text: str, notes: _Notes) -> str:
        """Read the marks that need no pairing of brackets."""

        def noted(match: regex.Match[str], gap: str = " ") -> str:
            notes.append((NOTES, match[0]))
            return gap

        def hidden(word: regex.Match[str]) -> str:
            return word[0].translate(self._hidden) if any(map(str.isalpha, word[0])) else word[0]

        def fenced(match: regex.Match[str]) -> str:
            words = note_words(match[2])
            if words and UNWRITTEN.issuperset(words) and self._vocabulary.isdisjoint(words):
                return _GAP
            return noted(match) if _names_event(words) else match[0]

        text = text.replace(_GAP, " ").translate(_WIDE_BRACKETS)
        if self._hidden:
            text = self._word.sub(hidden, text)
        text = _FENCED.sub(fenced, _BARE_NOTE.sub(noted, _SCOPE.sub(r"\1", text)))
        if "(" in text and self._elides_tones:
            text = _ELIDED_TONE.sub(partial(noted, gap=""), text)
        if "@" in text and self._has_special_forms:
            text = _SPECIAL_FORM.sub("", text)
        if self._is_chat:
            text = _OMITTED_WORD.sub(noted, text)
        if self._marks_delivery:
            text = _DELIVERY.sub("", text)
        if self._is_du_bois:
            text = _UNHEARD_SYLLABLE.sub(_GAP, _unwrapped(text))
        return _BARE_HOLE.sub(_GAP, text)

    def _without_bracket(self, notes: _Notes, undecided: list[str], match: regex.Match[str]) -> str:
        bracket, inside = match[1], match[2].strip()
        start, end = match.span()
        before, after = match.string[start - 1 : start], match.string[end : end + 1]
        touches_word = bool(_LETTER.search(before + after))
        is_doubt = inside == "?" and before.isalpha()  # about the word that it touches
        verdict = _Is.NOTE if is_doubt else self._verdict(bracket, inside)
        is_known = verdict is _Is.HOLE or (verdict is _Is.NOTE and (bracket == "[" or len(inside) > 2))
        if touches_word and not is_known and _PART_OF_WORD.fullmatch(inside):
            verdict = _Is.SPEECH
        match verdict:
            case _Is.NOTE | _Is.RECURRING_TAG:
                notes.append((NOTES if verdict is _Is.NOTE else RECURRING_TAGS, match[0]))
                return " "
            case _Is.HOLE:
                return _GAP
            case _Is.UNDECIDED:
                undecided.append(inside)
        return match[2]

    def _judge(self, bracket: str, inside: str) -> _Is:
        words = note_words(inside)
        if _GAP in inside:
            return _Is.HOLE
        if _PAUSE.fullmatch(inside) or (bracket, inside) in _FIXED_TAGS:
            return _Is.NOTE
        if (bracket, inside) == ("[", "e") and self._is_chat:
            return _Is.NOTE
        if not words:
            return self._judge_marks(bracket, inside)
        if bracket == "<<" and len(words) > 1:
            return _Is.SPEECH  # a quotation
        if verdict := _by_its_words(words):
            return verdict
        if _names_event(words) and self._holds_tags(bracket):
            return _Is.NOTE
        if bracket == "((" and self._is_conversation:
            if not UNWRITTEN.isdisjoint(words):
                return _Is.HOLE
            return _Is.UNDECIDED if self._fits(words) and REMARKS.isdisjoint(words) else _Is.NOTE
        return self._judge_comment(bracket, inside, words) or self._judge_by_corpus(bracket, inside, words)

    def _judge_comment(self, bracket: str, inside: str, words: list[str]) -> _Is | None:
        """Judge brackets that hold some sign of a comment."""
        new = {word for word in words if word not in self._vocabulary}
        if not UNWRITTEN.isdisjoint(new):
            return _Is.UNDECIDED if bracket == "<" else _Is.HOLE
        are_new = len(new) == len(set(words))
        is_comment = (
            not REMARKS.isdisjoint(new)
            or (words[0] in LABELS and bool(_LABELLED.match(inside)))
            or bool(_GLOSS.fullmatch(inside))
            or (are_new and bracket == "((" and not ENGLISH.isdisjoint(words))
        )
        if is_comment and not self._fits([word for word in words if word not in REMARKS]):
            return _Is.UNDECIDED if bracket == "<" and not self._holds_tags(bracket) else _Is.NOTE
        if _LABELLED.match(inside) or any(word in EVENTS or word in REMARKS for word in words):
            return _Is.UNDECIDED
        if not SOUNDS.isdisjoint(words) and (bracket != "<" or _names_event(words)):
            return _Is.UNDECIDED
        return None

    def _judge_by_corpus(self, bracket: str, inside: str, words: list[str]) -> _Is:
        is_spoken = self._fits(words) or all(map(_FILLER.fullmatch, words))
        if not is_spoken and self._is_tag(bracket, inside):
            return _Is.RECURRING_TAG
        if bracket == "[" and self._has_corrections:
            return _Is.UNDECIDED
        if bracket in ("<", "<<") and not (len(words) == 1 and self._holds_tags(bracket)):
            return _Is.SPEECH  # a code switch or a false start; comments are not written so
        return _Is.SPEECH if is_spoken else _Is.UNDECIDED

    def _judge_marks(self, bracket: str, inside: str) -> _Is:
        """Judge brackets that hold no letter."""
        if inside == "?" and bracket == "[" and self._is_chat:
            return _Is.NOTE  # the word before is a best guess
        if inside in ("...", "…") and bracket == "(" and (self._is_chat or self._is_conversation):
            return _Is.NOTE
        if inside.isdecimal() and len(inside) <= 2:
            return _Is.UNDECIDED if bracket == "(" else _Is.NOTE
        if any(map(str.isdigit, inside)):
            return _Is.SPEECH
        return _Is.NOTE if inside and not inside.strip("!@%=~ ") else _Is.HOLE

    def _is_tag(self, bracket: str, inside: str) -> bool:
        """Tags are few and recur. Borrowed words recur too, but among many that do not."""
        contents = self._contents[bracket]
        if contents[inside] < _RECURRING or " " in inside:
            return False
        if self._holds_tags(bracket) or inside.isupper() or "_" in inside:
            return True
        return bracket in ("[", "{") and bracket in self._brackets_that_repeat

    def _holds_tags(self, bracket: str) -> bool:
        return bracket in self._brackets_of_tags

    def _fits(self, words: list[str]) -> bool:
        """Whether the words are the corpus's own, or are spelt like them."""

        def fits(word: str) -> bool:
            runs = _runs(word)
            return sum(run in self._runs for run in runs) >= _KNOWN_RUNS * len(runs)

        return sum(len(word) for word in words if fits(word)) > _FITTING_WORDS * sum(map(len, words))

    @cached_property
    def _whole(self) -> str:
        return "\n".join(self._transcripts)

    @cached_property
    def _outside_and_inside(self) -> tuple[frozenset[str], dict[str, Counter[str]]]:
        """The words that stand outside all markup, and what each kind of bracket holds."""
        contents: dict[str, Counter[str]] = {one: Counter() for one in ("((", "<<", "[[", *"(<[{")}

        def taken(match: regex.Match[str]) -> str:
            if any(map(str.isalpha, match[2])):
                contents[match[1]][match[2].strip()] += 1
            return " "

        outside = []
        for text in set(self._transcripts):
            if _MAY_HAVE_MARKUP.search(text):
                text = text.translate(_WIDE_BRACKETS)
                text = _unwrapped(_FENCED.sub(" ", _BARE_NOTE.sub(" ", _SCOPE.sub(r"\1", text))))
                text = _UNCLOSED.sub(" ", _BRACKET.sub(taken, _BRACKET.sub(taken, text)))
            outside.append(text)
        return frozenset(plain_words(" ".join(set(" ".join(outside).split())))), contents

    @property
    def _vocabulary(self) -> frozenset[str]:
        return self._outside_and_inside[0]

    @property
    def _contents(self) -> dict[str, Counter[str]]:
        return self._outside_and_inside[1]

    @cached_property
    def _brackets_of_tags(self) -> set[str]:
        """The kinds of bracket that hold some tags that are sure, and mostly tags."""
        found = set()
        for bracket, contents in self._contents.items():
            counted = [(note_words(inside), count) for inside, count in contents.items()]
            tags = sum(count for words, count in counted if _by_its_words(words) or _names_event(words))
            if 2 * tags >= contents.total() and any(_by_its_words(words) for words, _ in counted):
                found.add(bracket)
        return found

    @cached_property
    def _brackets_that_repeat(self) -> set[str]:
        return {
            bracket
            for bracket, contents in self._contents.items()
            if 2 * sum(count for count in contents.values() if count >= _RECURRING) > contents.total()
        }

    @cached_property
    def _runs(self) -> frozenset[str]:
        return frozenset(run for word in self._vocabulary for run in _runs(word))

    @cached_property
    def _is_chat(self) -> bool:
        return bool(_OF_CHAT.search(self._whole))

    @cached_property
    def _is_conversation(self) -> bool:
        """Whether pauses are marked as in conversation analysis, where double brackets hold comments."""
        return bool(_OF_CONVERSATION.search(self._whole))

    @cached_property
    def _has_corrections(self) -> bool:
        """Whether `<a slip> [its correction]` recurs, as in Pangloss. Square brackets then go unsaid."""
        found = (note_words(inside) for inside in _CORRECTION.findall(_BARE_NOTE.sub(" ", self._whole)))
        return sum(bool(words) and not _by_its_words(words) for words in found) >= _RECURRING

    @cached_property
    def _is_du_bois(self) -> bool:
        return "(H)" in self._whole or "X>" in self._whole

    @cached_property
    def _marks_delivery(self) -> bool:
        """Whether a colon draws out a sound. Where few are doubled, it spells a long vowel."""
        if ":" in self._letters or not self._is_conversation:
            return False
        colons = regex.findall(r"(?<=[\p{L}\p{M}])(?:::++|:(?=\p{L}))", self._whole)
        return len(colons) > 0 and 4 * sum(len(run) > 1 for run in colons) >= len(colons)

    @cached_property
    def _elides_tones(self) -> bool:
        """Whether most words have tone digits, so that one in brackets is a tone that is not said."""
        return 2 * len(regex.findall(r"\p{L}\d", self._whole)) > len(self._whole.split())

    @cached_property
    def _has_special_forms(self) -> bool:
        """Whether `word@s` is CHAT's. Elsewhere `@` may spell a schwa."""
        return self._is_chat or not regex.search(r"\p{L}@", _SPECIAL_FORM.sub("", self._whole))


def _names_event(words: list[str]) -> bool:
    if words in (["no", "speech"], ["non", "speech"]):
        return True
    named = [word for word in words if word not in QUALIFIERS]
    return bool(named) and all(word in EVENTS or word in SOUNDS for word in named)


def _names_only_sounds(words: list[str]) -> bool:
    return EVENTS.isdisjoint(words) and not SOUNDS.isdisjoint(words)


def _by_its_words(words: list[str]) -> _Is | None:
    """Judge a tag that holds only the words of notes."""
    if words and all(not word.strip("xх") for word in words):
        return _Is.HOLE
    if not UNWRITTEN.isdisjoint(words):
        known = all(word in UNWRITTEN or word in EVENTS or word in QUALIFIERS for word in words)
        return _Is.HOLE if known else None
    return _Is.NOTE if _names_event(words) and not _names_only_sounds(words) else None


def _unwrapped(text: str) -> str:
    for manner in _MANNERS:
        text = manner.sub(r"\g<said>", text)
    return text


def _runs(word: str) -> list[str]:
    word = f" {word} "
    return [word[start : start + _RUN] for start in range(max(len(word) - _RUN, 0) + 1)]


_EARLY_TAGS = regex.compile(r"\[[^\[\]]*\]|<[^<>]*>(?!>)|^\([^()]*\)$")


def read_tags_only(transcript: str) -> Reading:
    """Take all brackets for tags, as release 0.3.0 did, so that its experiments keep their words."""
    return Reading([_EARLY_TAGS.sub(" ", transcript)])


_BABEL_TAG = regex.compile(r"<[^<>]*>|\(\(\s*\)\)|~")
_BABEL_CHANGES = ("~", "<male-to-female>", "<female-to-male>")  # a cut, or another speaker
_BABEL_WORD_MARKS = "*()-"  # round a mispronounced or doubtful word, and where a fragment breaks off


def read_babel(transcript: str) -> Reading:
    """Babel's convention needs no evidence: angle brackets never hold speech."""
    notes = []

    def removed(tag: regex.Match[str]) -> str:
        if tag[0].startswith("(") or not UNWRITTEN.isdisjoint(note_words(tag[0])):
            return _GAP
        is_known = tag[0] in _BABEL_CHANGES or _names_event(note_words(tag[0]))
        notes.append((NOTES if is_known else UNKNOWN_TAGS, tag[0]))
        return " "

    pieces = [
        " ".join(filter(None, (word.strip(_BABEL_WORD_MARKS) for word in piece.split())))
        for piece in _BABEL_TAG.sub(removed, transcript).replace("_", " ").split(_GAP)
    ]
    return Reading(pieces, HOLE if len(pieces) > 1 else "", tuple(notes))
