"""RESULTS.md: the table of method by LM text, and the sizes that it should be read with."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from plm.corpora.corpus import Record
from plm.scoring.bootstrap import Interval

_METHODS = {
    "greedy": "the best token of each frame, with no LM",
    "wfst": "k2, the pruned word n-gram over the LM text's words",
    "wfst_lexicon": "k2, the pruned word n-gram with the lexicon's other words added",
    "graph": "k2, the lexicon under the phoneme n-gram",
    "open": "beam search under the phoneme LSTM, open vocabulary",
    "targeted": "beam search under the phoneme LSTM, held to the lexicon",
    "fused": "beam search under the phoneme LSTM and the full word n-gram; it may leave the lexicon",
    "character_lm": "a second CTC model over letters, under a character LSTM, open vocabulary",
}


class Row(NamedTuple):
    """Rates are in percent."""

    text: str
    method: str
    dev: float
    test: Interval
    phones: float
    unseen: float | None
    speed: float  # times real time


class TextSize(NamedTuple):
    words: int
    distinct: int
    unseen: float  # the share of the test set's running words that it lacks


class Sizes(NamedTuple):
    splits: Mapping[str, Sequence[Record]]  # supervisions
    texts: Mapping[str, TextSize]
    lexicon_words: int
    outside_lexicon: float  # a share of the test set's running words
    acoustic_model: str
    jobs: Sequence[int]  # that decoding ran with


def results_page(name: str, notes: Sequence[str], rows: Sequence[Row], sizes: Sizes) -> str:
    methods = {row.method for row in rows}
    legend = [f"- `{method}`: {meaning}." for method, meaning in _METHODS.items() if method in methods]
    if methods - _METHODS.keys():
        legend.append("- `…_rescored`: that decoder's lattices under the full-count word n-gram.")
    explanation = (
        "Rates are in percent, and all but the first are of the test set; weights were tuned on dev. The "
        "interval is a 95% bootstrap over utterances. PER is the error rate of the words' phones. Unseen "
        "recall is the share found of the words that the LM text lacks. Speed is in times real time, from "
        f"posteriors to words, with `--nj {' or '.join(map(str, sizes.jobs))}`."
    )
    lexicon = (
        f"Lexicon: {sizes.lexicon_words:,} words; it lacks {sizes.outside_lexicon:.1%} of the test set's. "
        f"Acoustic model: {sizes.acoustic_model}."
    )
    parts = [
        f"# Results: {name}",
        *map(paragraph, notes),
        _error_table(rows),
        paragraph(explanation),
        "\n".join(legend),
        "## Data",
        _speech_table(sizes.splits),
        table(
            ["LM text", "Words", "Distinct", "Test words unseen"],
            [[text, f"{s.words:,}", f"{s.distinct:,}", f"{s.unseen:.1%}"] for text, s in sizes.texts.items()],
        ),
        paragraph(lexicon),
    ]
    return "\n\n".join(parts) + "\n"


def _error_table(rows: Sequence[Row]) -> str:
    cells = [
        [
            row.text,
            row.method,
            f"{row.dev:.1f}",
            f"{row.test.value:.1f}",
            f"{row.test.low:.1f}–{row.test.high:.1f}",
            f"{row.phones:.1f}",
            "–" if row.unseen is None else f"{row.unseen:.1f}",
            f"{row.speed:,.{int(row.speed < 10)}f}×",
        ]
        for row in rows
    ]
    header = ["LM text", "Method", "Dev WER", "Test WER", "Interval", "PER", "Unseen recall", "Speed"]
    return table(header, cells, names=2)


def _speech_table(splits: Mapping[str, Sequence[Record]]) -> str:
    cells = [
        [
            split,
            f"{len(records):,}",
            f"{sum(len(record['text'].split()) for record in records):,}",
            f"{sum(record['duration'] for record in records) / 60:,.1f}",
        ]
        for split, records in splits.items()
    ]
    return table(["Speech", "Utterances", "Words", "Minutes"], cells)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 110, break_long_words=False, break_on_hyphens=False)


def table(header: list[str], rows: list[list[str]], names: int = 1) -> str:
    """Markdown that lines up in a terminal too. Columns after the first `names` hold numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * (width - 1) + ("-" if index < names else ":") for index, width in enumerate(widths)]

    def line(cells: list[str]) -> str:
        padded = (f"{cell:{'<' if i < names else '>'}{widths[i]}}" for i, cell in enumerate(cells))
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, [header, rule, *rows]))
