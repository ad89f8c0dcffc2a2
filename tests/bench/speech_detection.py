"""How much speech is found, in quiet and at 0 dB, and how much music and noise is taken for speech.

SPEECH holds the corpora `griko`, with its word times, and `meetings`. GAME is the folder of data from
Debian's fillets-ng-data. To measure another release, run this file with that release's Python.

Example: tests/bench/run.sh speech_detection ../shared/data/speech /usr/share/games/fillets-ng
"""

import argparse
import time
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import uniform_filter1d
from scipy.signal import istft, lfilter, resample_poly, stft

from plm.audio.speech_detection import find_speech

RATE = 16000


def read(path, seconds=None):
    samples, rate = soundfile.read(path, always_2d=True, dtype="float32")
    return resample_poly(samples[: seconds and seconds * rate].mean(axis=1), RATE, rate)


def rows(path):
    return [line.split() for line in path.read_text(encoding="utf-8").splitlines()]


def marked(spans, length):
    """Mark each 10 ms that lies in one of the spans."""
    marks = np.zeros(length // 160, bool)
    for begin, end in spans:
        marks[int(100 * begin) : int(100 * end)] = True
    return marks


def griko(folder, count=40):
    """Return test utterances at one volume, each followed by a second of silence, and their words' spans."""
    audio = {key: read(folder / path) for key, path in rows(folder / "test/wav.scp")}
    words, clips, spans = rows(folder / "test/words.ctm"), [], []
    for key, recording, begin, end in rows(folder / "test/segments")[:count]:
        at, clip = (
            sum(map(len, clips)) / RATE,
            audio[recording][int(float(begin) * RATE) : int(float(end) * RATE)],
        )
        spans += [(at + float(r[2]), at + float(r[2]) + float(r[3])) for r in words if r[0] == key]
        clips.append(np.pad(0.05 * clip / clip.std(), (0, RATE)))
    return np.concatenate(clips), spans


def griko_words(folder, split="test"):
    """Yield the words of 0.15 s or more, each cut out of its utterance."""
    audio = {key: read(folder / path) for key, path in rows(folder / split / "wav.scp")}
    starts = {key: (recording, float(at)) for key, recording, at, _ in rows(folder / split / "segments")}
    for key, _, begin, length, *_ in rows(folder / split / "words.ctm"):
        recording, at = starts[key]
        if float(length) > 0.15:
            yield audio[recording][int((at + float(begin)) * RATE) :][: int(float(length) * RATE)]


def chanted(speech):
    """Give the speech's formants to a slow tune, with each sound three times as long."""
    formants = np.repeat(uniform_filter1d(abs(stft(speech, nperseg=512)[2]), 9, axis=0), 3, axis=1)
    seconds = np.arange(256 * formants.shape[1]) / RATE
    notes = np.random.default_rng(0).choice([0, 2, 4, 5, 7], len(seconds))[(2 * seconds).astype(int)]
    phase = 2 * np.pi * np.cumsum(200 * 2 ** (notes / 12) * (1 + 0.02 * np.sin(35 * seconds))) / RATE
    tune = stft(sum(np.sin(k * phase) for k in range(1, 25)), nperseg=512)[2]
    return istft(formants * tune[:, :-1])[1].astype(np.float32)


def spaced(clips):
    """Return the clips at one volume between seconds of faint hiss, and their spans."""
    samples = np.concatenate([np.pad(0.05 * clip / clip.std(), (RATE, 0)) for clip in clips])
    ends = np.cumsum([len(clip) / RATE + 1 for clip in clips])
    spans = [(end - len(clip) / RATE, end) for clip, end in zip(clips, ends, strict=True)]
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples)), spans


def meetings(folder):
    clips, spans = [], []
    for path in sorted(folder.glob("*.opus")):
        at, turns = sum(map(len, clips)) / RATE, rows(folder / "turns.rttm")
        spans += [(at + float(r[3]), at + float(r[3]) + float(r[4])) for r in turns if r[1] == path.stem]
        clips.append(read(path))
    return np.concatenate(clips), spans


def noises(length):
    white, seconds = np.random.default_rng(1).normal(size=length), np.arange(length) / RATE
    spectrum = np.fft.rfft(white)
    return {
        "white noise": white,
        "pink noise": np.fft.irfft(
            spectrum / np.sqrt(np.arange(len(spectrum)).clip(50 * length / RATE)), length
        ),
        "wind": lfilter([0.1], [1, -0.99], white) * (1.1 + np.sin(5 * seconds)),
    }


def report(name, samples, spans=()):
    start = time.process_time()
    pieces = [(one.begin / RATE, one.end / RATE) for one in find_speech([samples.astype(np.float32)], RATE)]
    speed = len(samples) / RATE / (time.process_time() - start)
    found, speech = marked(pieces, len(samples)), marked(spans, len(samples))
    shares = f"{100 * found[speech].mean():5.1f}% of the speech, " if spans else ""
    print(f"{name:<24}{shares}{100 * found[~speech].mean():5.1f}% of the rest; {speed:.0f} times real time")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("speech", type=Path)
    parser.add_argument("game", type=Path)
    args = parser.parse_args()
    speech, spans = griko(args.speech / "griko")
    tunes = [
        read(path, 40) for path in sorted(args.game.glob("music/*.ogg"))[1::2]
    ]  # the rest were for tuning
    music = np.concatenate([0.05 * tune / tune.std() for tune in tunes])
    report("speech", speech, spans)
    for name, noise in (noises(len(speech)) | {"music": np.resize(music, len(speech))}).items():
        report(f"0 dB in {name}", speech + 0.05 * noise / noise.std(), spans)
    words = [one for one in griko_words(args.speech / "griko") if len(one) < RATE / 4]
    report("short words", *spaced(words[:60]))
    report("chant", *spaced([chanted(speech[at * RATE : (at + 3) * RATE]) for at in range(0, 60, 6)]))
    report("meetings", *meetings(args.speech / "meetings"))
    report("music", music)
    report("noises", np.concatenate([0.05 * one / one.std() for one in noises(20 * RATE).values()]))
    effects = [np.pad(read(path, 4), (0, RATE)) for path in sorted(args.game.glob("sound/*/*.ogg"))]
    report("sound effects", np.concatenate(effects))


if __name__ == "__main__":
    main()
