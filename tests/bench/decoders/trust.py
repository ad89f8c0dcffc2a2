"""Fit the constants of plm/search/trust.py, which turn an utterance's signs into untuned weights.

Each line of PAIRS has a name, an importance, and the paths of tokens, dev posteriors, their references, a
lexicon and an LM, with `-` for none. A pair of importance 0 is only reported. Each pair is decoded under a
range of weights and under the present constants. The new constants minimise the expected word errors among
the texts that were found, and being worse than greedy decoding costs extra. The bold weights are fixed.

Example: tests/bench/run.sh decoders.trust PAIRS
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import softplus

from plm import Decoder
from plm.acoustic.posteriors import read_posteriors
from plm.lattice.lattice import ACOUSTIC, NEW_WORD, PHONE_PRIOR
from plm.lattice.paths import nbest, path_words
from plm.lattice.weights import Weights, total_scores
from plm.scoring.alignment import edit_errors
from plm.search import trust
from plm.search.evidence import SUMS, gather
from plm.text.transcripts import read_transcripts

# lm_weight and prior_share, then word_bonus and new_word_cost in units of lm_weight
TRIALS = [
    (0.02, 0.9, 0, 0), (0.12, 0.8, -4, -3), (0.25, 0.95, -1, 2), (0.25, 0.95, 3, 0), (0.3, 0.7, 2, 1),
    (0.5, 0.9, -2, 2), (0.5, 0.9, 1, 0), (0.6, 0.7, 0, 3), (0.9, 0.6, 0, 1), (1, 0.8, -2, 3),
    (1.4, 0.45, -0.7, 3.2), (1.3, 0.6, 1, 2), (2, 0.5, 0, 2),
]  # fmt: skip
STEPS, PATHS = 200, 4
HARM = 5  # how much more an error counts once the pair is worse than greedy decoding


def candidates(trials, tokens, posteriors, references, lexicon, lm):
    """Return each utterance's signs, a row of sums for each of its texts, and greedy decoding's errors."""
    scores, references = dict(read_posteriors(posteriors)), read_transcripts(references)
    references = {key: references[key] for key in scores}
    decoder, found = Decoder(tokens, lexicon, lm), {key: {} for key in scores}
    searcher, start = decoder.backend.searcher, decoder.settings.with_values(lattice_beam=5)
    mixing = Weights(word_lm_share=start.weights.word_lm_share)

    def errors(key, words):
        return edit_errors(references[key], [word.lower() for word in words])

    def fixed(weight, share, bonus, cost):
        values = weight, share, weight * bonus, weight * cost
        return start.with_values(beam=12, **dict(zip(trust.FOLLOWERS, values, strict=True)))

    for settings in [fixed(*trial) for trial in trials] or [start]:
        decoder.settings = settings
        for key, result in decoder.decode_all(scores):
            lattice = result.lattice
            columns, is_word = lattice.scores, lattice.label > 0
            mixed = total_scores(columns, is_word, mixing) - columns[ACOUSTIC]
            parts = np.stack([columns[ACOUSTIC], mixed, columns[PHONE_PRIOR], is_word, columns[NEW_WORD]])
            for arcs in nbest(lattice, PATHS):
                text, sums = tuple(path_words(lattice, arcs)), tuple(parts[:, arcs].sum(axis=1))
                found[key][text] = max(sums, found[key].get(text, sums))
    signs = []
    for array in scores.values():
        gather(searcher.models, decoder.backend.frames(array), sums := np.zeros(SUMS))
        signs.append(trust.signs_of(searcher, sums))
    texts = [
        (number, errors(key, text), *sums)
        for number, key in enumerate(found)
        for text, sums in found[key].items()
    ]
    plain = Decoder(tokens, lexicon, method="greedy").decode_all(scores)
    greedy = sum(errors(key, result.text.split()) for key, result in plain)
    return {"signs": signs, "texts": texts, "totals": (greedy, sum(map(len, references.values())))}


def stored(folder, name, files):
    found = []
    for trials, path in ((TRIALS, folder / f"{name}.npz"), ([], folder / f"{name}-own.npz")):
        if not path.exists():
            np.savez(path, **candidates(trials, *(None if one == "-" else one for one in files)))
        found.append(dict(np.load(path)))
    return found[1] | {"texts": np.vstack([one["texts"] for one in found])}


class Risk:
    """The word error rate of each pair, as a smooth function of the constants."""

    def __init__(self, pairs):
        def joined(name):
            return torch.tensor(np.vstack([pair[name] for pair in pairs]))

        sizes = torch.tensor([len(pair["signs"]) for pair in pairs])
        self.signs, self.pair = joined("signs"), torch.repeat_interleave(sizes)
        number, self.errors, *self.sums = joined("texts").T
        counts = torch.tensor([len(pair["texts"]) for pair in pairs])
        self.utterance = number.long() + (sizes.cumsum(0) - sizes).repeat_interleave(counts)
        greedy, self.words = joined("totals").T.double()
        self.greedy = 100 * greedy / self.words

    def __call__(self, factors, cautious, bold, shifts, sharpness=5):
        between = (self.signs @ factors).sigmoid()[:, None] * (bold - cautious)
        scale, share, bonus, cost = (cautious + between + self.signs[:, 1:4] @ shifts)[self.utterance].T
        weight, share = scale.exp().clamp(max=trust.MOST_LM_WEIGHT), trust.MOST_PRIOR_SHARE * share.sigmoid()
        acoustic, mixed, prior, words, new = self.sums
        total = acoustic + weight * (mixed - share * prior + bonus * words - cost * new)
        zeros = self.signs.new_zeros(len(self.signs))
        best = zeros.scatter_reduce(0, self.utterance, total.detach(), "amax", include_self=False)
        chance = ((total - best[self.utterance]) * sharpness / (1 + weight)).exp()
        errors = zeros.index_add(0, self.utterance, chance * self.errors)
        errors = errors / zeros.index_add(0, self.utterance, chance)
        return 100 * torch.zeros_like(self.words).index_add(0, self.pair, errors) / self.words


def fit(risk, importance):
    names = "TRUST", "CAUTIOUS", "BOLD", "SHIFTS"
    constants = [torch.tensor(getattr(trust, name), requires_grad=True) for name in names]
    factors, cautious, _, shifts = constants
    optimiser = torch.optim.Adam([factors, cautious, shifts], 0.08)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, STEPS)
    for _ in range(STEPS):
        rates = risk(*constants)
        loss = importance * (rates + HARM * softplus(rates - risk.greedy, beta=5)) / risk.greedy.sqrt()
        size = (
            0.03 * factors.square().sum() + 0.1 * shifts.square().sum() + 0.03 * cautious[2:].square().sum()
        )
        optimiser.zero_grad()
        (loss.sum() + size).backward()
        optimiser.step()
        schedule.step()
    for name, constant in zip(names, constants, strict=True):
        print(name, "=", constant.detach().numpy().round(2).tolist())
    return risk(*constants, sharpness=1000).detach()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--work", type=Path, default=Path("exp/bench/trust"), help="kept between runs")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    rows = [line.split() for line in args.pairs.read_text(encoding="utf-8").splitlines()]
    risk = Risk([stored(args.work, name, files) for name, _, *files in rows])
    rates = fit(risk, torch.tensor([float(row[1]) for row in rows]))
    for (name, importance, *_), greedy, rate in zip(rows, risk.greedy, rates, strict=True):
        print(f"{name:20}{importance:>4}{greedy:7.1f}{rate:7.1f}", "worse" if rate > greedy + 0.3 else "")


if __name__ == "__main__":
    main()
