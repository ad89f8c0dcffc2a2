"""How many training sentences can be read from an LM folder, and from the LM that `plm share` makes of it.

python -m tests.bench.sharing LM_FOLDER TEXT
"""

import heapq
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from plm.lexicon.entries import read_lexicon
from plm.lm.folder import LmFolder
from plm.lm.network import PhoneLstm
from plm.lm.sample import sample
from plm.lm.weights import END_ID
from plm.ngram.common_pairs import common_pairs
from plm.ngram.count import count_sentences
from plm.ngram.load import load_model, load_trie
from plm.ngram.model import BOS, EOS, UNK
from plm.ngram.trie import compile_trie

GUESSES = 5  # for each sentence of the text
LENGTHS = {"1 word": (1, 1), "2-3": (2, 3), "4 or more": (4, sys.maxsize)}


def likeliest(model, count, *, listed_only):
    """Guess sentences by a beam search: along listed n-grams alone, or backing off to the commonest words."""
    arcs, leaving = model.arcs(), defaultdict(list)
    for state, word, logp, following in zip(*(column.tolist() for column in arcs[:4]), strict=True):
        if word not in (UNK, BOS):
            leaving[state].append((logp, word, following))
    leaving[0] = heapq.nlargest(100, leaving[0])
    beam, found = [(0.0, model.start, ())], []
    for _ in range(100):
        longer = []
        for score, state, words in beam:
            seen = set()
            while state or not listed_only:
                for logp, word, following in leaving[state]:
                    if word == EOS and word not in seen and words:
                        found.append((score + logp, words))
                    elif word != EOS and word not in seen:
                        longer.append((score + logp, following, (*words, word)))
                    seen.add(word)
                if listed_only or not state:
                    break
                score, state = score + float(arcs.backoff_weight[state]), int(arcs.backoff_state[state])
        found = heapq.nlargest(count, found)
        least = found[-1][0] if len(found) == count else -np.inf
        beam = heapq.nlargest(count, (one for one in longer if one[0] > least))
    return {tuple(model.words[word] for word in words) for _, words in found}


@torch.inference_mode()
def completed(weights, lines):
    """Return those lines of symbols that greedy decoding finishes, given their first two words."""
    model, ids, found = PhoneLstm(weights).eval(), {x: i for i, x in enumerate(weights.symbols)}, set()
    for line in lines:
        if len(ends := [i for i, symbol in enumerate(line, 1) if symbol == "|"]) > 2:
            symbols = torch.tensor([END_ID, *map(ids.get, line), END_ID])
            best = model(symbols[:-1, None], None)[0][:, 0].argmax(1)
            if torch.equal(best[ends[1] :], symbols[1 + ends[1] :]):
                found.add(line)
    return found


def show(name, guesses, sentences, spell=tuple):
    groups = ([one for one in sentences if low <= len(one) <= high] for low, high in LENGTHS.values())
    cells = (f"{sum(spell(one) in guesses for one in group)} of {len(group)}" for group in groups)
    print(f"{name:<52}", *(f"{cell:>14}" for cell in cells), flush=True)


def main(lm, text):
    folder, lines = LmFolder(lm), Path(text).read_text("utf-8").splitlines()
    sentences, lexicon = sorted({tuple(line.split()) for line in lines} - {()}), read_lexicon(folder.lexicon)
    count = GUESSES * len(sentences)

    def phones(sentence):
        return tuple(lexicon.get(word, [()])[0] for word in sentence)

    def phone_line(sentence):
        return tuple(symbol for word in phones(sentence) for symbol in (*word, "|"))

    print(" " * 52, *(f"{name:>14}" for name in LENGTHS))
    show("folder: chaining word n-grams", likeliest(folder.word_model(), count, listed_only=True), sentences)
    chained = likeliest(load_model(folder.phone_counts), count, listed_only=True)
    show("folder: chaining phone n-grams", chained, sentences, phone_line)
    for temperature, draws in (0.001, 1), (0.5, count), (1.0, count):
        drawn = set(map(tuple, sample(folder.lstm(), draws, temperature=temperature)))
        show(f"folder: {draws} from the LSTM at temperature {temperature}", drawn, sentences, phones)
    finished = completed(folder.lstm(), map(phone_line, sentences))
    show("folder: the LSTM, greedily from the first two words", finished, sentences, phone_line)
    for contexts in 2, 3, 5:
        shared = compile_trie(common_pairs(load_trie(lm), contexts))
        show(f"{contexts} contexts: chaining", likeliest(shared, count, listed_only=True), sentences)
        show(f"{contexts} contexts: guessing", likeliest(shared, count, listed_only=False), sentences)

    # Common short sentences can be guessed by anyone, so compare with sentences that the model never saw.
    np.random.default_rng(0).shuffle(sentences)
    with tempfile.TemporaryDirectory() as scratch:
        count_sentences(sentences[::2], Path(scratch, "counts"), order=4)
        whole = load_trie(Path(scratch, "counts"))
    for contexts in 2, 3, 5:
        guesses = likeliest(compile_trie(common_pairs(whole, contexts)), count, listed_only=False)
        show(f"{contexts} contexts, half the text: guessing that half", guesses, sentences[::2])
        show(f"{contexts} contexts, half the text: guessing the other", guesses, sentences[1::2])


if __name__ == "__main__":
    main(*sys.argv[1:])
