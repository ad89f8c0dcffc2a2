"""With wide beams, a lattice holds every word sequence that enumeration finds, with the same scores."""

import itertools
import math

import numpy as np
import pytest

from plm.graph.decoder import GraphDecoder
from plm.graph.targeted import build_targeted
from plm.graph.wfst import build_wfst
from plm.lattice.lattice import ACOUSTIC, PHONE_LM, WORD_LM
from plm.lattice.weights import Weights
from plm.ngram.estimate import model_from_ids
from plm.ngram.model import EOS, SPECIAL_WORDS, UNK
from plm.text.tokens import Tokens

pytestmark = pytest.mark.usefixtures("one_k2")


def train(sentences, order):
    words = [*SPECIAL_WORDS, *dict.fromkeys(itertools.chain(*sentences))]
    ids = [words.index(word) for sentence in sentences for word in [*sentence, "</s>"]]
    return model_from_ids(np.array(ids, np.int32), words, order)


def random_case(seed):
    rng = np.random.default_rng(seed)
    symbols = ["<blk>", "a", "b", "c", "|"][: 5 if seed % 3 else 4]
    tokens = Tokens.from_symbols(rng.permutation(symbols).tolist())
    spellings = ["ab", "ab", "a", "abb", *("".join(rng.choice(list("abc"), n)) for n in (2, 3, 3, 4))]
    lexicon = {f"w{i}": [tuple(spelling)] for i, spelling in enumerate(spellings)}
    lexicon["w3"].append(("c",))
    text = [rng.choice(list(lexicon)[:-2], rng.integers(1, 5)).tolist() for _ in range(12)]
    lengths = (3, 6 if tokens.boundary is not None else 5, 1)
    posteriors = [np.log(rng.dirichlet(np.ones(len(tokens)), n)).astype(np.float32) for n in lengths]
    return tokens, lexicon, text, posteriors, Weights(rng.uniform(0.3, 2), rng.uniform(-1, 2))


def enumerate_sentences(tokens, lexicon, logp):
    """The best alignment's score for each sequence of (word, pronunciation)."""
    best = {}
    rows = logp.tolist()
    for path in itertools.product(range(len(tokens)), repeat=len(logp)):
        text = "".join(tokens.symbols[token] for token, _ in itertools.groupby(path) if token != tokens.blank)
        best[text] = max(best.get(text, -math.inf), sum(map(list.__getitem__, rows, path)))
    entries = [(word, variant) for word in lexicon for variant in lexicon[word]]
    found, sentences = {}, [()]
    for sentence in sentences:
        text = ("" if tokens.boundary is None else "|").join("".join(variant) for _, variant in sentence)
        if text in best:
            found[sentence] = best[text]
            sentences += [(*sentence, entry) for entry in entries]
    return found


def best_path_of_each_sentence(lattice):
    paths = [{} for _ in range(lattice.num_states)]
    paths[0][()] = (0.0, [])
    for arc in range(lattice.num_arcs):
        label = (lattice.labels[lattice.label[arc]][:2],) if lattice.label[arc] else ()
        after = paths[lattice.target[arc]]
        for sentence, (score, arcs) in paths[lattice.source[arc]].items():
            if score + lattice.total[arc] > after.get(sentence + label, [-math.inf])[0]:
                after[sentence + label] = score + lattice.total[arc], [*arcs, arc]
    return paths[-1]


def check(graph, case, lexicon, column, lm_scores, beam=math.inf):
    """`lm_scores(sentence)` gives each word's score and then the sentence end's."""
    tokens, _, _, posteriors, weights = case
    with GraphDecoder(graph) as decoder:
        lattices = decoder.decode(posteriors, weights, beam=math.inf, lattice_beam=beam)
    for logp, lattice in zip(posteriors, lattices, strict=True):
        acoustic = enumerate_sentences(tokens, lexicon, logp)
        lm = {sentence: lm_scores(sentence) for sentence in acoustic}
        total = {s: acoustic[s] + weights.lm_weight * sum(lm[s]) + weights.word_bonus * len(s) for s in lm}
        found = best_path_of_each_sentence(lattice)
        floor = max(total.values()) - beam
        wanted = {sentence for sentence in total if total[sentence] >= floor}
        assert wanted <= found.keys() <= total.keys()
        for sentence in wanted:
            score, arcs = found[sentence]
            assert score == pytest.approx(total[sentence], abs=1e-3)
            assert lattice.scores[ACOUSTIC][arcs].sum() == pytest.approx(acoustic[sentence], abs=1e-3)
            # The empty sentence has two epsilon arcs: the silence, and the end.
            assert lattice.scores[column][arcs[not sentence :]] == pytest.approx(lm[sentence], abs=1e-3)


def phones_of(sentence):
    return [phone for _, variant in sentence for phone in (*variant, "|")]


@pytest.mark.parametrize("seed", range(12))
def test_targeted_graph(seed, tmp_path):
    tokens, lexicon, text, *_ = case = random_case(seed)
    phones = [phones_of((word, lexicon[word][0]) for word in sentence) for sentence in text]
    if seed % 2:  # the LM lacks a phone
        phones = [[phone for phone in sentence if phone != "c"] for sentence in phones]
    model = train(phones, order=(6, 6, 3, 1)[seed % 4])
    logp, next_state = model.dense()

    def lm_scores(sentence):
        state, scores = model.start, []
        for entry in sentence:
            scores.append(0.0)
            for phone in phones_of([entry]):
                place = state, model.ids.get(phone, UNK)
                scores[-1] += logp[place]
                state = next_state[place]
        return [*scores, logp[state, EOS]]

    build_targeted(tokens, lexicon, model, tmp_path)
    check(tmp_path, case, lexicon, PHONE_LM, lm_scores)
    check(tmp_path, case, lexicon, PHONE_LM, lm_scores, beam=4)


@pytest.mark.parametrize("seed", range(6))
def test_wfst_is_exact_for_a_bigram(seed, tmp_path):
    tokens, lexicon, text, *_ = case = random_case(seed)
    model = train(text, order=2 if seed else 1)
    logp, next_state = model.dense()

    def lm_scores(sentence):
        state, scores = model.start, []
        for word in [*(model.ids[word] for word, _ in sentence), EOS]:
            scores.append(logp[state, word])
            state = next_state[state, word]
        return scores

    build_wfst(tokens, lexicon, model, tmp_path)
    check(tmp_path, case, {word: lexicon[word] for word in lexicon if word in model.ids}, WORD_LM, lm_scores)


@pytest.mark.parametrize("seed", range(12))
def test_wfst_takes_the_best_way_through_the_back_off_arcs(seed, tmp_path):
    tokens, lexicon, text, *_ = case = random_case(seed)
    model = train(text, order=3 + seed % 2)
    arcs, end_score = model.arcs(), model.dense()[0][:, EOS]
    explicit = {(state, word): (logp, to) for state, word, logp, to in zip(*arcs[:4], strict=True)}
    known, extra = len(model.words) - 3, len(lexicon.keys() - model.ids)
    share = max(
        math.exp(model.unigrams[UNK]) / extra, math.exp(min(model.unigrams[3:])) * known / (known + extra)
    )
    explicit[0, UNK] = math.log(share), explicit[0, UNK][1]

    def lm_scores(sentence):
        ways = {model.start: []}
        for word, _ in sentence:
            before, ways = ways, {}
            for state, scores in before.items():
                backoff = 0.0
                while True:
                    if found := explicit.get((state, model.ids.get(word, UNK))):
                        way = [*scores, backoff + found[0]]
                        ways[found[1]] = max(ways.get(found[1], way), way, key=sum)
                    if state == 0:
                        break
                    backoff, state = backoff + arcs.backoff_weight[state], arcs.backoff_state[state]
        return max(([*scores, end_score[state]] for state, scores in ways.items()), key=sum)

    build_wfst(tokens, lexicon, model, tmp_path, extra_words=True)
    check(tmp_path, case, lexicon, WORD_LM, lm_scores)
    check(tmp_path, case, lexicon, WORD_LM, lm_scores, beam=4)
