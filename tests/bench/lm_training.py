"""The time to a given perplexity, beside a plain padded nn.LSTM loop, and the time that adapting takes.

The plain loop runs for a fixed time at each of two learning rates. Its best dev perplexity is the target,
and its time is when it got there, scoring aside. plm then trains anew with more passes until a run ends below
the target.

Example: tests/bench/run.sh lm_training exp/multilingual
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from plm.lm.corpus import read_lm_data
from plm.lm.fit import fit_lstm
from plm.lm.options import PRESETS, LmOptions
from plm.lm.plan import plan_training
from plm.lm.score import text_perplexity

CASES = [("small", "tgl", 0.0, 30), ("large", "jav", 0.4, 60)]  # preset, language, dropout, seconds
RATES = (0.001, 0.004)
BATCH = 32


class Plain(nn.Module):
    def __init__(self, symbols, units, dropout):
        super().__init__()
        self.embedding, self.lstm = nn.Embedding(symbols, 64), nn.LSTM(64, units)
        self.dropout, self.output = nn.Dropout(dropout), nn.Linear(units, symbols)

    def forward(self, sentences):
        ids = pad_sequence(sentences, padding_value=-1)
        logits = self.output(self.dropout(self.lstm(self.embedding(ids[:-1].clamp(min=0)))[0]))
        return nn.functional.cross_entropy(logits.flatten(0, 1), ids[1:].flatten(), ignore_index=-1)


def tensors(text):
    return [torch.tensor(np.r_[0, ids]).long() for ids in text.sentences()]


def plain_best(corpus, units, dropout, rate, seconds):
    """The best dev perplexity of five looks, and the training time until then."""
    torch.manual_seed(0)
    train, dev = tensors(corpus.distinct), sorted(tensors(corpus.dev), key=len)
    model = Plain(len(corpus.distinct.symbols), units, dropout)
    optimiser, spent, found = torch.optim.Adam(model.parameters(), rate), 0.0, []
    while True:
        for chosen in torch.randperm(len(train)).split(BATCH):
            start = time.perf_counter()
            model.train()([train[index] for index in chosen]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()
            spent += time.perf_counter() - start
            if spent > seconds * (len(found) + 1) / 5:
                with torch.no_grad():
                    parts = [dev[first : first + BATCH] for first in range(0, len(dev), BATCH)]
                    cost = sum(model.eval()(part) * sum(len(ids) - 1 for ids in part) for part in parts)
                found.append((math.exp(cost / corpus.dev.num_symbols), spent))
                if len(found) == 5:
                    return min(found)


def ours(corpus, units, target):
    for passes in (1.5**step for step in range(12)):
        start = time.perf_counter()
        plan = plan_training(corpus.distinct, LmOptions(units=units, passes=passes))
        weights, _ = fit_lstm([corpus.distinct], [plan], None)
        seconds = time.perf_counter() - start
        if (reached := text_perplexity(weights, corpus.dev).per_phone) <= target:
            break
    return reached, seconds


def main(exp):
    torch.set_num_threads(cores := len(os.sched_getaffinity(0)))
    print(f"On {cores} cores\n\n| Size | Text | Plain loop | Seconds | plm | Seconds | Times sooner |")
    print("| --- " * 7 + "|")
    for preset, code, dropout, seconds in CASES:
        text, units = exp / "text" / code, PRESETS[preset]
        dev = {"dev": text / "dev.txt", "dev_lexicon": text / "scoring-lexicon.txt"}
        corpus = read_lm_data([text / "train.txt"], text / "lexicon.txt", **dev)
        target, theirs = min(plain_best(corpus, units, dropout, rate, seconds) for rate in RATES)
        reached, took = ours(corpus, units, target)
        cells = f"{target:.3f} | {theirs:.1f} | {reached:.3f} | {took:.1f} | {theirs / took:.1f}"
        print(f"| {preset} | {code} | {cells} |", flush=True)
    text, threads = exp / "text" / "mon", {"OMP_NUM_THREADS": str(cores), "MKL_NUM_THREADS": str(cores)}
    for model in ("base", "multilingual"):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "plm", "lm", "train", text / "train-10000.txt"]
            options = [
                "--lexicon",
                text / "lexicon.txt",
                "--init",
                exp / "lm" / model,
                "--out",
                f"{folder}/lm",
            ]
            start = time.perf_counter()
            subprocess.run(command + options, check=True, capture_output=True, env=os.environ | threads)
            print(f"Adapting {model} to 10,000 words: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
