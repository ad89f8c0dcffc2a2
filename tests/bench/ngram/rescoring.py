"""Rescore three hours of real lattices against a count store, then one utterance.

The speech is the benchmark's Swahili dev and test sets, and that of any --posteriors folders, which
`plm posteriors` writes. It is decoded with one first-pass LM after another until there are three hours.

Example: tests/bench/run.sh ngram.rescoring DATA exp/bench/billion --posteriors exp/posteriors
"""

import argparse
import sys
from itertools import chain, product
from pathlib import Path

import numpy as np

from plm import Decoder
from plm.acoustic.posteriors import FRAME_SECONDS, read_posteriors
from plm.lattice.archive import read_lattices, write_lattices
from plm.lattice.paths import best_path, path_words
from plm.ngram.mini import PAD, text_ngrams
from plm.ngram.model import BOS
from plm.ngram.store import CountStore
from plm.rescore.collect import Ngrams
from plm.rescore.options import MAX_ARCS
from tests.bench.decoders.tasks import Task, kept
from tests.bench.ngram.measure import measure

HOURS = 3
FIRST_PASSES = ("Swahili news", "Swahili Bible")
BEAMS = (192, 128, 256, 160)
LATTICE_BEAM = 25.0  # twice the default, for lattices as dense as those of a large system


def decode(data, work, folders):
    """Writes all.lat and one.lat, and returns what went into them."""
    news = Task(FIRST_PASSES[0], data, work.parent)
    sets = {split: (news.tokens, news.folder / f"{split}.npz") for split in ("dev", "test")}
    sets |= {str(folder): (folder / "tokens.txt", folder / "posteriors.npz") for folder in folders}
    used, seconds = [], {}

    def lattices():
        for beam, name, (part, (tokens, path)) in product(BEAMS, FIRST_PASSES, sets.items()):
            task, posteriors = Task(name, data, work.parent), read_posteriors(path)
            decoder = Decoder(tokens, task.folder / "lexicon.txt", task.trigram_arpa(True))
            decoder.settings = decoder.settings.with_values(beam=beam, lattice_beam=LATTICE_BEAM)
            used.append({"speech": part, "lm": name, "beam": beam, "utterances": 0, "seconds": 0})
            for key in posteriors:
                scores, key = posteriors[key], f"{len(used)}-{key}"
                seconds[key] = len(scores) * FRAME_SECONDS
                used[-1]["utterances"] += 1
                used[-1]["seconds"] += seconds[key]
                yield key, decoder(scores).lattice
                if sum(seconds.values()) >= HOURS * 3600:
                    return

    weights = Decoder(news.tokens, news.folder / "lexicon.txt").settings.weights
    write_lattices(work / "all.lat", lattices(), weights)
    by_size = sorted((lattice.num_arcs, key) for key, lattice in read_lattices(work / "all.lat"))
    arcs, median = by_size[len(by_size) // 2]
    write_lattices(work / "one.lat", (x for x in read_lattices(work / "all.lat") if x[0] == median), weights)
    return {"used": used, "one": {"seconds": seconds[median], "arcs": arcs}}


def hit_rates(store, ids, rows):
    """Per order, the share of the rows' last n-grams that the store holds, from an even sample."""
    rows = [[ids[x] for x in row if x != PAD] for row in rows[:: len(rows) // 2000 + 1].tolist()]
    rates = []
    for n in range(1, store.order + 1):
        ngrams = [row[-n:] for row in rows if len(row) >= n]
        rates.append(f"{np.mean([None not in x and store.find(x) is not None for x in ngrams]):.1%}")
    return ", ".join(rates)


def describe(path, store, references):
    ngrams, arcs, words = Ngrams(store.order), 0, 0
    for _, lattice in read_lattices(path):
        ngrams.add(lattice, MAX_ARCS)
        arcs += np.count_nonzero(lattice.label)
        words += len(path_words(lattice, best_path(lattice)))
    print(f"{arcs:,} word arcs, {arcs / words:.1f} for each word of the best paths")
    print(f"{ngrams.size:,} n-grams needed, counted once in each lattice")
    numbers = {word: number for number, word in enumerate(store.words)}
    ids = [numbers.get(word) for word in ngrams.words]
    print(f"hit rates of those, from order 1: {hit_rates(store, ids, ngrams.rows)}")
    words, rows = text_ngrams(list(references), store.order)
    rates = hit_rates(store, list(map(numbers.get, words)), rows[rows[:, -1] != BOS])
    print(f"hit rates of the dev and test references: {rates}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds swahili/")
    parser.add_argument("store", type=Path)
    parser.add_argument("--posteriors", type=Path, nargs="+", default=[], metavar="DIR", help="more speech")
    parser.add_argument("--work", type=Path, default=Path("exp/bench/rescoring"), help="lattices stay here")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    made = kept(args.work / "lattices.json", lambda: decode(args.data, args.work, args.posteriors))
    distinct = {}
    for part in made["used"]:
        again = " (this speech again)" if part["speech"] in distinct else ""
        distinct.setdefault(part["speech"], part["seconds"])
        print(
            "{speech}: {utterances} utterances, {seconds:.0f} s, {lm} LM, beam {beam}".format(**part) + again
        )
    hours = sum(part["seconds"] for part in made["used"]) / 3600
    print(f"{hours:.2f} hours of lattices from {sum(distinct.values()) / 3600:.2f} hours of distinct speech")

    store = CountStore(args.store)
    print(f"{args.store}: order {store.order}, {sum(level.size for level in store.levels):,} n-grams")
    plm = Path(sys.executable).with_name("plm")
    one = "one utterance of median size ({seconds:.1f} s, {arcs} arcs)".format(**made["one"])
    for name, title in [("one", "a first run, to compile"), ("all", f"{hours:.2f} hours"), ("one", one)]:
        lattices, out = args.work / f"{name}.lat", args.work / f"{name}.txt"
        cost = measure([plm, "rescore", lattices, "--lm", args.store, "--out", out])
        print(
            f"{title}: {cost.seconds:.2f} s, {cost.cpu_seconds:.2f} s of CPU, {cost.peak_bytes / 1e6:,.0f} MB"
        )
    task = Task(FIRST_PASSES[0], args.data, args.work.parent)
    references = chain(task.references("dev").values(), task.references("test").values())
    describe(args.work / "all.lat", store, references)


if __name__ == "__main__":
    main()
