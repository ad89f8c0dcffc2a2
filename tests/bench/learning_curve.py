"""Error rates against the minutes of transcribed training speech, for one recipe.

Each training set holds the smaller ones, and the LM sees only its transcripts and the recipe's other texts.
Dev, test and the orthography are the whole corpus's throughout, so dev's minutes come on top. A run that is
stopped resumes, and nothing is encoded twice.

Example: python -m tests.bench.learning_curve mboshi exp/curve --frames exp/mboshi/frames
"""

import argparse
import logging
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from plm.corpora.corpus import Corpus
from plm.corpora.manifests import write_manifests
from plm.corpora.prepare import SPLITS, CorpusOptions
from plm.files.atomic import link_or_copy
from plm.files.folders import find_files
from plm.options import parse_change
from plm.recipe.runner import claim_experiment, run_stage
from plm.recipe.settings import find_settings, read_recipe
from plm.recipe.stages.data import read_records
from plm.recipe.stages.export import best_system
from plm.recipe.train import model_experiment
from plm.report.blocks import Table
from plm.report.markdown import markdown
from plm.scoring.bootstrap import rate_interval
from plm.scoring.rates import spelt, utterance_errors
from plm.tasks.cores import usable_cores
from plm.tasks.digests import digest_of
from plm.text.transcripts import read_transcripts


def nested_sets(utterances, minutes):
    """Yield a growing sample for each number of minutes that is well short of all, and then all."""
    order = sorted(utterances, key=lambda one: digest_of(one["id"]))
    ends = [*accumulate(one["duration"] / 60 for one in order)]
    for most in sorted(minutes):
        if most < 0.8 * ends[-1]:
            yield f"{most:g}", order[: max(1, sum(end <= most for end in ends))]
    yield "all", order


def write_corpus(whole, train, folder):
    for split in SPLITS:
        recordings, utterances = map(read_records, whole.manifests(split))
        by_id = (
            {one["id"]: one for one in part}
            for part in (recordings, train if split == "train" else utterances)
        )
        write_manifests(folder / split, Corpus(folder, recordings=next(by_id), supervisions=next(by_id)))


def lend_frames(source, target):
    for path in find_files(source) if source.is_dir() else ():
        if not (link := target / path.relative_to(source)).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(path, link)


def error_rates(exp):
    words = [*map(read_transcripts, (exp.reference("test"), best_system(exp).hypotheses("test")))]
    return [
        "{:.1f} ({:.1f}–{:.1f})".format(*rate_interval(utterance_errors(*sides)))
        for sides in (words, map(spelt, words))
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe", help="a folder under egs/, or a settings file")
    parser.add_argument("out", type=lambda name: Path(name).resolve())
    parser.add_argument("--minutes", type=float, nargs="+", default=[5, 10, 20, 40, 80, 160, 320])
    parser.add_argument("--without-all", action="store_true", help="skip the whole corpus, if it is measured")
    parser.add_argument("--frames", type=Path, help="the frames of an experiment on this corpus")
    parser.add_argument("--nj", type=int, default=usable_cores())
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings = find_settings(args.recipe)
    recipe = read_recipe(settings, [*map(parse_change, args.set)])
    whole = model_experiment(settings, recipe, args.out / "whole", args.nj)
    for stage in ("download", "data"):
        run_stage(whole, stage)
    recipe = replace(recipe, language=whole.normaliser, bible=whole.bible, corpus=CorpusOptions())
    recipe = replace(recipe, more_speech=(), babel=None)  # the manifests hold those already
    rows, stores = [], [*filter(None, [args.frames])]
    for name, train in nested_sets(read_records(whole.manifests("train")[1]), args.minutes):
        if name == "all" and args.without_all:
            break
        write_corpus(whole, train, corpus := args.out / "corpora" / name)
        exp = model_experiment(settings, replace(recipe, corpus_dir=corpus), args.out / name, args.nj)
        claim_experiment(exp)
        for stage in ("data", "lexicon", "lm", "acoustic", "decode"):
            for store in stores if stage == "acoustic" else ():
                lend_frames(store, exp.frames)
            run_stage(exp, stage)
        stores.insert(0, exp.frames)
        minutes, words = (
            sum(one["duration"] for one in train) / 60,
            sum(len(one["text"].split()) for one in train),
        )
        rows.append([f"{minutes:.0f}", f"{words:,}", *error_rates(exp)])
        print(markdown([Table(["Minutes", "Words", "Test WER", "Test CER"], rows, names=0)]), flush=True)


if __name__ == "__main__":
    main()
