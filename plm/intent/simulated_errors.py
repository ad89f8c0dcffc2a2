"""Simulated recognition errors, drawn anew at each pass, so that sentences too teach how to read lattices."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from plm.intent.example import Example
from plm.lattice.build import make_lattice
from plm.lattice.lattice import Label, Lattice
from plm.lattice.paths import best_path, path_words

Phrase = tuple[str, ...]

_UNKNOWN = "<unk>"
_LOST, _RIVALLED, _RIVALLED_IF_LEARNT = 0.06, 0.28, 0.1  # shares of the words
_UNKNOWN_SHARE = 0.3  # of random rivals
_ALIKE = 0.25  # less alike than this, two examples share their id by chance
_FEWEST_LOSSES = 5
_MOST_ARCS = 1000


def _matcher(said: list[str], heard: list[str]) -> SequenceMatcher[str]:
    return SequenceMatcher(None, [*map(str.lower, said)], [*map(str.lower, heard)], autojunk=False)


def _pairs(examples: Sequence[Example], best: Sequence[list[str]]) -> list[tuple[int, int]]:
    """Pair each sentence with later examples of its id and label, unless their files share ids by chance.

    Sentences of one label are often alike. But in parallel files, what was heard is far more often nearer to
    its own sentence than to the one before it of that label; in others, it is as often further.
    """
    sentences: dict[tuple[str, str | None], int] = {}
    before: dict[tuple[tuple[str, str], str | None], int] = {}
    pairs, wins, losses = [], Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for index, example in enumerate(examples):
        if example.lattice.num_arcs > _MOST_ARCS:
            continue
        if (said := sentences.get((example.id, example.label))) is not None:
            files = examples[said].source, example.source
            rival, before[files, example.label] = before.get((files, example.label), said), said
            own, other = (_matcher(best[each], best[index]).ratio() for each in (said, rival))
            wins[files] += own > other
            losses[files] += own < other
            pairs.append((said, index, files))
        elif example.lattice.num_arcs < example.lattice.num_states:
            sentences[example.id, example.label] = index
    by_chance = {files for files, lost in losses.items() if lost >= _FEWEST_LOSSES and wins[files] < 3 * lost}
    return [(said, heard) for said, heard, files in pairs if files not in by_chance]


class Mishearing:
    """Adds recognition errors to examples. A word may be lost or gain a random rival.

    Where a sentence is followed by another example of its id and label, that is taken as what a recogniser
    made of it. Each word of such sentences then also turns into what it has been heard as.
    """

    def __init__(self, examples: Sequence[Example]) -> None:
        self.lattices = [example.lattice for example in examples]
        best = [path_words(lattice, best_path(lattice)) for lattice in self.lattices]
        self.words = [word for words in best for word in words] or [_UNKNOWN]
        self.heard: dict[str, list[Phrase]] = defaultdict(list)
        self.transcripts: set[int] = set()
        for said, heard in _pairs(examples, best):
            if self._learn(best[said], best[heard]):
                self.transcripts.add(said)

    def _learn(self, said: list[str], heard: list[str]) -> bool:
        matcher = _matcher(said, heard)
        if matcher.ratio() < _ALIKE:
            return False
        for _, first, last, start, end in matcher.get_opcodes():  # a stretch's words are shared out evenly
            cuts = [
                start + round((end - start) * at / max(last - first, 1)) for at in range(last - first + 1)
            ]
            for at, word in enumerate(said[first:last]):
                self.heard[word].append(tuple(heard[cuts[at] : cuts[at + 1]]))
        return True

    def _rivals(self, word: str, learnt: bool) -> dict[Phrase, float]:
        """Draw what a word is heard as: phrases, with weights in proportion to their probabilities."""
        if (chance := random.random()) < _LOST:
            return {(): 1.0}
        rivals: dict[Phrase, float] = defaultdict(float)
        for phrase in random.choices(self.heard[word], k=random.randint(1, 3)) if learnt else [(word,)]:
            rivals[phrase] += 0.01 + random.random() ** 2
        if chance < _LOST + (_RIVALLED_IF_LEARNT if learnt else _RIVALLED):
            share = 0.01 + 0.98 * random.random() ** 2
            other = _UNKNOWN if random.random() < _UNKNOWN_SHARE else random.choice(self.words)
            rivals[(other,)] += sum(rivals.values()) * share / (1 - share)
        return rivals

    def __call__(self, index: int) -> Lattice:
        """Return the lattice of example `index` with errors, drawn from Python's own generator."""
        lattice = self.lattices[index]
        if not 0 < lattice.num_arcs <= _MOST_ARCS:
            return lattice
        ids, arcs, states = {"": 0}, [], lattice.num_states
        columns = lattice.source, lattice.target, lattice.label, lattice.total
        for source, target, label, total in zip(*(column.tolist() for column in columns), strict=True):
            rivals = (
                self._rivals(lattice.labels[label].word, index in self.transcripts) if label else {(): 1.0}
            )
            for phrase, weight in rivals.items():
                state, score = source, total + math.log(weight / sum(rivals.values()))
                for word in phrase[:-1]:
                    arcs.append((state, states, ids.setdefault(word, len(ids)), score))
                    state, states, score = states, states + 1, 0.0
                arcs.append((state, target, ids.setdefault(phrase[-1], len(ids)) if phrase else 0, score))
        sources, targets, labels, totals = map(np.array, zip(*arcs, strict=True))
        times, final = np.full(len(arcs), np.nan), lattice.num_states - 1
        return make_lattice(
            [*map(Label, ids)], sources, targets, labels, times, times, {}, totals, start=0, final=final
        )
