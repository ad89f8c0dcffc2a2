"""The three decoding tasks, and the models that are made from each one's text."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from plm import Decoder, Settings, tune
from plm.acoustic.posteriors import read_posteriors
from plm.lexicon.entries import read_lexicon
from plm.text.token_files import read_tokens
from plm.text.transcripts import read_transcripts

TASKS = {
    "Mboshi": ("mboshi", "lm_train.txt"),
    "Swahili Bible": ("swahili", "lm_bible.txt"),
    "Swahili news": ("swahili", "lm_news.txt"),
}


def parse_tasks(description, configure=lambda parser: None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds mboshi/ and swahili/; see docs/benchmarks.md")
    parser.add_argument(
        "--work", type=Path, default=Path("exp/bench"), help="models and tuned weights stay here"
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    configure(parser)
    args = parser.parse_args()
    return args, [Task(name, args.data.resolve(), args.work.resolve()) for name in args.tasks]


def plm(*arguments, threads=1):
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    subprocess.run([sys.executable, "-m", "plm", *map(str, arguments)], check=True, env=environment)


def kept(path, compute):
    """`compute()`, as JSON data, from `path` if an earlier run left it there."""
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def timed(work, least_seconds=1.5, clock=time.perf_counter):
    """What `work()` returns, and its shortest time over as many runs as fit in `least_seconds`."""
    times = []
    while sum(times) < least_seconds:
        start = clock()
        result = work()
        times.append(clock() - start)
    return result, min(times)


def make_arpa(path, order, sentences, cutoffs=("0",)):
    """A modified Kneser-Ney model, which the tests hold equal to lmplz's. Its text is left beside it."""
    text, counts = path.with_suffix(".txt"), path.with_suffix(".counts")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        text.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences()), encoding="utf-8")
        plm("ngram", "count", text, "--order", order, "--out", counts)
        plm("ngram", "arpa", counts, "--cutoffs", *cutoffs, "--out", path)
    return path


@dataclass(frozen=True)
class Task:
    name: str
    data: Path
    work: Path

    @property
    def folder(self):
        return self.data / TASKS[self.name][0]

    @property
    def text(self):
        return self.folder / TASKS[self.name][1]

    def path(self, name):
        folder = self.work / re.sub(r"\W+", "_", self.name.lower())
        folder.mkdir(parents=True, exist_ok=True)
        return folder / name

    @cached_property
    def tokens(self):
        return read_tokens(self.folder / "tokens.txt")

    @cached_property
    def lexicon(self):
        return read_lexicon(self.folder / "lexicon.txt")

    @lru_cache(4)  # noqa: B019
    def posteriors(self, split):
        return {
            key: x.astype("float32", order="C")
            for key, x in read_posteriors(self.folder / f"{split}.npz").items()
        }

    def references(self, split):
        return read_transcripts(self.folder / f"{split}.txt")

    @property
    def frame_seconds(self):
        return read_posteriors(self.folder / "dev.npz").frame_seconds

    def seconds(self, split):
        return sum(map(len, self.posteriors(split).values())) * self.frame_seconds

    def prepare(self, splits):
        """Make the posteriors, if they can be made."""

    def words(self, text):
        """A decoder's text as the references have it."""
        return text.split()

    def lm(self):
        """What `plm lm train` makes by default."""
        arguments = (
            "lm",
            "train",
            self.text,
            "--lexicon",
            self.folder / "lexicon.txt",
            "--out",
            self.path("lm"),
        )
        kept(self.path("lm-seconds.json"), lambda: timed(lambda: plm(*arguments, threads=2), 1e-9)[1])
        return self.path("lm")

    def sentences(self, *, whole_lexicon):
        """The LM text; with `whole_lexicon`, every other word of the lexicon is added to it once."""
        sentences = [line.split() for line in self.text.read_text().splitlines()]
        unseen = self.lexicon.keys() - {word for sentence in sentences for word in sentence}
        return sentences + [[word] for word in sorted(unseen) if whole_lexicon]

    def arpa(self, name, order, sentences, cutoffs=("0",)):
        return make_arpa(self.path(f"{name}.arpa"), order, sentences, cutoffs)

    def word_arpa(self):
        return self.arpa("words", 4, lambda: self.sentences(whole_lexicon=True))

    def trigram_arpa(self, whole_lexicon):
        cutoffs = ("0", "0", "1") if self.text.stat().st_size > 4e6 else ("0",)
        name = "trigrams-lexicon" if whole_lexicon else "trigrams"
        return self.arpa(name, 3, lambda: self.sentences(whole_lexicon=whole_lexicon), cutoffs)

    def untuned(self):
        return Decoder(self.tokens, self.lexicon, self.lm())

    def decoder(self, method="fused", *, neural=True):
        """Ours, tuned on dev: with the LM folder, or else with the word n-gram that the peers get."""
        lm = self.lm() if neural else self.trigram_arpa(True) if method == "wfst" else self.word_arpa()
        decoder = Decoder(self.tokens, self.folder / "lexicon.txt", lm, method=method)
        path = self.path(f"plm-{method}-{'neural' if neural else 'words'}.json")
        if not path.exists():
            tune(decoder, self.posteriors("dev"), self.references("dev")).write(path)
        decoder.settings = Settings.read(path)
        decoder.warm_up()
        return decoder

    def decode(self, decoder, split="test", jobs=1):
        return dict(decoder.decode_all(self.posteriors(split), jobs=jobs))
