"""Editing the labels of a TextGrid. All else stays as it is: its form, encoding, line ends and comments."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from plm.annotations.document import Segment
from plm.annotations.purposes import is_no_transcript
from plm.annotations.source_text import Edit, SourceText
from plm.annotations.textgrid import NO_TEXT, VALUE, mark_tiers, read_tiers
from plm.annotations.tiers import Annotation
from plm.annotations.trigraphs import with_plain_backslashes
from plm.files.lines import read_bytes

_HEADER_VALUES = 5  # of a file, and of each tier: two strings, two times and a count
_BLANK = ("", NO_TEXT)


class _Tier(NamedTuple):
    header: Sequence[re.Match[str]]
    values: Sequence[re.Match[str]]  # two times and a label for each interval


class TextGridFile:
    """`document` is what `read_tiers` gives, and its names of tiers are the ones used here."""

    def __init__(self, path: Path) -> None:
        self.original, self.document = read_bytes(path), read_tiers(path)
        self._source = SourceText(self.original)
        self._text = self._source.text
        self._newline = self._source.newline
        self._values = [value for value in VALUE.finditer(self._text) if value.lastindex]
        self._is_long = "xmin" in self._text[self._values[1].end() : self._values[2].start()]
        self._end = self._values[_HEADER_VALUES - 1].end()
        self._tiers = dict(zip((tier.name for tier in self.document.tiers), self._find_tiers(), strict=True))

    def _find_tiers(self) -> Iterator[_Tier]:
        place = _HEADER_VALUES
        for _ in range(int(self._values[place - 1][0])):
            header = self._values[place : place + _HEADER_VALUES]
            has_intervals, first = header[0][0] == '"IntervalTier"', place + _HEADER_VALUES
            place = first + int(header[-1][0]) * (3 if has_intervals else 2)
            self._end = self._values[place - 1].end()
            if has_intervals:
                yield _Tier(header, self._values[first:place])

    @property
    def other_tiers(self) -> set[str]:
        """The tiers that seem to hold something other than transcripts."""
        return set(filter(is_no_transcript, self._tiers))

    def blanks(self, tier: str) -> list[Segment]:
        """Return a tier's empty intervals, be they segments or the gaps between them."""
        return [Segment(*one[:2], tier=tier) for one in self.intervals(tier) if one.text in _BLANK]

    def intervals(self, tier: str) -> list[Annotation]:
        """Return all the intervals of a tier, with their labels as the file has them."""
        return [interval for interval, _ in self._labels(tier)]

    def _labels(self, tier: str) -> Iterator[tuple[Annotation, re.Match[str]]]:
        values = self._tiers[tier].values
        for begin, end, label in zip(values[::3], values[1::3], values[2::3], strict=True):
            yield Annotation(float(begin[0]), float(end[0]), label[0][1:-1].strip()), label

    def edited(self, segments: Iterable[Segment], drafts: Sequence[Segment] = ()) -> bytes:
        """Return the file with `drafts` in its empty intervals, and with marks for them and `segments`.

        `segments` are the file's transcripts, each with the `checked` that it is to have.
        """
        texts = {(one.tier, one.begin, one.end): one.text for one in drafts}
        edits = [
            (*label.span(), _quoted(texts[tier, one.begin, one.end]))
            for tier in {one.tier for one in drafts}
            for one, label in self._labels(tier)
            if one.text in _BLANK and (tier, one.begin, one.end) in texts
        ]
        tiers = self.document.tiers
        marks = mark_tiers([*segments, *drafts], {one.name for one in tiers if one.role != "marks"})
        for name in (one.name for one in tiers if one.role == "marks"):
            header, values = self._tiers[name]
            rows = self._rows(marks.pop(name, []), float(header[2][0]), float(header[3][0]))
            edits.append((header[-1].start(), (values or header)[-1].end(), rows))
        return self._source.spliced([*edits, *self._new_tiers(marks)])

    def _new_tiers(self, tiers: Mapping[str, Sequence[Annotation]]) -> Iterator[Edit]:
        begin, end, count = self._values[2:_HEADER_VALUES]
        text = ""
        for number, (name, rows) in enumerate(tiers.items(), int(count[0]) + 1):
            header = {"class": '"IntervalTier"', "name": _quoted(name), "xmin": begin[0], "xmax": end[0]}
            text += self._block(f"item [{number}]:", header | {"intervals: size": ""}, 1).rstrip(" ")
            text += (" " if self._is_long else "") + self._rows(rows, float(begin[0]), float(end[0]))
        if tiers:
            line_end = re.compile(r"[^\r\n]*").match(self._text, self._end)
            place = line_end.end() if line_end else self._end
            yield *count.span(), str(int(count[0]) + len(tiers))
            yield place, place, text

    def _rows(self, marks: Sequence[Annotation], begin: float, end: float) -> str:
        """Write the number of a tier's intervals, and then each, with empty ones in the gaps."""
        rows, reached = list[Annotation](), begin
        for mark in (*marks, Annotation(end, end, "")):
            rows += Annotation(reached, mark.begin, ""), mark._replace(begin=max(mark.begin, reached))
            reached = max(mark.end, reached)
        rows = [row for row in rows if row.begin < row.end]
        blocks = (
            self._block(f"intervals [{number}]:", {"xmin": first, "xmax": last, "text": _quoted(text)}, 2)
            for number, (first, last, text) in enumerate(rows, 1)
        )
        return f"{len(rows)}{' ' if self._is_long else ''}{''.join(blocks)}".rstrip(" ")

    def _block(self, title: str, values: Mapping[str, object], depth: int) -> str:
        lines, indent = list(map(str, values.values())), "    " * depth
        if self._is_long:
            lines = [indent + title, *(f"{indent}    {name} = {value} " for name, value in values.items())]
        return "".join(self._newline + line for line in lines)


def _quoted(text: str) -> str:
    return '"{}"'.format(with_plain_backslashes(text).replace('"', '""'))
