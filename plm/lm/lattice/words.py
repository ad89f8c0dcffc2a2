"""Words as vectors: from their letters, and for a frequent word also from a vector of its own."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from plm.lattice.nodes import END, START, WordGraph

MAX_WORDS = 30_000
MAX_LETTERS = 4000  # in the alphabet
WORD_LETTERS = 22  # a longer word is read by its two ends
_PADDING, _EDGE, _OTHER = range(3)
_WIDTH, _LETTER_SIZE = 4, 24


@dataclass(frozen=True)
class WordInventory:
    """The lattice LM's words and letters, each in order of frequency.

    Word id 0 stands for every other word.
    """

    words: Sequence[str]
    letters: str

    @classmethod
    def of(cls, graphs: Iterable[WordGraph]) -> "WordInventory":
        """Make the vocabulary of the words that the graphs are expected to hold more than once."""
        expected: dict[str, float] = {START: 2, END: 2}
        for graph in graphs:
            for word, posterior in zip(map(str.lower, graph.words), graph.posterior.tolist(), strict=True):
                expected[word] = expected.get(word, 0) + posterior
        words = sorted((word for word, count in expected.items() if count > 1.5), key=lambda w: -expected[w])
        letters = Counter("".join(expected)).most_common(MAX_LETTERS)
        return cls(words[:MAX_WORDS], "".join(letter for letter, _ in letters))

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "WordInventory":
        return cls([*map(str, fields["words"])], str(fields["letters"]))

    def fields(self) -> dict[str, Any]:
        """Return the fields that `from_fields` reads, for a stored description."""
        return {"letters": self.letters, "words": self.words}

    def __len__(self) -> int:
        return len(self.words) + 1

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words, 1)}

    @cached_property
    def _letter_ids(self) -> dict[str, int]:
        return {letter: index for index, letter in enumerate(self.letters, _OTHER + 1)}

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self._word_ids.get(word, 0) for word in words]

    def spell(self, word: str) -> list[int]:
        if len(word) > WORD_LETTERS:
            word = word[: WORD_LETTERS // 2] + word[-WORD_LETTERS // 2 :]
        letters = [self._letter_ids.get(letter, _OTHER) for letter in word]
        return [_EDGE, *letters, _EDGE] + [_PADDING] * (_WIDTH - 2 - len(letters))


class WordEncoder(nn.Module):
    """Embeds words: a convolution over the letters, max pooling and a highway layer, as in ELMo.

    A frequent word's own vector is added to that.
    """

    def __init__(self, vocabulary: WordInventory, size: int, forgetting: float = 0.0) -> None:
        """In training, the share `forgetting` of the words is read by letters alone, as unseen words are."""
        super().__init__()
        self.vocabulary, self.forgetting = vocabulary, forgetting
        self.letters = nn.Embedding(len(vocabulary.letters) + _OTHER + 1, _LETTER_SIZE)
        self.filters = nn.Linear(_WIDTH * _LETTER_SIZE, size)
        self.highway = nn.Linear(size, 2 * size)
        self.own = nn.Embedding(len(vocabulary), size)
        nn.init.normal_(self.own.weight, std=0.1)
        self.norm = nn.LayerNorm(size)

    def forward(self, words: Sequence[str]) -> Tensor:
        device, spellings = self.own.weight.device, [self.vocabulary.spell(word) for word in words]
        windows = torch.tensor([len(spelling) - _WIDTH + 1 for spelling in spellings], device=device)
        letters = torch.tensor([letter for spelling in spellings for letter in spelling], device=device)
        owner = torch.repeat_interleave(windows)
        rows = torch.arange(len(owner), device=device)
        found = self.filters(
            self.letters(letters.unfold(0, _WIDTH, 1)[rows + (_WIDTH - 1) * owner]).flatten(1)
        )
        spelt = nn.functional.embedding_bag(rows, found.float(), windows.cumsum(0) - windows, mode="max")
        changed, gate = self.highway(spelt).float().chunk(2, 1)
        ids = torch.tensor(self.vocabulary.ids(words), device=device)
        if self.training:
            ids *= torch.rand(len(ids), device=device) >= self.forgetting
        return self.norm(spelt.lerp(changed.relu(), gate.sigmoid()) + self.own(ids))
