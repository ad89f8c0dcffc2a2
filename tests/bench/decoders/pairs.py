"""Many pairs of acoustic model and LM, and vocabularies of many sizes: plm, pyctcdecode and Flashlight.

It prints two tables in Markdown. The peers' tuned settings stay in the work folder, and plm is tuned afresh.
"""

import argparse
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from plm import Decoder, tune
from plm.scoring.rates import word_errors
from tests.bench.decoders.english import MODELS, TEXTS, English
from tests.bench.decoders.peers import (
    ENGLISH_FLASHLIGHT,
    ENGLISH_PYCTCDECODE,
    PYCTCDECODE,
    PYCTCDECODE_DEFAULTS,
    running,
    tuned,
)
from tests.bench.decoders.respelled import Characters, Respelled
from tests.bench.decoders.tasks import TASKS, Task, timed

UNTUNED_TEXTS = ("prompts-bible", "bible", "tiny")
NARROW_BEAM = 10  # the peers' fast setting
OUR_BEAMS = (4, 8, 16, 32, 64)
LEAST_SECONDS = 0.3


@dataclass(frozen=True)
class Poor(Task):
    """A task's speech with a poor word 4-gram, and a lexicon of only its words."""

    speech: str
    text_of: str
    size: int | None = None  # in sentences

    @property
    def folder(self):
        return self.data / TASKS[self.speech][0]

    @cached_property
    def _sentences(self):
        text = self.data.joinpath(*TASKS[self.text_of]).read_text(encoding="utf-8").splitlines()
        return [
            line.split() for line in (text[:: len(text) // self.size][: self.size] if self.size else text)
        ]

    def sentences(self, *, whole_lexicon):
        return self._sentences

    @cached_property
    def lexicon(self):
        words = dict.fromkeys(word for sentence in self._sentences for word in sentence)
        if self.speech == self.text_of:
            whole = Task(self.speech, self.data, self.work).lexicon
            return {word: whole[word] for word in words if word in whole}
        return {word: [tuple(word)] for word in words if self.tokens.units.keys() >= set(word)}

    def lm(self):
        return self.word_arpa()


class Point(NamedTuple):
    wer: float
    speed: float

    def __str__(self):
        return f"{self.wer:.1f} ({self.speed:,.0f}×)"


class Lead(NamedTuple):
    errs_no_more: bool
    ratio: float

    def __str__(self):
        return f"{self.ratio:.1f}×" + ("" if self.errs_no_more else ", with more errors")


def _lead(points, peer):
    """That of the fastest point that errs no more than the peer, or else of the one that errs least."""
    bar = max(peer.wer, min(point.wer for point in points))
    return Lead(bar == peer.wer, max(point.speed for point in points if point.wer <= bar) / peer.speed)


def _point(task, split, words, seconds):
    return Point(word_errors(task.references(split), words).rate, task.seconds(split) / seconds)


def ours(task, split, decoder):
    decoder.warm_up()
    task.posteriors(split)  # read before the clock starts
    found, seconds = timed(lambda: task.decode(decoder, split), LEAST_SECONDS, time.process_time)
    return _point(task, split, {key: task.words(x.text) for key, x in found.items()}, seconds)


def greedy(task, split):
    return ours(task, split, Decoder(task.tokens, task.lexicon, method="greedy"))


def theirs(task, split, peer, *settings):
    with running(peer, task) as decode:
        return [_point(task, split, *decode(split, parameters, LEAST_SECONDS)) for parameters in settings]


def _reported(peer, task):
    return tuned(peer, task) | {"beam": peer.beams[0]}


def _is_tuned(task):
    return task.text_name not in UNTUNED_TEXTS if isinstance(task, English) else task.name in TASKS


def tune_peers(task):
    if isinstance(task, English) and _is_tuned(task):
        for peer in (ENGLISH_PYCTCDECODE, ENGLISH_FLASHLIGHT):
            tuned(peer, _tuned_on(task))


def _tuned_on(task):
    """Longer pieces leave the weights as they were."""
    return task.source if type(task) is Respelled else task


def pair_row(task, split):
    is_english, is_tuned = isinstance(task, English), _is_tuned(task)
    decoder = task.untuned()
    row = {"Greedy": greedy(task, split), "plm, untuned": ours(task, split, decoder)}
    if is_tuned:
        tune(decoder, task.posteriors("dev"), task.references("dev"))
        row["plm, tuned"] = ours(task, split, decoder)
    if is_tuned and is_english:
        settings = PYCTCDECODE_DEFAULTS, _reported(ENGLISH_PYCTCDECODE, task)
        row["pyctcdecode, defaults"], row["pyctcdecode, tuned"] = theirs(
            task, split, ENGLISH_PYCTCDECODE, *settings
        )
        [row["Flashlight, tuned"]] = theirs(
            task, split, ENGLISH_FLASHLIGHT, _reported(ENGLISH_FLASHLIGHT, task)
        )
    else:
        peer = ENGLISH_PYCTCDECODE if is_english else PYCTCDECODE
        [row["pyctcdecode, defaults"]] = theirs(task, split, peer, PYCTCDECODE_DEFAULTS)
    return row


def vocabulary_row(task, split):
    """The lead is the least over the peers' settings, each against plm's fastest beam that errs no more."""
    tuned_on = _tuned_on(task)
    fast = {"beam": NARROW_BEAM}
    settings = PYCTCDECODE_DEFAULTS, tuned(ENGLISH_PYCTCDECODE, tuned_on) | fast | {"wide": False}
    names = "pyctcdecode, defaults", f"pyctcdecode, beam {NARROW_BEAM}"
    peers = dict(zip(names, theirs(task, split, ENGLISH_PYCTCDECODE, *settings), strict=True))
    [peers[f"Flashlight, beam {NARROW_BEAM}"]] = theirs(
        task, split, ENGLISH_FLASHLIGHT, tuned(ENGLISH_FLASHLIGHT, tuned_on) | fast
    )
    decoder, beams = task.untuned(), {}
    settings = tune(decoder, task.posteriors("dev"), task.references("dev"))
    for beam in OUR_BEAMS:
        decoder.settings = settings.with_values(beam=beam)
        beams[beam] = ours(task, split, decoder)
    leads = {name: _lead(beams.values(), peer) for name, peer in peers.items()}
    fastest = max(peers, key=lambda name: peers[name].speed)
    lead = {"Lead over the fastest peer": leads[fastest], "Least lead": min(leads.values())}
    shown = {f"plm, beam {beam}": beams[beam] for beam in (OUR_BEAMS[1], OUR_BEAMS[-1])}
    return {"Greedy": greedy(task, split), **shown, **peers, **lead}


def all_pairs(data, work):
    english = [English(f"{model}, {text}", data, work, model, text) for model in MODELS for text in TEXTS]
    return [
        *english,
        *(Task(name, data, work) for name in TASKS),
        Poor("Mboshi, Swahili's Bible", data, work, "Mboshi", "Swahili Bible"),
        Poor("Mboshi, tiny", data, work, "Mboshi", "Mboshi", 50),
        Poor("Swahili, the Bible's words only", data, work, "Swahili Bible", "Swahili Bible"),
        Poor("Swahili, tiny", data, work, "Swahili news", "Swahili news", 50),
    ]


def all_vocabularies(data, work):
    """The real ones are pairs of the first table, under the same names, so their peers are tuned once."""

    def pieces(model, size):
        return Respelled(f"{size:,} pieces, respelled from {model}", data, work, model, "general", size)

    def real(model):
        return English(f"{model}, general", data, work, model, "general")

    characters = Characters(
        "5,000 characters, respelled from parakeet", data, work, "parakeet", "general", 5000
    )
    return {
        "32 letters, wav2vec2's own": real("wav2vec2"),
        **{x.name: x for x in (pieces("wav2vec2", 128), pieces("wav2vec2", 500))},
        "1,025 pieces, parakeet's own": real("parakeet"),
        **{x.name: x for x in (pieces("parakeet", 4000), characters, pieces("parakeet", 10_000))},
    }


def _measure(measure, task, split):
    start = time.perf_counter()
    row = measure(task, split)
    print(f"{task.name}: done in {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return row


def print_rows(title, rows):
    columns = max(rows.values(), key=len, default=())
    if columns:
        print(f"\n| {title} | {' | '.join(columns)} |\n| --- {'| ---: ' * len(columns)}|")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(str(row.get(column, '')) for column in columns)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds mboshi/ and swahili/; see docs/benchmarks.md")
    parser.add_argument("--work", type=Path, default=Path("exp/bench"), help="kept between runs")
    parser.add_argument("--split", choices=("dev", "test"), default="test", help="the one that is reported")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern in the names of the rows")
    parser.add_argument("--jobs", type=int, default=1, help="rows at once, each on one core")
    parser.add_argument("--tune-only", action="store_true", help="only tune the peers")
    args = parser.parse_args()
    folders = args.data.resolve(), args.work.resolve()
    tables = [
        ("Model, LM", pair_row, {task.name: task for task in all_pairs(*folders)}),
        ("Vocabulary", vocabulary_row, all_vocabularies(*folders)),
    ]
    with ProcessPoolExecutor(args.jobs) as pool:
        for title, measure, tasks in tables:
            chosen = {name: task for name, task in tasks.items() if args.only.search(name)}
            for task in chosen.values():  # here, since rows share these files
                task.prepare(("dev", args.split))
            if args.tune_only:
                list(pool.map(tune_peers, chosen.values()))
                continue
            rows = {name: pool.submit(_measure, measure, task, args.split) for name, task in chosen.items()}
            print_rows(title, {name: row.result() for name, row in rows.items()})


if __name__ == "__main__":
    main()
