"""Word error rate and speed of plm, k2, Flashlight and pyctcdecode, on one core each."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from plm import Decoder
from plm.scoring.bootstrap import difference_interval, rate_interval
from plm.scoring.rates import utterance_errors
from tests.bench.decoders.peers import FLASHLIGHT, K2, peers_of, running, tuned
from tests.bench.decoders.tasks import parse_tasks, timed

DEFAULT = "plm `fused`"
WORDS_ONLY = "plm `fused`, word 4-gram alone"
BEAMS = {DEFAULT: (8, 16, 64, 256), WORDS_ONLY: (2, 3, 4, 6, 8, 12, 16, 24, 32, 64)}
DEFAULT_BEAM = 64


@dataclass
class Row:
    name: str
    beam: int | None
    errors: list
    speed: float

    @property
    def wer(self):
        return rate_interval(self.errors).value


def measure(task):
    def add(name, beam, words, seconds):
        errors = utterance_errors(task.references("test"), words)
        rows.append(Row(name, beam, errors, task.seconds("test") / seconds))
        print(f"{task.name}: {name}, beam {beam}: {rows[-1].wer:.2f}% at {rows[-1].speed:,.0f}×", flush=True)

    def add_ours(name, beam, decoder):
        if beam:
            decoder.settings = decoder.settings.with_values(beam=beam)
        transcripts, seconds = timed(lambda: task.decode(decoder), 0.7, time.process_time)
        add(name, beam, {key: transcript.text.split() for key, transcript in transcripts.items()}, seconds)

    rows = []
    add_ours("Greedy", None, Decoder(task.tokens, task.lexicon, method="greedy"))
    for peer in peers_of(task):
        with running(peer, task) as decode:
            for beam in peer.beams:
                add(peer.name, beam, *decode("test", tuned(peer, task) | {"beam": beam}, 1.5))
    for method in ("open", "targeted"):
        add_ours(f"plm `{method}`", DEFAULT_BEAM, task.decoder(method))
    add_ours(f"{DEFAULT}, untuned", DEFAULT_BEAM, task.untuned())
    for name, beams in BEAMS.items():
        decoder = task.decoder(neural=name == DEFAULT)
        for beam in beams:
            add_ours(name, beam, decoder)
    return rows


def print_table(title, results, cells):
    """`cells(rows)` maps each line's title to one task's entry."""
    columns = [cells(rows) for rows in results.values()]
    print(f"\n| {title} | {' | '.join(results)} |\n{'| --- ' * (len(results) + 1)}|")
    for line in max(columns, key=len):
        print(f"| {line} | {' | '.join(column.get(line, '') for column in columns)} |")


def every_row(rows):
    return {
        row.name + (f", beam {row.beam}" if row.beam else ""): f"{row.wer:.1f} ({row.speed:,.0f}×)"
        for row in rows
    }


def summary(rows):
    ours = next(row for row in rows if (row.name, row.beam) == (DEFAULT, DEFAULT_BEAM))
    best = min((row for row in rows if not row.name.startswith("plm")), key=lambda row: row.wer)
    rate, gain = rate_interval(ours.errors), difference_interval(best.errors, ours.errors)
    k2 = max(row.speed for row in rows if row.name.startswith(K2))
    cells = {
        "The default's WER, with its 95% interval": f"{rate.value:.1f} ({rate.low:.1f} to {rate.high:.1f})",
        "Points below the best peer": f"{gain.value:.1f} ({gain.low:.1f} to {gain.high:.1f})",
        "The same, relative": f"{gain.value / best.wer:.1%}",
        "The default's speed over the faster k2 HLG's": f"{ours.speed / k2:.1f}×",
    }
    for peer in (row for row in rows if row.name == FLASHLIGHT and row.beam > 10):
        speed = max((row.speed for row in rows if row.name == WORDS_ONLY and row.wer <= peer.wer), default=0)
        cells[f"Same 4-gram: speed over Flashlight's, at its WER for beam {peer.beam}"] = (
            f"{speed / peer.speed:.1f}×"
        )
    return cells


def plot(results, path):
    from matplotlib import pyplot, ticker

    figure, axes = pyplot.subplots(1, len(results), figsize=(12, 4.6), squeeze=False, layout="constrained")
    names = list(dict.fromkeys(row.name for rows in reversed(results.values()) for row in rows))
    names = [name for name in names if name in BEAMS or not name.startswith("plm")]
    for axis, (task, rows) in zip(axes[0], results.items(), strict=True):
        for index, name in enumerate(names):
            points = [(row.speed, row.wer) for row in rows if row.name == name]
            style = {"marker": "o", "linewidth": 2.5} if name in BEAMS else {"marker": "s", "linestyle": "--"}
            axis.plot(
                [x for x, _ in points],
                [y for _, y in points],
                color=f"C{index}",
                label=name.replace("`", ""),
                **style,
            )
        axis.set(title=task, xscale="log", xlabel="times real time, one core", ylabel="% WER on test")
        axis.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
        axis.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    args, tasks = parse_tasks(__doc__, lambda parser: parser.add_argument("--tune-only", action="store_true"))
    pairs = [(peer, task) for task in tasks for peer in peers_of(task)]
    for peer, task in pairs:
        peer.describe(task)
    with ThreadPoolExecutor(2) as threads:  # nothing is timed yet
        list(threads.map(lambda pair: tuned(*pair), pairs))
    if not args.tune_only:
        results = {task.name: measure(task) for task in tasks}
        print_table("% WER (times real time)", results, every_row)
        print_table("", results, summary)
        plot(results, args.work / "decoders.png")


if __name__ == "__main__":
    main()
