"""Stage 5: RESULTS.md, its plot and the web page, from whichever tasks have run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from plm.files.atomic import atomic_write
from plm.lm.folder import DESCRIPTION, FORMAT, is_lm_folder
from plm.report.blocks import Block, Chart, Heading, Panels, Table
from plm.report.markdown import markdown
from plm.report.options import REPORT
from plm.report.page import write_page
from plm.report.training import training_charts
from plm.studies.multilingual.curves import LABELS, Curve, curve_charts, plot_curves, words_needed
from plm.studies.multilingual.models import curve_texts, lm_folder
from plm.studies.multilingual.recognition import recognition_section
from plm.studies.multilingual.settings import MultilingualStudy
from plm.studies.study_tasks import read_result, rewrite_pages

PAGE, PLOT = "RESULTS.md", "curves.svg"

Result = dict[str, Any]
Row = list[float | None]
Curves = dict[str, dict[str, Curve]]  # by language and kind of model

_MISSING = "–"
_MODELS = {"ngram": "Phone n-gram", "small": "Small", "large": "Large", "multilingual": "Multilingual"}
_RATIOS = (("large", "small"), ("multilingual", "large"), ("large", "ngram"))
_PUBLISHED_PARAMETERS = {"small": "6 × 0.4M", "large": "6 × 4.5M", "multilingual": "4.6M"}
_PUBLISHED = {  # Dalmia et al. (2019); the multilingual figure for Swahili is in doubt
    "small": {"jav": 3.91, "tgl": 3.62, "tur": 3.53, "kaz": 3.02, "swa": 3.63, "zul": 4.18},
    "large": {"jav": 3.80, "tgl": 3.43, "tur": 3.36, "kaz": 2.89, "swa": 3.44, "zul": 3.95},
    "multilingual": {"jav": 3.80, "tgl": 3.46, "tur": 3.38, "kaz": 2.89, "zul": 4.00},
}


def write_results(study: MultilingualStudy, exp: Path) -> None:
    curves = _curves(study, exp)
    rewrite_pages(exp, partial(_write, study, exp, curves), [PAGE, REPORT, *([PLOT] if curves else [])])


def _write(study: MultilingualStudy, exp: Path, curves: Curves) -> None:
    blocks = [
        study.description,
        *_pooled(study, exp),
        *_adaptation(study, exp, curves),
        *recognition_section(study.speech_tests, exp),
        *_training(study, exp),
        *_texts(study, exp),
    ]
    with atomic_write(exp / PAGE) as file:
        file.write(markdown([Heading("Results: multilingual", 1), *blocks]))
    write_page(exp / REPORT, "multilingual", blocks)


def _pooled(study: MultilingualStudy, exp: Path) -> Iterator[Block]:
    codes, names = study.pooled, [study.name(code) for code in study.pooled]
    found = {kind: [read_result(exp, f"{kind}/{code}") for code in codes] for kind in _MODELS}
    if shared := read_result(exp, "multilingual"):
        found["multilingual"] = [shared | shared["languages"].get(code, {}) for code in codes]
    if not any(map(any, found.values())):
        return
    ours = {kind: [_test(result) for result in results] for kind, results in found.items()}
    published = {kind: [figures.get(code) for code in codes] for kind, figures in _PUBLISHED.items()}
    yield Heading("One model for many languages")
    yield (
        "Test perplexity per predicted symbol: phones, word boundaries and sentence ends. The n-gram's order "
        "and smoothing, and when each LSTM stopped, were chosen on dev. The published figures are those of "
        "Dalmia et al. (2019) on Babel transcripts, so on other text compare the ratios alone. Their "
        "multilingual figure for Swahili is in doubt and is left out. A mean is of the figures in its row."
    )
    rows = [[label, _parameters(kind, found[kind]), *_cells(ours[kind])] for kind, label in _MODELS.items()]
    for kind, row in published.items():
        if any(row):
            rows.append([f"{_MODELS[kind]}, published", _PUBLISHED_PARAMETERS[kind], *_cells(row, ".2f")])
    yield Table(["Model", "Parameters", *names, "Mean"], rows)
    rows = []
    for above, below in _RATIOS:
        for suffix, figures in (("", ours), (", published", published)):
            pairs = zip(figures[above], figures.get(below, [None] * len(codes)), strict=True)
            if any(ratios := [a and b and a / b for a, b in pairs]):
                rows.append([f"{_MODELS[above]} / {_MODELS[below].lower()}{suffix}", *_cells(ratios)])
    yield Table(["Ratio", *names, "Mean"], rows) if rows else ""
    rows = [
        [label, *(_cell(_test(result, "per_word"), ",.0f") for result in found[kind])]
        for kind, label in _MODELS.items()
    ]
    yield Table(["Perplexity per word", *names], rows)
    chosen = [
        f"{name} {result['order']} ({result['smoothing']})"
        for name, result in zip(names, found["ngram"], strict=True)
        if result
    ]
    yield (f"The n-grams' orders and smoothing: {', '.join(chosen)}.") if chosen else ""


def _curve_results(study: MultilingualStudy, exp: Path, code: str, kind: str) -> list[Result]:
    results = (read_result(exp, f"curves/{code}/{size}/{kind}") for size in curve_texts(study, exp, code))
    return list(filter(None, results))


def _curves(study: MultilingualStudy, exp: Path) -> Curves:
    languages: Curves = {}
    for code in study.new:
        for kind in LABELS:
            if results := _curve_results(study, exp, code, kind):
                curve = [(result["words"], result["test"]["per_phone"]) for result in results]
                languages.setdefault(study.name(code), {})[kind] = curve
    return languages


def _adaptation(study: MultilingualStudy, exp: Path, languages: Curves) -> Iterator[Block]:
    if not languages:
        return
    yield Heading("Adaptation to a new language")
    yield (
        f"Test perplexity per symbol. The base model knows {', '.join(map(study.name, study.base_languages))}"
        ". Each text holds the smaller ones, and all of a language's models predict the same phones. The "
        "LSTMs saw no dev text, but each n-gram was tuned on it. The last two columns say how many words "
        "training from scratch needs to match the adapted model, by interpolation in the log of the words; "
        "`>` and `<` mark what lies beyond its curve."
    )
    plot_curves(languages, exp / PLOT)
    yield Panels(curve_charts(languages), PLOT, "Perplexity against the amount of text")
    for name, curves in languages.items():
        yield Heading(f"{name}", 3)
        yield _curve_table(curves)


def _curve_table(curves: dict[str, Curve]) -> Table:
    rows = []
    for words in sorted({words for curve in curves.values() for words, _ in curve}):
        at = {kind: dict(curves.get(kind, ())).get(words) for kind in LABELS}
        needs = [_MISSING] * 2
        if at["adapted"] and "scratch" in curves:
            mark, needed = words_needed(curves["scratch"], at["adapted"])
            needs = [f"{mark} {needed:,.0f}".strip(), f"{mark} {needed / words:.2f}".strip()]
        rows.append([f"{words:,}", *map(_cell, at.values()), *needs])
    return Table(["Words", *LABELS.values(), "Scratch needs", "Times the text"], rows, names=0)


def _training(study: MultilingualStudy, exp: Path) -> Iterator[Block]:
    groups = {
        kind: [read_result(exp, f"{kind}/{code}") for code in study.pooled] for kind in ("small", "large")
    }
    groups |= {kind: [read_result(exp, kind)] for kind in ("multilingual", "base")}
    for kind in ("scratch", "adapted"):
        groups[kind] = [result for code in study.new for result in _curve_results(study, exp, code, kind)]
    rows = []
    for kind, group in groups.items():
        if results := list(filter(None, group)):
            values: dict[str, dict[str, None]] = defaultdict(dict)
            for result in results:
                for name, value in result["options"].items():
                    values[name][str(value)] = None
            options = ", ".join(f"{name}={'/'.join(seen)}" for name, seen in values.items())
            minutes = sum(result["cpu_seconds"] for result in results) / 60
            rows.append([kind, options, str(len(results)), f"{minutes:.1f}"])
    if rows:
        yield Heading("Training")
        yield Table(["Group", "Options, other than defaults", "Models", "CPU minutes"], rows, names=2)
        yield Panels([*_training_curves(study, exp)])


def _training_curves(study: MultilingualStudy, exp: Path) -> Iterator[Chart]:
    groups = {
        _MODELS[x]: {study.name(code): f"{x}/{code}" for code in study.pooled} for x in ("small", "large")
    }
    groups["Many languages"] = {name: name for name in ("multilingual", "base")}
    for code in study.new:
        for kind in ("scratch", "adapted"):
            sizes = curve_texts(study, exp, code)
            groups[f"{study.name(code)}, {kind}"] = {f"{x} words": f"curves/{code}/{x}/{kind}" for x in sizes}
    for title, tasks in groups.items():
        histories = {
            name: FORMAT.read(folder / DESCRIPTION).get("history", [])
            for name, task in tasks.items()
            if is_lm_folder(folder := lm_folder(exp, task))
        }
        yield from training_charts(title, histories, "Training loss, nats a symbol", "Dev perplexity")


def _texts(study: MultilingualStudy, exp: Path) -> Iterator[Block]:
    columns = {
        "phones": "Phones", "train_words": "Train", "dev_words": "Dev", "test_words": "Test",
        "sentences": "Read", "repeated": "Repeated", "unpronounced": "Unpronounced",
        "over_limit": "Over the limit", "unseen_phone": "New phone",
    }  # fmt: skip
    rows = [
        [study.name(code), result["source"], *(f"{result[key]:,}" for key in columns)]
        for code in study.used
        if (result := read_result(exp, f"text/{code}"))
    ]
    yield Heading("Text")
    yield (
        "Train, dev and test are in words, and are dealt 8:1:1 in contiguous blocks. The other columns count "
        "sentences: those read, then those dropped for repeating another, for a word with digits or foreign "
        "letters, for `text.max_words`, and for a phone that train lacks."
    )
    yield Table(["Language", "Source", *columns.values()], rows, names=2)


def _test(result: Result | None, measure: str = "per_phone") -> float | None:
    return result["test"][measure] if result and "test" in result else None


def _parameters(kind: str, results: Sequence[Result | None]) -> str:
    counts = [result["parameters"] / 1e6 for result in results if result and "parameters" in result]
    if not counts:
        return _MISSING
    size = f"{fmean(counts):.2f}M"
    return size if kind == "multilingual" else f"{len(counts)} × {size}"


def _cell(value: float | None, form: str = ".3f") -> str:
    return _MISSING if value is None else format(value, form)


def _cells(row: Row, form: str = ".3f") -> list[str]:
    """Return a cell for each figure, and one for their mean."""
    known = [value for value in row if value is not None]
    return [_cell(value, form) for value in (*row, fmean(known) if known else None)]
