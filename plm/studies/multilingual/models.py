"""Stages 2 and 3: a task for each language model, which trains it and scores it on dev and test."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from plm.errors import InputError
from plm.lm.corpus import read_lm_data
from plm.lm.folder import LmFolder
from plm.lm.multilingual import Language, count_parameters, train_multilingual
from plm.lm.options import PRESETS, LmOptions
from plm.lm.plan import plan_languages
from plm.lm.train import train_lm
from plm.studies.multilingual.ngram import tuned_ngram
from plm.studies.multilingual.settings import MultilingualStudy
from plm.studies.multilingual.sources import text_folder
from plm.studies.multilingual.text import TextFolder, read_prepared, text_length
from plm.studies.study_tasks import finished_result, read_result, study_task
from plm.tasks.task import Task

ALL = "all"  # the last size of a curve


def lm_folder(exp: Path, name: str) -> Path:
    return exp / "lm" / name


def pooled_tasks(study: MultilingualStudy, exp: Path) -> Iterator[Task]:
    texts = {code: _prepared(exp, code) for code in study.pooled}
    for code, text in texts.items():
        yield _ngram_task(f"ngram/{code}", exp, text.part("train"), text)
    for group, options in [("small", study.small), ("large", study.large)]:
        passes = _shared_passes(group, exp, texts, options) if options.passes else {}
        for code, text in texts.items():
            own = replace(options, passes=passes[code], effort=1.0) if passes else options
            yield _single_task(f"{group}/{code}", exp, text.part("train"), text, own, stops_early=True)
    yield _shared_task("multilingual", exp, study.pooled, study.multilingual)


def _shared_passes(
    group: str, exp: Path, texts: Mapping[str, TextFolder], options: LmOptions
) -> dict[str, float]:
    """A model of one language passes over its text as often as a multilingual one would."""
    inputs = [path for text in texts.values() for path in (text.part("train"), text.lexicon)]
    stamped = {"lm": options, "languages": [*texts]}
    task = study_task(
        exp, f"plans/{group}", partial(_plan_passes, texts, options), inputs, [], stamped, revision=None
    )
    return finished_result(task, exp)["passes"]


def _plan_passes(texts: Mapping[str, TextFolder], options: LmOptions) -> dict[str, Any]:
    phones = [read_lm_data([text.part("train")], text.lexicon).distinct for text in texts.values()]
    plans = zip(texts, plan_languages(phones, options), strict=True)
    return {"passes": {code: float(f"{plan.passes:.3g}") for code, plan in plans}}


def base_task(study: MultilingualStudy, exp: Path) -> Task:
    return _shared_task("base", exp, study.base_languages, study.base)


def curve_texts(study: MultilingualStudy, exp: Path, code: str) -> dict[str, Path]:
    """Return the texts by size. Sizes that take the whole text are left to the last."""
    text, counts = _prepared(exp, code), read_result(exp, f"text/{code}")
    total = counts["train_words"] if counts else text_length(read_prepared(text.part("train")))
    return {str(size): text.subset(size) for size in study.sizes if size < total} | {ALL: text.part("train")}


def curve_tasks(study: MultilingualStudy, exp: Path) -> Iterator[Task]:
    """Every size has the whole training lexicon, so that all predict the same phones, but no word of it."""
    scratch, adapted = replace(study.scratch, swap=0.0), replace(study.adapted, swap=0.0)
    for code in study.new:
        text = text_folder(exp, code)
        for size, train in curve_texts(study, exp, code).items():
            _require(train)
            name = f"curves/{code}/{size}"
            yield _ngram_task(f"{name}/ngram", exp, train, text)
            yield _single_task(f"{name}/scratch", exp, train, text, scratch)
            yield _single_task(f"{name}/adapted", exp, train, text, adapted, init=lm_folder(exp, "base"))


def _require(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} is missing; run stage 1 with these options")


def _prepared(exp: Path, code: str) -> TextFolder:
    text = text_folder(exp, code)
    for path in text.files:
        _require(path)
    return text


def _cost(texts: Sequence[Path], options: LmOptions) -> float:
    symbols = sum(path.stat().st_size for path in texts) * (options.passes or 15) * options.effort
    return min(symbols, options.max_symbols or symbols) * (options.units or PRESETS["small"]) ** 2 / 5e9


def _ngram_task(name: str, exp: Path, train: Path, text: TextFolder) -> Task:
    work = partial(tuned_ngram, train, text)
    cost = train.stat().st_size / 1e5
    return study_task(exp, name, work, [train, *text.files], cost=cost, revision=None)


def _single_task(
    name: str,
    exp: Path,
    train: Path,
    text: TextFolder,
    options: LmOptions,
    *,
    stops_early: bool = False,
    init: Path | None = None,
) -> Task:
    out = lm_folder(exp, name)
    work = partial(_train_single, train, text, out, options, stops_early, init)
    inputs = [train, *text.files, *filter(None, [init])]
    return study_task(exp, name, work, inputs, [out], {"lm": _changed(options)}, _cost([train], options))


def _shared_task(name: str, exp: Path, codes: Sequence[str], options: LmOptions) -> Task:
    texts, out = {code: _prepared(exp, code) for code in codes}, lm_folder(exp, name)
    inputs = [path for text in texts.values() for path in text.files]
    cost = _cost([text.part("train") for text in texts.values()], options)
    stamped = {"lm": _changed(options), "languages": codes}
    return study_task(exp, name, partial(_train_shared, texts, out, options), inputs, [out], stamped, cost)


def _changed(options: LmOptions) -> dict[str, Any]:
    default = asdict(LmOptions())
    return {name: value for name, value in asdict(options).items() if value != default[name]}


def _train_single(
    train: Path, text: TextFolder, out: Path, options: LmOptions, stops_early: bool, init: Path | None
) -> dict[str, Any]:
    dev, lexicon = (text.part("dev"), text.scoring_lexicon) if stops_early else (None, None)
    run = partial(
        train_lm,
        [train],
        text.lexicon,
        out,
        options,
        init=init,
        always_adapt=True,
        dev=dev,
        dev_lexicon=lexicon,
    )
    return _timed(run, out, options) | {"words": text_length(read_prepared(train))} | _scores(out, text)


def _train_shared(texts: Mapping[str, TextFolder], out: Path, options: LmOptions) -> dict[str, Any]:
    languages = [
        Language(code, [text.part("train")], text.lexicon, text.part("dev"), text.scoring_lexicon)
        for code, text in texts.items()
    ]
    result = _timed(partial(train_multilingual, languages, out, options), out, options)
    return result | {"languages": {code: _scores(out / code, text) for code, text in texts.items()}}


def _timed(train: Callable[[], object], out: Path, options: LmOptions) -> dict[str, Any]:
    """After a resume, the times are of the last stretch alone."""
    import torch  # noqa: F401  (a worker's first task should not be charged for it)

    start, cpu_start = time.monotonic(), time.process_time()
    train()
    return {
        "seconds": round(time.monotonic() - start, 1),
        "cpu_seconds": round(time.process_time() - cpu_start, 1),
        "parameters": count_parameters(out),
        "options": _changed(options),
    }


def _scores(lm: Path, text: TextFolder) -> dict[str, Any]:
    from plm.lm.score import perplexity  # it imports torch, which only the workers need

    scores = {}
    for part in ("dev", "test"):
        found = perplexity(LmFolder(lm), text.part(part), text.scoring_lexicon)
        scores[part] = {"per_phone": found.per_phone, "per_word": found.per_word, **asdict(found)}
    return scores
