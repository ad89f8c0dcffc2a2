"""N-gram counting, smoothing and back-off in plain Python, sharing nothing with the product."""

import math
import random
from collections import Counter, defaultdict
from itertools import dropwhile

from xopen import xopen


def random_text(seed, lines=60, vocabulary=25):
    generator = random.Random(seed)
    words = [f"w{i}" for i in range(vocabulary)]
    weights = [1 / (1 + i) ** 1.3 for i in range(vocabulary)]
    return [generator.choices(words, weights, k=generator.randrange(9)) for _ in range(lines)]


def write_text(path, sentences):
    path.write_text("".join(" ".join(words) + "\n" for words in sentences), encoding="utf-8")
    return path


def counts(sentences, order):
    """The raw and the adjusted count of each n-gram."""
    raw = Counter()
    for words in sentences:
        padded = ("<s>", *words, "</s>")
        raw.update(padded[i : i + n] for n in range(1, order + 1) for i in range(len(padded) - n + 1))
    lefts = Counter(ngram[1:] for ngram in raw)
    return raw, {g: raw[g] if len(g) == order or g[0] == "<s>" else lefts[g] for g in raw}


def _discounts(tallied):
    t = Counter(tallied)
    if t[1] and t[2] and t[3]:
        found = [k - (k + 1) * t[1] / (t[1] + 2 * t[2]) * t[k + 1] / t[k] for k in (1, 2, 3)]
        if min(found) > 0:
            return [0, *found]
    return [0, 0.5, 1, 1.5]


def kneser_ney(sentences, order, cutoffs=(0,)):
    """Maps each n-gram to its log10 probability and back-off weight."""
    raw, adjusted = counts(sentences, order)
    del adjusted["<s>",]
    ids = {w: i for i, w in enumerate(dict.fromkeys(["<s>", "</s>", *(w for s in sentences for w in s)]))}
    last = max(adjusted, key=lambda g: [ids[w] for w in reversed(g)])
    tallied = adjusted | {last[i:]: raw[last[i:]] for i in range(len(last)) if last[i:] in adjusted}
    discounts = {n: _discounts(a for g, a in tallied.items() if len(g) == n) for n in range(1, order + 1)}
    kept = {g for g in adjusted if raw[g] > cutoffs[min(len(g), len(cutoffs)) - 1] or g == ("</s>",)}
    total, spare = defaultdict(float), defaultdict(float)
    for g, a in adjusted.items():
        total[g[:-1]] += a
        spare[g[:-1]] += discounts[len(g)][min(a, 3)] if g in kept else a
    p = {(): 1 / (1 + sum(len(g) == 1 for g in kept)), ("<s>",): 1}
    p["<unk>",] = spare[()] / total[()] * p[()]
    for g in sorted(kept, key=len):
        p[g] = (adjusted[g] - discounts[len(g)][min(adjusted[g], 3)] + spare[g[:-1]] * p[g[1:]]) / total[
            g[:-1]
        ]
    return {g: (math.log10(p[g]), math.log10(spare[g] / total[g]) if g in total else 0) for g in p if g}


def _followers(sentences, order, cutoffs):
    """Each history's followers with their counts, shortest history first; and the kept n-grams."""
    raw, _ = counts(sentences, order)
    del raw["<s>",]
    followers = defaultdict(dict)
    for g in sorted(raw, key=len):
        followers[g[:-1]][g] = raw[g]
    return followers, {g for g in raw if raw[g] > cutoffs[min(len(g), len(cutoffs)) - 1] or g == ("</s>",)}


def _table(p, weight):
    return {g: (math.log10(p[g]), math.log10(weight.get(g, 1))) for g in p if g}


def witten_bell(sentences, order, cutoffs=(0,)):
    followers, kept = _followers(sentences, order, cutoffs)
    p, weight = {(): 1 / (1 + sum(len(g) == 1 for g in kept)), ("<s>",): 1}, {}
    for history, seen in followers.items():
        own = {g: seen[g] / (sum(seen.values()) + len(seen)) for g in seen if g in kept}
        weight[history] = 1 - sum(own.values())
        p |= {g: own[g] + weight[history] * p[g[1:]] for g in own}
    return _table(p | {("<unk>",): weight[()] * p[()]}, weight)


def _katz_ratio(n, r, k):
    while k and not n[k + 1]:
        k -= 1
    if r > k or not n[1] or (k + 1) * n[k + 1] == n[1]:
        return 1
    q, a = (r + 1) * n[r + 1] / (r * n[r]), (k + 1) * n[k + 1] / n[1]
    d = (q - a) / (1 - a)
    return d if q <= 1 and 3e-6 < d <= 1 else 1


def katz(sentences, order, cutoffs=(0,)):
    followers, kept = _followers(sentences, order, cutoffs)
    n = defaultdict(Counter)
    for history, seen in followers.items():
        n[len(history)].update(seen.values())
    p, weight = {("<s>",): 1}, {}
    for h, seen in followers.items():
        own = {g: r * _katz_ratio(n[len(h)], r, 7 if h else 1) for g, r in seen.items() if g in kept}
        total = sum(seen.values()) + (own == seen)
        p |= {g: own[g] / total for g in own}
        left = 1 - sum(p[g] for g in own)
        if h:
            weight[h] = left / (1 - sum(p[g[1:]] for g in own))
        else:
            p["<unk>",] = left
    return _table(p, weight)


SMOOTHINGS = {"kn": kneser_ney, "wb": witten_bell, "katz": katz}


def parse_arpa(path):
    table, order = {}, 0
    with xopen(path, encoding="utf-8") as file:
        lines = dropwhile(lambda fields: fields != ["\\data\\"], map(str.split, file))
        for fields in filter(None, lines):
            if fields[0].startswith("\\"):
                order = int(fields[0][1]) if fields[0][1].isdigit() else 0
            elif order:
                ngram = tuple("<unk>" if word == "<UNK>" else word for word in fields[1 : order + 1])
                table[ngram] = float(fields[0]), float(fields[-1]) if len(fields) > order + 1 else 0
    return table


def log10_last(table, words):
    """Of the last word after the others."""
    ngram, total = tuple(word if (word,) in table else "<unk>" for word in words), 0
    while ngram not in table and len(ngram) > 1:
        total += table.get(ngram[:-1], (0, 0))[1]
        ngram = ngram[1:]
    return total + table.get(ngram, (-100, 0))[0]


def log10_score(table, order, words):
    padded = ["<s>", *words, "</s>"]
    return sum(log10_last(table, padded[max(end - order, 0) : end]) for end in range(2, len(padded) + 1))
