"""Hot words with their default bonus: WER, speed and recall of rare words, beside pyctcdecode's.

The spoken list holds every rare word of the references. The unspoken one holds words and runs of two or three
words from the LM's text, so many of its phrases begin or end with something that was said. The hidden list
is the two together. Neither decoder is tuned.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter
from pathlib import Path

from plm.scoring.rates import word_errors
from tests.bench.decoders.english import MODELS, English
from tests.bench.decoders.pairs import print_rows
from tests.bench.decoders.peers import (
    ENGLISH_PYCTCDECODE,
    PYCTCDECODE,
    PYCTCDECODE_DEFAULTS,
    in_letters,
    running,
)
from tests.bench.decoders.tasks import TASKS, Task, timed

RARE = 3  # times in the LM's text, at most
LEAST_LETTERS = 4  # of a rare word
UNSPOKEN = 10_000


def _runs(sentences, size):
    return {" ".join(words[i : i + size]) for words in sentences for i in range(len(words) - size + 1)}


def rare_words(text, references):
    counts = Counter(word for sentence in text for word in sentence)
    return sorted(x for x in _runs(references, 1) if counts[x] <= RARE and len(x) >= LEAST_LETTERS)


def unspoken(text, references):
    """Half are words, if the text has so many."""
    rng, chosen = random.Random(0), []
    for size, share in ((1, 0.5), (2, 0.75), (3, 1)):
        runs = sorted(_runs(text, size) - _runs(references, size))
        chosen += rng.sample(runs, min(len(runs), int(share * UNSPOKEN) - len(chosen)))
    return rng.sample(chosen, len(chosen))


def recall(references, found, words):
    wanted = {key: Counter(filter(words.__contains__, each)) for key, each in references.items()}
    hits = sum((each & Counter(found[key])).total() for key, each in wanted.items())
    return 100 * hits / sum(each.total() for each in wanted.values())


def sample(references, rare, size):
    """Utterances from all over the set, until they hold `size` rare words."""
    chosen = {}
    for key in random.Random(0).sample(sorted(references), len(references)):
        if size > 0 and (count := sum(word in rare for word in references[key])):
            chosen[key], size = references[key], size - count
    return chosen


def measure(task, split, sample_size):
    """Return the task's row in each of two tables: of the whole set, and of a sample beside pyctcdecode."""
    references, is_english = task.references(split), isinstance(task, English)
    path = task.word_arpa().with_suffix(".txt") if is_english else task.text
    text = [line.split() for line in path.read_text(encoding="utf-8").splitlines()]
    rare, others = rare_words(text, references.values()), unspoken(text, references.values())
    few = sample(references, set(rare), sample_size)
    decoder, peer = task.untuned(), ENGLISH_PYCTCDECODE if is_english else PYCTCDECODE
    decoder.warm_up()

    def cell(found, said=references):
        wer = word_errors(said, {key: found[key] for key in said}).rate
        return f"{wer:.2f}, {recall(said, found, set(rare)):.0f}%"

    def ours(words):
        def decode():  # a call for each utterance, as a server would make
            return {key: decoder(x, hot_words=words).text for key, x in task.posteriors(split).items()}

        decoder(next(iter(task.posteriors(split).values())), hot_words=words)
        texts, seconds = timed(decode, 1.0, time.process_time)
        return {key: task.words(text) for key, text in texts.items()}, seconds

    def theirs(words):
        words = words if is_english else [in_letters(task, decoder.backend.searcher, x) for x in words]
        return decode(split, PYCTCDECODE_DEFAULTS | {"hotwords": words}, keys=list(few))[0]

    (plain, seconds), (crowded, slower) = ours([]), ours(others)
    whole = {"No list": cell(plain), "10,000 unspoken": cell(crowded), "Speed": f"{seconds / slower:.2f}"}
    sampled = {"Rare words": sum(word in rare for words in few.values() for word in words)}
    sampled["No list"] = cell(plain, few)
    with running(peer, task) as decode:
        for name, words in (("Spoken", rare), ("Hidden", rare + others)):
            found = {
                key: task.words(decoder(task.posteriors(split)[key], hot_words=words).text) for key in few
            }
            sampled |= {name: cell(found, few), f"{name}, pyctcdecode": cell(theirs(words), few)}
    return whole, sampled


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds mboshi/ and swahili/; see docs/benchmarks.md")
    parser.add_argument("--work", type=Path, default=Path("exp/bench"), help="kept between runs")
    parser.add_argument("--split", choices=("dev", "test"), default="test", help="the one that is reported")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern in the names of the rows")
    parser.add_argument("--sample", type=int, default=500, help="rare words on which recall is compared")
    args = parser.parse_args()
    folders, whole, sampled = (args.data.resolve(), args.work.resolve()), {}, {}
    english = [English(f"{model}, general", *folders, model, "general") for model in MODELS]
    for task in [*english, *(Task(name, *folders) for name in TASKS)]:
        if args.only.search(task.name):
            task.prepare(("dev", args.split))
            whole[task.name], sampled[task.name] = measure(task, args.split, args.sample)
            print(task.name, whole[task.name], sampled[task.name], file=sys.stderr)
    print_rows("% WER, recall", whole)
    print_rows("The same on a sample", sampled)


if __name__ == "__main__":
    main()
