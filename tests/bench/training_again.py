"""`plm train` after more speech, against a full run on all of it: CPU time on one core, and error rates.

The first run has `--minutes` of a recipe's training speech, and each round adds `--more`. The full run is on
the speech of the last round. Dev is cut to `--dev-minutes`, as a small corpus's would be, and test is whole.
A run that has finished is not repeated.

With `--frames`, the experiments borrow another's frames, and `--encoding` CPU seconds are added for each
minute of speech that a run would have encoded. Layers that those frames lack are encoded, and so count twice.

Example: python -m tests.bench.training_again mboshi exp/again --set acoustic.preset=auto
"""

import argparse
import json
import logging
import shutil
import sys
import time
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from plm.corpora.corpus import Corpus
from plm.corpora.manifests import write_manifests
from plm.corpora.prepare import SPLITS, CorpusOptions
from plm.options import parse_change
from plm.recipe.history import read_runs
from plm.recipe.runner import claim_experiment, run_stage
from plm.recipe.settings import find_settings, read_recipe
from plm.recipe.stages.data import manifests_task, read_records
from plm.recipe.stages.export import best_system
from plm.recipe.train import model_experiment, train
from plm.report.blocks import Table
from plm.report.markdown import markdown
from plm.scoring.bootstrap import difference_interval
from plm.scoring.rates import utterance_errors
from plm.tasks.digests import digest_of
from plm.tasks.queue import Queue
from plm.text.transcripts import read_transcripts
from tests.bench.learning_curve import lend_frames


class TaskTimes(logging.Handler):
    """CPU seconds by task, from the lines that say that one starts."""

    def __init__(self):
        super().__init__()
        self.seconds, self._task, self._since = Counter(), "other", time.process_time()

    def emit(self, record):
        if ": starting (" in record.getMessage():
            self.switch(record.args[2])
        elif record.getMessage().startswith("   ran "):
            self.switch("other")

    def switch(self, task):
        now = time.process_time()
        self.seconds[self._task] += now - self._since
        self._task, self._since = task, now


def write_corpus(whole, minutes, folder):
    """Write the first so many minutes of each split, in a fixed random order. Return the minutes in all."""
    total = 0
    for split in SPLITS:
        recordings, utterances = map(read_records, whole.manifests(split))
        utterances.sort(key=lambda one: digest_of(one["id"]))
        ends = [
            end for end in accumulate(one["duration"] / 60 for one in utterances) if end <= minutes[split]
        ]
        by_id = ({one["id"]: one for one in part} for part in (recordings, utterances[: len(ends)]))
        write_manifests(folder / split, Corpus(folder, recordings=next(by_id), supervisions=next(by_id)))
        total += ends[-1]
    return total


def timed_run(exp, frames, encoding, record):
    if not record.exists():
        claim_experiment(exp)
        if frames:
            lend_frames(frames, exp.frames)
        logging.getLogger("plm").addHandler(times := TaskTimes())
        train(exp)
        times.switch("other")
        logging.getLogger("plm").removeHandler(times)
        shutil.copyfile(best_system(exp).hypotheses("test"), record.with_suffix(".txt"))
        run, seconds = read_runs(exp)[-1], times.seconds | Counter({"encoding, by arithmetic": encoding})
        record.write_text(json.dumps([run.training, run.minutes, run.dev, run.test, run.characters, seconds]))
    return json.loads(record.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", help="a folder under egs/, or a settings file")
    parser.add_argument("out", type=lambda name: Path(name).resolve())
    parser.add_argument("--minutes", type=float, default=35)
    parser.add_argument("--more", type=float, default=10)
    parser.add_argument("--rounds", type=int, default=1, help="several show any drift")
    parser.add_argument("--dev-minutes", type=float, default=5)
    parser.add_argument("--test-minutes", type=float, default=float("inf"))
    parser.add_argument("--frames", type=Path, help="the frames of an experiment on this corpus")
    parser.add_argument("--encoding", type=float, default=12, help="with --frames")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s", stream=sys.stderr)
    settings = find_settings(args.recipe)
    recipe = read_recipe(settings, [*map(parse_change, args.set)])
    # Only the manifests are needed, so the features are not computed.
    whole = model_experiment(settings, recipe, args.out / "whole", 1)
    run_stage(whole, "download")
    claim_experiment(whole)
    Queue([manifests_task(whole)], whole.folder).run()
    recipe = replace(recipe, language=whole.normaliser, bible=whole.bible, corpus=CorpusOptions())
    recipe = replace(recipe, more_speech=(), babel=None, corpus_dir=args.out / "corpus")

    names, found, encoded = [*(f"run-{n + 1}" for n in range(args.rounds + 1)), "full"], {}, Counter()
    for number, name in enumerate(names):
        sizes = args.minutes + min(number, args.rounds) * args.more, args.dev_minutes, args.test_minutes
        minutes = write_corpus(whole, dict(zip(SPLITS, sizes, strict=True)), recipe.corpus_dir)
        folder = args.out / ("full" if name == "full" else "again")
        exp = replace(model_experiment(settings, recipe, folder, 1), continues=True)
        encoding = args.encoding * (minutes - encoded[folder]) if args.frames else 0
        found[name], encoded[folder] = (
            timed_run(exp, args.frames, encoding, args.out / f"{name}.json"),
            minutes,
        )

    full = sum(found["full"][-1].values())
    rows = [
        [
            name,
            how,
            *(f"{x:.1f}" for x in figures),
            f"{(total := sum(times.values())):.0f}",
            f"{total / full:.0%}",
        ]
        for name, (how, *figures, times) in found.items()
    ]
    header = ["Run", "Training", "Minutes", "Dev WER", "Test WER", "CER", "CPU seconds", "Of full"]
    tasks = Counter(found["full"][-1]) + Counter(found[names[-2]][-1])
    parts = [
        [task, *(f"{found[name][-1].get(task, 0):.0f}" for name in names[-2:])]
        for task, seconds in tasks.most_common()
        if seconds >= 1
    ]
    print(markdown([Table(header, rows, names=2), Table(["Task", *names[-2:]], parts)]))
    references = read_transcripts(exp.reference("test"))
    errors = (utterance_errors(references, read_transcripts(args.out / f"{name}.txt")) for name in names[-2:])
    print("Test WER, continued less full: {:+.1f} ({:+.1f} to {:+.1f})".format(*difference_interval(*errors)))


if __name__ == "__main__":
    main()
