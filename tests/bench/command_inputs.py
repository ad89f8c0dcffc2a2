"""Seeded inputs for commands.py: made-up text, and real speech drawn at random until there is enough."""

import csv
import itertools
import shutil
import subprocess
import sys
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np
import soundfile

from plm.audio.sound import Sound
from plm.lattice.archive import read_lattices
from plm.lattice.formats.files import save_lattices
from plm.text.transcripts import read_transcripts, write_transcripts
from tests.bench.command_cases import USUAL, Files

RATE = 16000
FRAMES_A_MINUTE = 3000
LABELS = 7


def plm(*arguments):
    subprocess.run([sys.executable, "-m", "plm", *map(str, arguments)], check=True)


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


class Inputs:
    """`make` calls the method of an input's name, with a path to write, the amount, and random numbers."""

    def __init__(self, work, model, corpus):
        self.work, self.given_model, self.corpus = work, model, corpus

    def make(self, name, factor=1):
        path = getattr(Files(self.work, factor), name)
        done = path.with_name(f"{path.name}.done")
        if not done.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(path, ignore_errors=True)
            amount = USUAL[name][0] * factor if name in USUAL else None
            getattr(self, name)(path, amount, np.random.default_rng(zlib.crc32(name.encode())))
            done.touch()
        return path

    # Text: Zipf's law over a million words of Swahili syllables.

    @cached_property
    def vocabulary(self):
        syllables = [c + v for c in ["ch", "ny", "sh", *"bdfghjklmnprstwyz"] for v in "aeiou"]
        rng = np.random.default_rng(0)
        picks, lengths = rng.choice(syllables, (1_200_000, 5)).tolist(), rng.integers(2, 6, 1_200_000)
        return np.array(
            list(dict.fromkeys("".join(p[:n]) for p, n in zip(picks, lengths, strict=True))), object
        )

    def sentences(self, words, rng, length=20, vocabulary=None):
        vocabulary = self.vocabulary if vocabulary is None else vocabulary
        weights = np.arange(3.0, len(vocabulary) + 3) ** -1.25
        drawn = rng.choice(vocabulary, (max(int(words) // length, 1), length), p=weights / weights.sum())
        return [" ".join(row) for row in drawn.tolist()]

    def bible(self, path, verses, rng):
        lines = ["\\id GEN"]
        for n, text in enumerate(self.sentences(20 * verses, rng)):
            lines += [f"\\c {n // 400 + 1}"] * (n % 400 == 0)
            lines.append(f"\\v {n % 400 + 1} {text.capitalize().replace(' ', ', ', 1)}.")
        write_lines(path, lines)

    def word_list(self, path, words, _):
        write_lines(path, self.vocabulary[: int(words)])

    def text(self, path, words, rng):
        write_lines(path, self.sentences(words, rng))

    lm_text = other_text = dev_text = text

    def spellings(self, path, *_):
        write_lines(path, (f"{word} {' '.join(word)}" for word in self.vocabulary[:20_000]))

    def counts(self, path, words, _):
        plm("ngram", "count", self.make("text", words / USUAL["text"][0]), "--out", path)

    def usual_counts(self, path, *_):
        plm("ngram", "count", self.make("lm_text", 10), "--out", path)

    def own_text(self, path, words, rng):
        """In the words of the model's language."""
        lines = (self.make("model") / "lexicon.txt").read_text(encoding="utf-8").splitlines()
        vocabulary = rng.permutation(np.array([line.split()[0] for line in lines], object))
        write_lines(path, self.sentences(words, rng, 10, vocabulary))

    def reference(self, path, words, _):
        sentences = self.sentences(words, np.random.default_rng(1), 10)
        write_lines(path, (f"u{n} {text}" for n, text in enumerate(sentences)))

    def hypothesis(self, path, words, rng):
        truth = read_transcripts(self.make("reference", words / USUAL["reference"][0]))
        write_transcripts(path, {k: [w[: rng.integers(2, 30)] for w in text] for k, text in truth.items()})

    def intents(self, path, rows, rng):
        with path.open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["id", "text", "label"])
            for n, text in enumerate(self.sentences(9 * rows, rng, 9)):
                table.writerow([n, f"{self.vocabulary[n % LABELS]} {text}", f"label{n % LABELS}"])

    def intent_model(self, path, *_):
        plm("intent", "train", self.make("intents", 0.1), "--epochs", 1, "--text-epochs", 1, "--out", path)

    def snips(self, path, rows, rng):
        parts, splits = ("text", "asr_1best", "lattice"), {"train": 1, "valid": 0.1, "test": 0.1}
        for part, split in itertools.product(parts, splits):
            (path / part).mkdir(parents=True, exist_ok=True)
            self.intents(path / part / f"{split}.csv", max(rows * splits[split], 2 * LABELS), rng)
        short = "{ epochs = 1, lm = { text_epochs = 1, lattice_epochs = 1 } }"
        settings = ['corpus_dir = "."', 'authors.train = ["text/train"]', f"authors.intent = {short}"]
        write_lines(path / "study.toml", settings)

    def languages(self, path, words, rng):
        path.mkdir()
        for code in ("swa", "zul", "ceb"):
            write_lines(path / f"{code}.txt", self.sentences(words, rng, 10))
        groups = "small", "large", "multilingual", "base", "scratch"
        settings = ['pooled = ["swa", "zul"]', 'new = ["ceb"]', "sizes = [200]", 'text_dir = "."']
        settings += ["adapted.passes = 1", *(f"{name} = {{ units = 64, passes = 1 }}" for name in groups)]
        write_lines(path / "study.toml", settings)

    # Speech.

    def model(self, path, *_):
        shutil.copytree(self.given_model, path)

    def heard(self, path, *_):
        """The whole corpus's posteriors, transcripts and lattices."""
        model = self.make("model")
        plm("posteriors", self.corpus, "--model", model / "acoustic", "--out", path)
        parts = "--tokens", path / "tokens.txt", "--lexicon", model / "lexicon.txt", "--lm", model / "lm"
        plm("decode", path / "posteriors.npz", *parts, "--lattices", path / "lat", "--out", path / "hyp")

    def own_counts(self, path, *_):
        plm("ngram", "count", self.make("own_text", 10), "--out", path)

    @cached_property
    def frames(self):
        with np.load(self.make("heard") / "posteriors.npz") as arrays:
            return {key: arrays[key] for key in self.texts}

    @cached_property
    def texts(self):
        return read_transcripts(self.make("heard") / "reference.txt")

    @cached_property
    def clips(self):
        def rows(name, fields):
            return [line.split(None, fields) for line in (self.corpus / name).read_text().splitlines()]

        paths = {key: find_beside(self.corpus, name) for key, name in rows("wav.scp", 1)}
        audio = {key: np.concatenate(list(Sound.open(path).stream(RATE))) for key, path in paths.items()}
        spans = {key: (of, float(a) * RATE, float(b) * RATE) for key, of, a, b in rows("segments", 3)}
        return {key: audio[of][int(a) : int(b)] for key, (of, a, b) in spans.items()}

    def draw(self, minutes, rng):
        """New ids, and the utterances that they stand for. None comes twice until all have come."""
        chosen, left = {}, minutes * FRAMES_A_MINUTE
        for key in itertools.cycle(rng.permutation(sorted(self.texts)).tolist()):
            if left <= 0:
                return chosen
            chosen[f"u{len(chosen):06}"] = key
            left -= len(self.frames[key])

    def posteriors(self, path, minutes, rng):
        chosen = self.draw(minutes, rng)
        path.mkdir()
        np.savez(path / "posteriors.npz", **{new: self.frames[key] for new, key in chosen.items()})
        write_transcripts(path / "text", {new: self.texts[key] for new, key in chosen.items()})

    dev = posteriors

    def pieces(self, path, minutes, rng):
        frames = np.concatenate([self.frames[key] for key in self.draw(minutes, rng).values()])
        with path.open("wb") as file:
            for start in range(0, len(frames), 25):
                np.save(file, frames[start : start + 25])

    def lattices(self, path, minutes, rng):
        chosen, stored = self.draw(minutes, rng), read_lattices(self.make("heard") / "lat")
        lattices = dict(iter(stored))
        path.mkdir()
        save_lattices(path / "1.lat", ((n, lattices[k]) for n, k in chosen.items()), weights=stored.weights)
        write_transcripts(path / "text", {new: self.texts[key] for new, key in chosen.items()})

    def recording(self, path, minutes, rng):
        keys = self.draw(minutes, rng).values()
        path.mkdir()
        soundfile.write(path / "story.wav", np.concatenate([self.clips[key] for key in keys]), RATE)
        write_lines(path / "story.txt", (" ".join(self.texts[key]) + "." for key in keys))

    def speech(self, path, minutes, rng):
        """A Kaldi data directory, with twenty utterances to a recording."""
        chosen, lines = list(self.draw(minutes, rng).items()), {"wav.scp": [], "segments": [], "utt2spk": []}
        path.mkdir(parents=True)
        for n in range(0, len(chosen), 20):
            clips, start = {new: self.clips[key] for new, key in chosen[n : n + 20]}, 0
            soundfile.write(path / f"r{n}.wav", np.concatenate(list(clips.values())), RATE)
            lines["wav.scp"].append(f"r{n} r{n}.wav")
            for new, clip in clips.items():
                lines["segments"].append(f"{new} r{n} {start / RATE} {(start + len(clip)) / RATE}")
                lines["utt2spk"].append(f"{new} s{n % 100}")
                start += len(clip)
        for name, rows in lines.items():
            write_lines(path / name, rows)
        write_transcripts(path / "text", {new: self.texts[key] for new, key in chosen})

    def segments(self, path, count, rng):
        """Many recordings that are links to one, since importing reads only their headers."""
        path.mkdir()
        soundfile.write(path / "silence", np.zeros(60 * RATE), RATE, format="wav")
        recordings = range(int(count) // 20)
        for n in recordings:
            (path / f"r{n}.wav").hardlink_to(path / "silence")
        write_lines(path / "wav.scp", (f"r{n} r{n}.wav" for n in recordings))
        spans = [f"u{n}-{t} r{n} {t} {t + 3}" for n in recordings for t in range(0, 60, 3)]
        write_lines(path / "segments", spans)
        texts = self.sentences(10 * len(spans), rng, 10)
        write_lines(path / "text", (f"{s.split()[0]} {text}" for s, text in zip(spans, texts, strict=True)))

    def recipe(self, path, minutes, rng):
        for split, share in {"train": 1, "dev": 0.1, "test": 0.1}.items():
            self.speech(path / "corpus" / split, minutes * share, rng)
        settings = ['corpus_dir = "corpus"', 'language.lang = "mis"', 'lexicon.method = "letters"']
        settings += ["lm.passes = 1", 'acoustic = { preset = "laptop", max_epochs = 1 }']
        settings += ['decoding = { methods = ["greedy", "wfst", "fused"], rescore = ["fused"] }']
        write_lines(path / "settings.toml", settings)


def find_beside(folder, name):
    """A path in wav.scp, which may start at the data directory or at any folder above it."""
    return next(path for above in (folder, *folder.parents) if (path := Path(above, name)).exists())
