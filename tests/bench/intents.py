"""The lattice LM's loss on conversations, and the speeds of the LatticeLSTM and of prediction.

Example: tests/bench/run.sh intents loss fisher_dev.plf callhome_evltest.plf --text bible.txt
Example: tests/bench/run.sh intents training snips/lattice/valid.csv
Example: tests/bench/run.sh intents prediction MODEL snips/lattice/valid.csv
"""

import argparse
import copy
import os
import subprocess
import sys
import time

import numpy as np
import torch

from plm.files.lines import read_lines
from plm.intent.model import IntentModel
from plm.intent.rows import read_examples
from plm.lattice.build import sentence_lattice
from plm.lattice.formats.files import open_lattices
from plm.lattice.nodes import word_graph
from plm.lattice.paths import best_path, path_words
from plm.lm.lattice.batch import make_batch
from plm.lm.lattice.lstm import LatticeLstm
from plm.lm.lattice.options import LatticeLmOptions
from plm.lm.lattice.pretrain import new_lm, train_on_lattices, train_on_text
from tests.lm.lattice.reference import one_at_a_time

CORES = 2


def loss(args):
    """Stage 2 takes one file's lattices, with every sixth to choose its epoch; the other's are held out."""
    lattices, held_out = (
        [x for _, x in open_lattices(path) if x.label.any()] for path in (args.train, args.held_out)
    )
    dev, train = lattices[::6], [x for index, x in enumerate(lattices) if index % 6]
    lines = [line.split() for _, line in read_lines(args.text)]
    text = [sentence_lattice(words) for words in lines[:: max(len(lines) // args.sentences, 1)] if words]
    best = [sentence_lattice(path_words(x, best_path(x))) for x in train]
    print(f"{len(text)} sentences, {len(train)} lattices, {len(dev)} for dev, {len(held_out)} held out")
    rows = []
    for seed in range(3):
        options = LatticeLmOptions(lattice_epochs=12, seed=seed)
        lm = new_lm(text + train, options)
        train_on_text(lm, text, options)
        rows.append([lm.loss(held_out)])
        for data in (best, train):
            train_on_lattices(adapted := copy.deepcopy(lm), data, options, held_out=dev)
            rows[-1].append(adapted.loss(held_out))
    for name, values in zip(
        ["stage 1", "then the 1-best", "then the lattices"], np.transpose(rows), strict=True
    ):
        print(f"| {name} | {values.mean():.2f} ± {values.std(ddof=1):.2f} |")


def seconds(work):
    work()
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return np.median(times)


def training(args):
    """One layer's forward and backward pass in float32, with the building of each batch."""
    graphs = [word_graph(example.lattice) for example in read_examples([args.data])][:192]
    layer = LatticeLstm(256, 256)

    def epoch(run):
        for start in range(0, len(graphs), 64):
            part = graphs[start : start + 64]
            inputs = torch.randn(sum(len(graph.words) for graph in part), 256, requires_grad=True)
            run(inputs, part).square().sum().backward()

    batched = seconds(lambda: epoch(lambda inputs, part: layer(inputs, make_batch(part, inputs.device))))
    plain = seconds(lambda: epoch(lambda inputs, part: one_at_a_time(layer, inputs, part)))
    print(
        f"by level {len(graphs) / batched:.0f} lattices/s, "
        f"node by node {len(graphs) / plain:.0f}: {plain / batched:.1f}x"
    )


def prediction(args):
    torch.set_num_threads(CORES)
    model, count = IntentModel.load(args.model), len(read_examples([args.data]))
    took = seconds(lambda: list(model.predict(example.lattice for example in read_examples([args.data]))))
    print(f"Python, with reading: {count / took:.0f} lattices/s")
    command = [sys.executable, "-m", "plm", "intent", "predict", args.model, args.data]
    environment = os.environ | dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS"], str(CORES))
    took = seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))
    print(f"command, with its start: {took:.2f} s, {count / took:.0f} lattices/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for run, names in [(loss, ["train", "held_out"]), (training, ["data"]), (prediction, ["model", "data"])]:
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        for name in names:
            command.add_argument(name)
        if run is loss:
            command.add_argument("--text", required=True, help="normalised sentences for stage 1")
            command.add_argument("--sentences", type=int, default=2000, help="how many of them to take")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
