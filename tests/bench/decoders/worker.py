"""Runs one peer in its own environment. It reads JSON requests, and answers with words and CPU time.

The first line describes the peer. Each later one gives a file of posteriors and the peer's parameters.
"""

import json
import math
import os
import sys
import time
from functools import cache

import numpy as np


def lines(path):
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        return [line.split() for line in file]


def flashlight(symbols, blank, silence, lm, entries=(), token_lm=False, ends_words=True):
    """`entries` are words with their token ids. With `ends_words`, the silence token follows each word."""
    from flashlight.lib.text import decoder as fl
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    words = [*dict.fromkeys(word for word, _ in entries), "<unk>"]
    model = KenLM(lm, Dictionary(symbols if token_lm else words))
    ids, trie = {word: i for i, word in enumerate(words)}, fl.Trie(len(symbols), silence)
    for word, tokens in entries:
        score = 0 if token_lm else model.score(model.start(False), ids[word])[1]
        trie.insert([*tokens, silence] if ends_words else tokens, ids[word], score)
    trie.smear(fl.SmearingMode.MAX)
    closing = np.full((1, len(symbols)), -1e4, np.float32)  # the model gives the last word no boundary
    closing[0, silence] = 0

    def decode(arrays, beam, lm_weight, word_score, log_add, threshold, token_beam=None):
        common = {
            "beam_size": beam,
            "beam_size_token": token_beam or len(symbols),
            "beam_threshold": threshold,
        }
        common |= {"lm_weight": lm_weight, "log_add": log_add, "criterion_type": fl.CriterionType.CTC}
        if entries:
            options = fl.LexiconDecoderOptions(
                word_score=word_score, unk_score=-math.inf, sil_score=0, **common
            )
            decoder = fl.LexiconDecoder(options, trie, model, silence, blank, ids["<unk>"], [], token_lm)
        else:
            options = fl.LexiconFreeDecoderOptions(sil_score=word_score, **common)
            decoder = fl.LexiconFreeDecoder(options, model, silence, blank, [])
        results = []
        for array in arrays:
            array = np.concatenate([array, closing]) if ends_words else array
            decoder.decode_begin()
            decoder.decode_step(array.ctypes.data, *array.shape)
            decoder.decode_end()
            best = decoder.get_best_hypothesis(0)
            results.append([words[i] for i in best.words if i >= 0] if entries else best.tokens)
        return results

    return decode


def _quicken_hot_words():
    """pyctcdecode builds a pattern of all its hot words for each call, and tries each at every letter.

    That takes minutes for an utterance in noise. A set gives the same scores.
    """
    from pyctcdecode.language_model import HotwordScorer

    build = HotwordScorer.build_scorer

    @cache
    def quick(hotwords, weight):
        scorer, words = build(hotwords, weight), set(" ".join(hotwords).split())
        scorer.score = lambda text: weight * sum(word in words for word in text.split())
        scorer.score_partial_token = cache(scorer.score_partial_token)
        return scorer

    HotwordScorer.build_scorer = lambda hotwords, weight: (quick if hotwords else build)(
        tuple(hotwords), weight
    )


def pyctcdecode(labels, lm, unigrams):
    from pyctcdecode import build_ctcdecoder

    _quicken_hot_words()
    decoder = build_ctcdecoder(labels, lm, sorted({word for line in lines(unigrams) for word in line}))

    def decode(arrays, beam, alpha, beta, unk_score_offset, wide, hotwords=()):
        decoder.reset_params(alpha=alpha, beta=beta, unk_score_offset=unk_score_offset)
        pruning = {"token_min_logp": -10, "beam_prune_logp": -20} if wide else {}
        return [
            decoder.decode(array, beam_width=beam, hotwords=hotwords, **pruning).split() for array in arrays
        ]

    return decode


def hlg(graph, words):
    """icefall's one-best decoding of an HLG."""
    import k2
    import torch

    torch.set_num_threads(1)
    stored = torch.load(graph, weights_only=True)
    fsa = k2.create_fsa_vec([k2.Fsa.from_dict({name: stored[name] for name in ("arcs", "aux_labels")})])
    lm_scores, symbols = fsa.scores.clone(), [word for word, _ in lines(words)]

    @cache
    def weighted(lm_weight, word_score):
        weighted.cache_clear()
        fsa.scores = lm_scores * lm_weight + (fsa.aux_labels > 0) * word_score
        return fsa

    def decode(arrays, beam, lm_weight, word_score):
        results = []
        for first in range(0, len(arrays), 16):
            batch = [torch.from_numpy(array) for array in arrays[first : first + 16]]
            segments = torch.tensor([(i, 0, len(x)) for i, x in enumerate(batch)], dtype=torch.int32)
            dense = k2.DenseFsaVec(torch.nn.utils.rnn.pad_sequence(batch, batch_first=True), segments)
            lattices = k2.intersect_dense_pruned(weighted(lm_weight, word_score), dense, beam, 8, 30, 10_000)
            best = k2.shortest_path(lattices, use_double_scores=True)
            paths = best.aux_labels.split(
                best.arcs.row_splits(2)[best.arcs.row_splits(1).long()].diff().tolist()
            )
            results += [[symbols[word] for word in path.tolist() if word > 0] for path in paths]
        return results

    return decode


@cache
def load(path):
    return {key: array.astype(np.float32, order="C") for key, array in np.load(path).items()}


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    description = json.loads(input())
    decode = {f.__name__: f for f in (flashlight, pyctcdecode, hlg)}[description.pop("peer")](**description)
    for request in map(json.loads, sys.stdin):
        posteriors, times = load(request["posteriors"]), []
        posteriors = {key: posteriors[key] for key in request["keys"] or posteriors}
        while not times or sum(times) < request["least_seconds"]:
            start = time.process_time()
            words = decode(list(posteriors.values()), **request["parameters"])
            times.append(time.process_time() - start)
        reply = {"words": dict(zip(posteriors, words, strict=True)), "seconds": min(times)}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
