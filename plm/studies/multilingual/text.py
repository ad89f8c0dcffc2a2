"""One language's text: pronounced, capped, and split into train, dev and test by contiguous blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from plm.corpora.texts import write_sentences
from plm.errors import InputError
from plm.files.lines import read_lines
from plm.lexicon.entries import Lexicon, write_lexicon
from plm.lexicon.g2p import G2pOptions, pronounce
from plm.text.normalise import Normaliser
from plm.text.words import split_words

Sentence = tuple[str, ...]

MIN_SENTENCES = 30

_DEAL = ("train",) * 4 + ("dev",) + ("train",) * 4 + ("test",)
_SUBSET_BLOCK = 5  # sentences; even the smallest subset then draws on several sources


@dataclass(frozen=True)
class TextOptions:
    max_words: int = 150_000  # of one language, in train, dev and test together
    block: int = 100  # sentences that stay together; fewer in a short text

    def __post_init__(self) -> None:
        if self.max_words < 1 or self.block < 1:
            raise InputError("max_words and block must be above 0")


@dataclass(frozen=True)
class TextFolder:
    path: Path

    def part(self, name: str) -> Path:
        """Return the file of `train`, `dev` or `test`."""
        return self.path / f"{name}.txt"

    def subset(self, words: int) -> Path:
        return self.part(f"train-{words}")

    @property
    def lexicon(self) -> Path:
        """This lexicon holds the training words alone."""
        return self.path / "lexicon.txt"

    @property
    def scoring_lexicon(self) -> Path:
        """This lexicon holds the words of dev and test."""
        return self.path / "scoring-lexicon.txt"

    @property
    def files(self) -> list[Path]:
        return [*map(self.part, ("train", "dev", "test")), self.lexicon, self.scoring_lexicon]


def prepare_text(
    sentences: Iterable[Sequence[str]],
    normaliser: Normaliser,
    out: TextFolder,
    options: TextOptions,
    g2p: G2pOptions | None = None,
) -> dict[str, int]:
    """Fill `out` from normalised sentences, and return the counts of what was kept and dropped."""
    read = [tuple(sentence) for sentence in sentences]
    distinct = list(dict.fromkeys(read))
    lexicon = pronounce((word for sentence in distinct for word in sentence), normaliser, g2p)
    clean = [sentence for sentence in distinct if all(word in lexicon for word in sentence)]
    size = max(min(options.block, len(clean) // MIN_SENTENCES), 1)
    if (total := text_length(clean)) > options.max_words:
        size = max(min(size, len(clean) * options.max_words // total // MIN_SENTENCES), 1)
    kept = _spread_sample(clean, size, options.max_words)
    if len(kept) < MIN_SENTENCES:
        raise InputError(
            f"{normaliser.lang}: too little text: {len(kept)} of its {len(read)} sentences are distinct, "
            f"can be pronounced and fit in max_words; train, dev and test need {MIN_SENTENCES} between them"
        )
    parts: dict[str, list[Sentence]] = {name: [] for name in _DEAL}
    for number, block in enumerate(_blocks(kept, size)):
        parts[_DEAL[number % len(_DEAL)]] += block
    training = _entries(parts["train"], lexicon)
    phones = {phone for variants in training.values() for phone in variants[0]}
    for name in ("dev", "test"):
        parts[name] = [s for s in parts[name] if all(phones.issuperset(lexicon[word][0]) for word in s)]
        if not parts[name]:
            raise InputError(f"{normaliser.lang}: every {name} sentence has a phone that train lacks")
    for name, part in parts.items():
        write_sentences(out.part(name), part)
    write_lexicon(out.lexicon, training)
    write_lexicon(out.scoring_lexicon, _entries(parts["dev"] + parts["test"], lexicon))
    return {
        "sentences": len(read),
        "repeated": len(read) - len(distinct),
        "unpronounced": len(distinct) - len(clean),
        "over_limit": len(clean) - len(kept),
        "unseen_phone": len(kept) - sum(map(len, parts.values())),
        "phones": len(phones),
        **{f"{name}_words": text_length(part) for name, part in parts.items()},
    }


def subset(sentences: Sequence[Sentence], words: int) -> list[Sentence]:
    """The fewest whole sentences with `words` words, from all over the text. Larger subsets hold smaller."""
    blocks = _blocks(range(len(sentences)), _SUBSET_BLOCK)
    chosen = []
    for index in (index for block in _spread_order(len(blocks)) for index in blocks[block]):
        if words <= 0:
            break
        chosen.append(index)
        words -= len(sentences[index])
    return [sentences[index] for index in sorted(chosen)]


def text_length(sentences: Iterable[Sentence]) -> int:
    return sum(map(len, sentences))


def read_prepared(path: Path) -> list[Sentence]:
    return [tuple(words) for _, line in read_lines(path) if (words := split_words(line))]


def _entries(sentences: Iterable[Sentence], lexicon: Lexicon) -> Lexicon:
    return {word: lexicon[word] for sentence in sentences for word in sentence}


def _blocks[Item](items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _spread_order(count: int) -> list[int]:
    """Order 0 to `count` - 1 in steps of the golden ratio, so that any first few lie evenly."""
    by_place = sorted(range(count), key=lambda turn: (0.5 + turn * (5**0.5 - 1) / 2) % 1)
    return sorted(range(count), key=by_place.__getitem__)


def _spread_sample(sentences: Sequence[Sentence], size: int, max_words: int) -> list[Sentence]:
    blocks = _blocks(sentences, size)
    chosen = []
    for index in _spread_order(len(blocks)):
        if (max_words := max_words - text_length(blocks[index])) < 0:
            break
        chosen.append(index)
    return [sentence for index in sorted(chosen) for sentence in blocks[index]]
