"""Debian's English telephone prompts: two published models' posteriors, and six word 4-grams.

Each file is made in the work folder unless it is there already.
"""

import csv
import gzip
import re
import subprocess
import zlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

from plm import Decoder
from plm.corpora.texts import read_sentences
from plm.text.normalise import Normaliser
from plm.text.transcripts import write_transcripts
from tests.bench.decoders.tasks import Task, make_arpa, plm

LOCAL = Path(__file__).parents[3] / "local"
PARAKEET, WAV2VEC2 = "nvidia/parakeet-ctc-0.6b", "facebook/wav2vec2-base-960h"
MODELS = {"parakeet": PARAKEET, "parakeet-noisy": PARAKEET, "wav2vec2": WAV2VEC2}
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
WORDS = Normaliser("eng", marks="'", replacements={str(digit): word for digit, word in enumerate(DIGITS)})
BABBLERS, BABBLE_DECIBELS = 5, 3


def _download(script, folder):
    subprocess.run([script, folder], check=True)


@cache
def split_prompts(data):
    """Each split's (text, sound file) by id. Prompts with the same words fall in the same split."""
    _download(LOCAL / "download_english_prompts.sh", data.parent)
    splits, usr = defaultdict(dict), data / "usr/share"
    script = gzip.decompress(
        (usr / "doc/asterisk-core-sounds-en/core-sounds-en.txt.gz").read_bytes()
    ).decode()
    for name, text in re.findall(r"^([\w/-]+): (.+)", script, re.MULTILINE):
        sound, words = usr / f"asterisk/sounds/en_US_f_Allison/{name}.wav", WORDS(text)
        if not sound.exists() or re.search(r"[\[(<*#]", text) or re.search(r"\d", " ".join(words)):
            continue  # what was said is not what was written
        split = ("dev", "test", "test", "lm")[zlib.crc32(" ".join(words).encode()) % 4]
        is_sentence = len(words) >= 3 and soundfile.info(sound).duration < 20
        splits[split if is_sentence else "lm"][name.replace("/", "_")] = text, sound
    return splits


def _splits(work):
    return split_prompts(work / "english_prompts")


def _with_babble(sounds, others, folder):
    """Copies of the sound files, each mixed with stretches of the others, played backwards."""
    pool = np.concatenate([soundfile.read(x)[0] for x in others if soundfile.info(x).duration > 2])[::-1]
    rng = np.random.default_rng(0)
    for key, sound in sounds.items():
        speech, rate = soundfile.read(sound)
        noise = sum(pool[i : i + len(speech)] for i in rng.integers(len(pool) - len(speech), size=BABBLERS))
        noise = noise * speech.std() / noise.std() * 10 ** (-BABBLE_DECIBELS / 20)
        soundfile.write(folder / f"{key}.wav", 0.5 * (speech + noise), rate)
    return {key: folder / f"{key}.wav" for key in sounds}


def write_corpus(work, split, *, noisy):
    prompts, folder = _splits(work)[split], work / "corpus" / (f"noisy-{split}" if noisy else split)
    folder.mkdir(parents=True, exist_ok=True)
    sounds = {key: sound for key, (_, sound) in prompts.items()}
    if noisy:
        sounds = _with_babble(sounds, [sound for _, sound in _splits(work)["lm"].values()], folder)
    (folder / "wav.scp").write_text("".join(f"{key} {x}\n" for key, x in sounds.items()), encoding="utf-8")
    write_transcripts(folder / "text", {key: WORDS(text) for key, (text, _) in prompts.items()})
    return folder


def _sentences_of(prompts):
    return [words for text, _ in prompts for one in re.split(r"[.?!]\s", text) if (words := WORDS(one))]


def _held_out(work, sentences):
    """Without any sentence that is one of dev or test, or that holds one of three words or more."""
    held = _sentences_of([*_splits(work)["dev"].values(), *_splits(work)["test"].values()])
    whole = set(map(" ".join, held))
    inside = [f" {' '.join(words)} " for words in held if len(words) >= 3]
    padded = (f" {line} " for line in map(" ".join, sentences) if line not in whole)
    return [line.split() for line in padded if not any(one in line for one in inside)]


def _prompts(work):
    return _sentences_of(_splits(work)["lm"].values())


def _bible(work):
    _splits(work)
    return list(read_sentences(work / "english_prompts/usr/share/sword", WORDS))


def _general(work):
    """WordNet's examples and the fortunes, without their authors' names, numbers and computer code."""
    _download(Path(__file__).with_name("download_texts.sh"), work)
    share, texts = work / "english_texts/usr/share", []
    for path in sorted(share.glob("wordnet/data.*")):
        texts += re.findall(r'"([^"\n]+)"', path.read_text(encoding="utf-8"))
    for path in sorted(share.glob("games/fortunes/*.u8")):
        for fortune in path.read_text(encoding="utf-8").split("\n%\n"):
            texts += re.split(r"""[.?!]["']?\s""", re.sub(r"\n\s+-- .*", "", fortune, flags=re.DOTALL))
    return [words for text in texts if not re.search(r"[\d_@/<>|\\=\x08]", text) and (words := WORDS(text))]


def _snips(work):
    _download(LOCAL / "download_snips.sh", work / "snips")
    with (work / "snips/corpus/data/snips_tts/train.csv").open(encoding="utf-8", newline="") as file:
        return [WORDS(row["text"]) for row in csv.DictReader(file)]


def _tiny(work):
    general = _held_out(work, _general(work))
    return general[:: len(general) // 50][:50]


TEXTS = {
    "prompts": _prompts,
    "prompts-bible": lambda work: _prompts(work) + _bible(work),
    "general": _general,
    "snips": _snips,
    "bible": _bible,
    "tiny": _tiny,
}


def english_sentences(work, name):
    return _held_out(work, TEXTS[name](work))


@dataclass(frozen=True)
class English(Task):
    """A model's posteriors and a word 4-gram, with no lexicon."""

    model: str
    text_name: str

    lexicon = None

    @property
    def folder(self):
        return self.work / self.model

    def prepare(self, splits):
        self.folder.mkdir(parents=True, exist_ok=True)
        for split in splits:
            if not (self.folder / f"{split}.npz").exists():
                corpus = write_corpus(self.work, split, noisy=self.model.endswith("noisy"))
                out = self.work / "raw" / f"{self.model}-{split}"
                plm("posteriors", corpus, "--model", MODELS[self.model], "--out", out)
                (out / "tokens.txt").replace(self.folder / "tokens.txt")
                (self.folder / f"{split}.txt").write_bytes((corpus / "text").read_bytes())
                (out / "posteriors.npz").replace(self.folder / f"{split}.npz")
        self.word_arpa()

    def word_arpa(self):
        path = self.work / "lm" / f"{self.text_name}.arpa"
        return make_arpa(path, 4, lambda: english_sentences(self.work, self.text_name))

    def untuned(self):
        return Decoder(self.tokens, lm=self.word_arpa(), frame_seconds=self.frame_seconds)

    def words(self, text):
        return text.lower().split()
