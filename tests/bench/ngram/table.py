"""Duta and Schwartz's table on Swahili news: order and cutoffs against size, hits, perplexity and WER.

Example: tests/bench/run.sh ngram.table DATA
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plm import Decoder
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.lattice import ACOUSTIC, WORD_LM
from plm.lattice.oracle import density, oracle_errors
from plm.lattice.weights import Weights, reweigh
from plm.ngram.load import load_model
from plm.ngram.mini import Source, text_ngrams
from plm.ngram.model import UNK, step
from plm.ngram.options import SMOOTHINGS, ModelOptions
from plm.ngram.store import CountStore
from plm.pipeline.tune import tune_lattices
from plm.rescore.rescorer import Rescorer
from plm.rescore.sweep import best_words
from plm.scoring.alignment import Errors, align
from plm.scoring.bootstrap import RESAMPLES, difference_interval, rate_interval
from plm.scoring.rates import utterance_errors
from tests.bench.decoders.tasks import Task, plm

ROWS = [(order, cutoff) for order in (3, 4) for cutoff in (6, 1, 0)]  # the cutoff is for 3- and 4-grams
FIRST_PASS = Weights(lm_weight=1.0, word_bonus=0.0, word_lm_share=0.999_999)
BEAM, LATTICE_BEAM = 512, 25.0
NAMES = {"kn": "Kneser-Ney", "wb": "Witten-Bell", "katz": "Katz"}


class Result(NamedTuple):
    logp: np.ndarray  # for each utterance, the sum over its known words and its end, and their number
    hypotheses: dict
    errors: list


def first_pass(task, store):
    """Lattices of the LM's words, with acoustic and word LM scores alone."""
    paths = {split: task.path(f"table-{split}.lat") for split in ("dev", "test")}
    if not paths["test"].exists():
        model = load_model(store, order=3, cutoffs=(0, 0, 6))
        lexicon = {word: phones for word, phones in task.lexicon.items() if word in model.ids}
        decoder = Decoder(task.tokens, lexicon, model, method="targeted")
        settings = replace(decoder.settings, weights=FIRST_PASS)
        decoder.settings = settings.with_values(beam=BEAM, lattice_beam=LATTICE_BEAM)
        for split, path in paths.items():
            lattices = ((key, found.lattice) for key, found in task.decode(decoder, split).items())
            plain = (
                (key, reweigh(replace(x, scores={n: x.scores[n] for n in (ACOUSTIC, WORD_LM)}), FIRST_PASS))
                for key, x in lattices
            )
            write_lattices(path, plain)
    return {split: dict(read_lattices(path)) for split, path in paths.items()}


def log_probabilities(source, sentences):
    """Unknown words are left out, since each smoothing gives them a share of its own."""
    model, sums = source.model(*text_ngrams(sentences, source.order)), []
    for sentence in sentences:
        state, known = model.start, []
        for word in (model.ids.get(word, UNK) for word in [*sentence, "</s>"]):
            logp, state = step(model.tables, state, word)
            known += [logp] * (word != UNK)
        sums.append((sum(known), len(known)))
    return np.array(sums)


def evaluate(task, store, lattices, options):
    rescorer, references = Rescorer(store, options=options), task.references("test")
    dev, test = (
        {k: x for k, x, _ in rescorer.each(lattices[s].items(), FIRST_PASS)} for s in ("dev", "test")
    )
    weights = tune_lattices(dev, task.references("dev"), FIRST_PASS)
    hypotheses = {key: best_words(lattice, weights) for key, lattice in test.items()}
    logp = log_probabilities(Source(store, options), list(references.values()))
    return Result(logp, hypotheses, utterance_errors(references, hypotheses))


def perplexity(logp):
    total, count = np.moveaxis(logp.sum(axis=-2), -1, 0)
    return np.exp(-total / count)


def perplexity_change(new, old):
    draws = np.random.default_rng(0).integers(len(new), size=(RESAMPLES, len(new)))
    low, high = np.quantile(100 * (perplexity(new[draws]) / perplexity(old[draws]) - 1), [0.025, 0.975])
    return f"{100 * (perplexity(new) / perplexity(old) - 1):+.1f}% ({low:+.1f}, {high:+.1f})"


def reference_counts(store, sentences):
    """For each sentence, the counts of the 1- to 4-grams that end at each word; -1 if there is none."""
    numbers = {word: number for number, word in enumerate(store.words)}

    def count(ngram):
        entry = None not in ngram and store.find(ngram)
        return entry.raw if entry else 0

    for sentence in sentences:
        ids = [numbers.get(word) for word in ["<s>", *sentence]]
        ends = range(2, len(ids) + 1)
        yield np.array(
            [[count(ids[end - n : end]) if n <= end else -1 for n in (1, 2, 3, 4)] for end in ends]
        )


def print_rows(head, rows):
    print()
    for row in [head, ["---"] * len(head), *rows]:
        print(f"| {' | '.join(map(str, row))} |")


def print_table(store, counts, results):
    sizes = Counter()
    for ngrams, raw in store.walk(4):
        sizes.update({(ngrams.shape[1], cutoff): int((raw > cutoff).sum()) for cutoff in (0, 1, 6)})
    rows = []
    for order, cutoff in ROWS:
        size = (f"{sizes[n, cutoff] * (n <= order):,}" for n in (4, 3))
        hits = (
            f"{np.mean(x[x >= 0] > cutoff) * (n <= order):.1%}" for n in (4, 3) for x in [counts[:, n - 1]]
        )
        found = [results[smoothing, order, cutoff] for smoothing in SMOOTHINGS]
        cells = [f"{perplexity(x.logp):.0f} / {sum(x.errors, Errors()).rate:.2f}" for x in found]
        rows.append([order, cutoff, "; ".join(size), "; ".join(hits), *cells])
    names = [f"{NAMES[smoothing]}: perplexity / WER" for smoothing in SMOOTHINGS]
    print_rows(["Order", "Cutoff", "4-grams; 3-grams", "Hit rates", *names], rows)


def print_gains(results):
    rows = []
    for smoothing in SMOOTHINGS:
        for order in (3, 4):
            every, row = results[smoothing, order, 0], [NAMES[smoothing], order]
            for cut in (results[smoothing, order, cutoff] for cutoff in (1, 6)):
                wer = "{:+.2f} ({:+.2f}, {:+.2f})".format(*difference_interval(every.errors, cut.errors))
                row += [perplexity_change(every.logp, cut.logp), wer]
            rows.append(row)
    head = [f"{what}, against cutoff {cutoff}" for cutoff in (1, 6) for what in ("Perplexity", "WER")]
    print_rows(["Keeping all", "Order", *head], rows)


def print_accuracy(references, counts, systems):
    def accuracy(hypotheses, longest):
        each = []
        for (key, reference), held in zip(references.items(), counts, strict=True):
            right = np.array([said == heard for said, heard in align(reference, hypotheses[key]) if said])
            right = right[(held > 0).sum(axis=1) == longest]
            each.append(Errors(len(right), substitutions=int(right.sum())))
        return "{:.1f} ({:.1f}, {:.1f})".format(*rate_interval(each))

    words = np.bincount((np.vstack(counts) > 0).sum(axis=1), minlength=5)
    rows = [[n or "None", words[n], *(accuracy(x.hypotheses, n) for x in systems.values())] for n in range(5)]
    print_rows(["Longest match", "Words", *(f"% right, {name}" for name in systems)], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds swahili/")
    parser.add_argument("--work", type=Path, default=Path("exp/bench"), help="counts and lattices stay here")
    args = parser.parse_args()
    task = Task("Swahili news", args.data, args.work)
    path, references = task.path("table.counts"), task.references("test")
    if not path.exists():
        plm("ngram", "count", task.text, "--order", 4, "--out", path)
    lattices, store = first_pass(task, path), CountStore(path)
    test, sentences = [lattices["test"][key] for key in references], list(references.values())
    words, oracle = sum(map(len, sentences)), sum(map(oracle_errors, test, sentences))
    print(
        f"{words} test words, {density(test, sentences):.0f} arcs for each; oracle WER {oracle / words:.1%}"
    )
    results = {
        (smoothing, order, cutoff): evaluate(
            task, path, lattices, ModelOptions(smoothing, order, (0, 0, cutoff))
        )
        for smoothing in SMOOTHINGS
        for order, cutoff in ROWS
    }
    counts = list(reference_counts(store, sentences))
    print_table(store, np.vstack(counts), results)
    print_gains(results)
    print_accuracy(
        references, counts, {"3-gram cut at 6": results["kn", 3, 6], "all 4-grams": results["kn", 4, 0]}
    )


if __name__ == "__main__":
    main()
