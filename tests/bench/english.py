"""wav2vec2 on Debian's English telephone prompts: our decoder beside transformers' Wav2Vec2ProcessorWithLM.

Example: tests/bench/run.sh english
"""

import argparse
import gzip
import logging
import os
import re
import subprocess
import sys
import zlib
from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

import soundfile

from plm import Decoder, Settings, tune
from plm.acoustic.hub import transformers
from plm.corpora.texts import read_sentences
from plm.scoring.rates import word_errors
from plm.text.normalise import Normaliser
from plm.text.transcripts import read_transcripts, write_transcripts
from tests.bench.decoders.peers import Peer, pattern_search
from tests.bench.decoders.tasks import Task, kept, plm, timed

MODEL = "facebook/wav2vec2-base-960h"
DOWNLOAD = Path(__file__).parents[2] / "local/download_english_prompts.sh"
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
WORDS = Normaliser("eng", marks="'", replacements={str(digit): word for digit, word in enumerate(DIGITS)})
PEER = Peer(
    "Wav2Vec2ProcessorWithLM",
    None,
    (10, 100),
    100,
    {"alpha": (0.8, 0.4), "beta": (1.5, 2.0), "unk_score_offset": (-10.0, 4.0)},
    {"token_min_logp": [-5, -10], "beam_prune_logp": [-10, -20]},
)


def split_prompts(data):
    """Each split's (text, sound file) by id. Prompts with the same words fall in the same split."""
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


def sentences_of(prompts):
    return [words for text, _ in prompts for one in re.split(r"[.?!]\s", text) if (words := WORDS(one))]


def lm_text(splits, more):
    """Without any sentence that is one of dev or test, or that holds one of three words or more."""
    held = sentences_of([*splits["dev"].values(), *splits["test"].values()])
    whole = set(map(" ".join, held))
    inside = [f" {' '.join(words)} " for words in held if len(words) >= 3]
    lines = (" ".join(words) for words in [*sentences_of(splits["lm"].values()), *more])
    padded = (f" {line} " for line in lines if line not in whole)
    return [line.split() for line in padded if not any(one in line for one in inside)]


class English(Task):
    @property
    def folder(self):
        return self.work

    @cached_property
    def splits(self):
        return split_prompts(self.data)

    def prepare(self):
        for split in ("dev", "test"):
            if not (self.folder / f"{split}.npz").exists():
                prompts, corpus, out = (
                    self.splits[split],
                    self.work / split,
                    self.work / f"{split}-posteriors",
                )
                corpus.mkdir(parents=True, exist_ok=True)
                (corpus / "wav.scp").write_text("".join(f"{key} {x}\n" for key, (_, x) in prompts.items()))
                write_transcripts(corpus / "text", {key: WORDS(text) for key, (text, _) in prompts.items()})
                plm("posteriors", corpus, "--model", MODEL, "--out", out)
                (out / "tokens.txt").replace(self.folder / "tokens.txt")
                write_transcripts(self.folder / f"{split}.txt", read_transcripts(out / "reference.txt"))
                (out / "posteriors.npz").replace(self.folder / f"{split}.npz")

    def word_arpa(self):
        def sentences():
            bible = read_sentences(self.data / "usr/share/sword", WORDS) if "Bible" in self.name else []
            return lm_text(self.splits, bible)

        return self.arpa("words", 4, sentences)

    def ours(self):
        decoder, path = Decoder(self.tokens, lm=self.word_arpa()), self.path("plm.json")
        if not path.exists():
            tune(decoder, self.posteriors("dev"), self.references("dev")).write(path)
        decoder.settings = Settings.read(path)
        decoder.warm_up()
        return decoder

    def theirs(self, processor):
        """`decode(split, parameters)`. Its LM must be in the model's capitals."""
        from pyctcdecode import build_ctcdecoder

        text = self.word_arpa().with_suffix(".txt").read_text().upper()
        arpa = self.arpa("capitals", 4, lambda: map(str.split, text.splitlines()))
        vocabulary = processor.tokenizer.get_vocab()
        decoder = build_ctcdecoder(sorted(vocabulary, key=vocabulary.get), str(arpa), set(text.split()))
        with_lm = transformers().Wav2Vec2ProcessorWithLM(
            feature_extractor=processor.feature_extractor, tokenizer=processor.tokenizer, decoder=decoder
        )

        def decode(split, parameters):
            options = {("beam_width" if name == "beam" else name): x for name, x in parameters.items()}
            scores = self.posteriors(split)
            return {key: with_lm.decode(x, **options).text.lower().split() for key, x in scores.items()}, None

        return decode


def report(task, name, work):
    words, seconds = timed(work, 1.0)
    errors = word_errors(task.references("test"), words).line()
    print(f"| {task.name} | {name} | {errors} | {task.seconds('test') / seconds:,.0f}× |", flush=True)


def our_words(task, decoder):
    return {key: transcript.text.lower().split() for key, transcript in task.decode(decoder).items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("exp/bench/english"), help="kept between runs")
    work = parser.parse_args().work.resolve()
    subprocess.run([DOWNLOAD, work], check=True)
    tasks = [English(name, work / "english_prompts", work) for name in ("Prompts", "Prompts and Bible")]
    tasks[0].prepare()
    # pyctcdecode pins an old NumPy, so it lives apart; it is plain Python, and works with ours.
    peers = Path(os.environ["PEERS_PYTHON"]).parents[1]
    sys.path.extend(map(str, peers.glob("lib/*/site-packages")))
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    processor = transformers().Wav2Vec2Processor.from_pretrained(MODEL)
    for split in ("dev", "test"):
        words = sum(map(len, tasks[0].references(split).values()))
        print(f"{split}: {words} words, {tasks[0].seconds(split) / 60:.1f} minutes")
    report(tasks[0], "no LM", partial(our_words, tasks[0], Decoder(tasks[0].tokens, method="greedy")))
    for task in tasks:
        decoder = task.ours()
        for beam in (PEER.beams[0], decoder.settings.search.beam):
            decoder.settings = decoder.settings.with_values(beam=beam)
            report(task, f"plm, beam {beam}", partial(our_words, task, decoder))
        decode = task.theirs(processor)
        tuned = kept(task.path("processor.json"), partial(pattern_search, PEER, task, decode))
        for beam in PEER.beams:
            run = partial(decode, "test", tuned | {"beam": beam})
            report(task, f"{PEER.name}, beam {beam}", lambda run=run: run()[0])


if __name__ == "__main__":
    main()
