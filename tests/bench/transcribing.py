"""`plm transcribe` on long recordings: its WER beside that of single utterances, or its time and memory.

CORPUS is one split, such as exp/mboshi/data/dev. Its utterances are joined as they are, and again with
pauses and with volumes up to 20 dB apart. Each difference from single utterances has a paired 95% interval.
With --hour they are repeated to fill an hour.

Example: tests/bench/run.sh transcribing exp/mboshi/scored-model exp/mboshi/data/dev --hour
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import soundfile
from lhotse import load_manifest

from plm import Transcriber
from plm.acoustic.utterances import utterance_audio
from plm.lattice.word import stretches
from plm.scoring.alignment import Errors, align, edit_errors
from plm.scoring.bootstrap import difference_interval

WAYS = "joined", "pauses"


def with_pauses(clips, rate):
    """Half of the pauses are digital silence, and half are hiss."""
    rng = np.random.default_rng(0)
    for clip in clips:
        gain = 10 ** (rng.uniform(-20, 0) / 20)
        pause = rng.normal(0, 1, int(rate * rng.uniform(0.3, 2))) * clip.std() * rng.choice([0, 0.01])
        yield (gain * np.append(clip, pause)).astype(np.float32)


def report(name, reference, text):
    print(f"{name:<24} WER {100 * edit_errors(reference, text.split()) / len(reference):.1f}", flush=True)


def errors_by_utterance(references, text):
    """Align the whole text, and charge each error to the utterance of the reference word before it."""
    owners = [number for number, words in enumerate(references) for _ in words]
    counts, at = [0] * len(references), -1
    for said, heard in align([word for words in references for word in words], text.split()):
        at += bool(said)
        counts[owners[max(at, 0)]] += said != heard
    return [Errors(len(words), substitutions=count) for words, count in zip(references, counts, strict=True)]


def accuracy(transcriber, clips, texts, stored, ways):
    acoustic, references = transcriber.model.acoustic, [texts[key] for key in clips]
    reference, rate = [word for words in references for word in words], acoustic.sample_rate
    posteriors = np.load(stored) if stored else dict(acoustic.posteriors(clips.items()))
    singly = " ".join(transcriber.decoder(posteriors[key]).text for key in clips)
    print(f"{len(clips)} utterances, {len(reference)} words")
    report("utterances", reference, singly)
    for way in ways:
        parts = with_pauses(clips.values(), rate) if way == "pauses" else clips.values()
        result = transcriber(np.concatenate(list(parts)), rate)
        text = " ".join(stretches(result.words))
        report(way, reference, text)
        more = difference_interval(*(errors_by_utterance(references, one) for one in (text, singly)))
        lengths = [one.end - one.begin for one in result.segments]
        print("  difference {:+.1f} ({:+.1f} to {:+.1f})".format(*more), end="; ")
        print(f"segments: median {np.median(lengths):.1f} s, longest {max(lengths):.1f} s", flush=True)


def hour(model, clips, texts, rate, path):
    reference = []
    with soundfile.SoundFile(path, "w", rate, 1) as file:
        for key in cycle(clips):
            if file.frames >= 3600 * rate:
                break
            file.write(clips[key])
            reference += texts[key]
    out = path.with_suffix(".txt")
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [sys.executable, "-m", "plm", "transcribe", path, "--model", model, "--out", out]
    start, peak, cpu = time.perf_counter(), 0, 0.0
    process = psutil.Popen(command, env=environment, stdin=subprocess.DEVNULL)
    while process.poll() is None:
        peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.02)
    seconds = time.perf_counter() - start
    report("an hour", reference, out.read_text(encoding="utf-8"))
    print(f"{seconds:.1f} s with start-up, {cpu:.1f} s of CPU, {peak / 1e6:.0f} MB at most")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--hour", action="store_true")
    parser.add_argument("--posteriors", help="those of the single utterances, if they are stored")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth utterance")
    args = parser.parse_args()
    transcriber = Transcriber(args.model, plain=True)
    transcriber.decoder.warm_up()  # compiles the search, which only the first run after installing does
    rate = transcriber.model.acoustic.sample_rate
    recordings, segments = (
        load_manifest(args.corpus / f"{n}.jsonl.gz") for n in ("recordings", "supervisions")
    )
    clips = dict(utterance_audio(recordings, list(segments)[:: args.every], rate))
    texts = {segment.id: segment.text.split() for segment in segments}
    if args.hour:
        with tempfile.TemporaryDirectory() as folder:
            hour(args.model, clips, texts, rate, Path(folder, "hour.flac"))
    else:
        accuracy(transcriber, clips, texts, args.posteriors, args.ways)


if __name__ == "__main__":
    main()
