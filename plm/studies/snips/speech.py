"""Sentences to noisy synthetic speech, and that to an acoustic model's posteriors."""

import io
import math
import subprocess
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from plm.acoustic.loading import open_acoustic
from plm.acoustic.posteriors import write_posteriors
from plm.audio.resampling import resample
from plm.errors import InputError
from plm.files.atomic import atomic_folder
from plm.memory import memory_reused
from plm.studies.snips.text import SPLITS, SnipsTexts
from plm.studies.study_tasks import study_task
from plm.tasks.task import Task
from plm.text.symbols import write_symbols
from plm.text.transcripts import read_transcripts

POSTERIORS, TOKENS, SAMPLE = "posteriors.npz", "tokens.txt", "sample.flac"  # in a shard's folder

_SILENCE = 0.01  # of the loudest sample
_MARGIN_SECONDS = 0.1  # on either side of the speech
_NOISE_CORNER = 100.0  # Hz; the noise is flat below it, or most of its power would be inaudible


@dataclass(frozen=True)
class SynthesisOptions:
    """Each utterance draws one of each list, and a value from each range."""

    model: str = "facebook/wav2vec2-base-960h"
    bfloat16: bool = True
    voices: tuple[str, ...] = ("en-us", "en-gb", "en-gb-x-rp", "en-us-nyc")
    variants: tuple[str, ...] = ("m1", "m2", "m3", "m7", "f1", "f2", "f3", "f4")
    speed: tuple[int, int] = (150, 190)  # words a minute
    pitch: tuple[int, int] = (30, 70)  # of espeak-ng's 0 to 99
    snr: tuple[float, float] = (15.0, 30.0)  # in dB
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.voices and self.variants):
            raise InputError(
                "voices and variants each need one name or more; `espeak-ng --voices` lists them"
            )
        for name, least, most in [("speed", 80, 450), ("pitch", 0, 99), ("snr", -20, 100)]:
            low, high = getattr(self, name)
            if not least <= low <= high <= most:
                raise InputError(f"{name} must be [lowest, highest], within {least} to {most}")
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")


def speech_tasks(text: SnipsTexts, exp: Path, espeak: str, options: SynthesisOptions) -> Iterator[Task]:
    for shard in (shard for split in SPLITS for shard in text.shards(split)):
        out = shard_folder(exp, shard)
        work = partial(_hear, shard, out, espeak, options)
        yield study_task(exp, f"speech/{shard.stem}", work, [shard], [out], {"speech": options}, cost=60)


def shard_folder(exp: Path, shard: Path) -> Path:
    return exp / "speech" / shard.stem


def utterance(
    key: str, words: Sequence[str], rate: int, espeak: str, options: SynthesisOptions
) -> np.ndarray:
    """The samples depend on `key`, and not on which others are made or in what order."""
    rng = np.random.default_rng([options.seed, zlib.crc32(key.encode())])
    voice = f"{rng.choice(options.voices)}+{rng.choice(options.variants)}"
    speed, pitch = (int(rng.integers(low, high + 1)) for low, high in (options.speed, options.pitch))
    speech = _trimmed(_speak(espeak, " ".join(words), voice, speed, pitch, rate))
    return with_noise(speech, rng.uniform(*options.snr), rate, rng)


def _speak(espeak: str, text: str, voice: str, speed: int, pitch: int, rate: int) -> np.ndarray:
    command = [espeak, "--stdin", "--stdout", "-b", "1", "-v", voice, "-s", str(speed), "-p", str(pitch)]
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if done.returncode or not done.stdout:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise InputError(f"espeak-ng could not say {text!r} in the voice {voice}: {cause}")
    samples, found = soundfile.read(io.BytesIO(done.stdout), dtype="float32")
    return resample(samples, Fraction(rate, found))


def _trimmed(samples: np.ndarray) -> np.ndarray:
    loud = np.flatnonzero(abs(samples) >= _SILENCE * abs(samples).max())
    return samples[loud[0] : loud[-1] + 1]


def with_noise(speech: np.ndarray, snr: float, rate: int, rng: np.random.Generator) -> np.ndarray:
    """With a margin at each end, in noise of a colour between white and pink, `snr` dB below the speech."""
    padded = np.pad(speech, round(_MARGIN_SECONDS * rate))
    size = 1 << (len(padded) - 1).bit_length()
    slope = np.maximum(np.fft.rfftfreq(size, 1 / rate), _NOISE_CORNER) ** -rng.uniform(0, 0.5)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * slope)[: len(padded)]
    mixed = padded + noise * math.sqrt(np.mean(speech**2) / np.mean(noise**2) / 10 ** (snr / 10))
    return (mixed / max(abs(mixed).max(), 1)).astype(np.float32)


def _hear(transcripts: Path, out: Path, espeak: str, options: SynthesisOptions) -> dict[str, Any]:
    """Of the audio, only the first utterance is kept, to listen to."""
    sentences = read_transcripts(transcripts)
    model = open_acoustic(options.model, bfloat16=options.bfloat16)
    lengths: list[int] = []
    with atomic_folder(out, marker=POSTERIORS) as aside, memory_reused():

        def spoken() -> Iterator[tuple[str, np.ndarray]]:
            for key, words in sentences.items():
                samples = utterance(key, words, model.sample_rate, espeak, options)
                if not lengths:
                    data = io.BytesIO()  # given a file, libsndfile does not say that the disk is full
                    soundfile.write(data, samples, model.sample_rate, format=Path(SAMPLE).suffix[1:])
                    (aside / SAMPLE).write_bytes(data.getbuffer())
                lengths.append(len(samples))
                yield key, samples

        write_posteriors(aside / POSTERIORS, model.posteriors(spoken()), model.frame_seconds)
        write_symbols(aside / TOKENS, model.tokens.symbols)
    return {"utterances": len(lengths), "seconds": sum(lengths) / model.sample_rate}
