"""The time that `plm import` takes for 10,000 utterances and for a tenth of that, in each layout.

Example: tests/bench/run.sh importing
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from pympi.Elan import Eaf

TEXT = "habari za leo rafiki yangu"
PER_RECORDING = 100


def clips(folder, count, suffix):
    folder.mkdir(exist_ok=True)
    soundfile.write(first := folder / f"0{suffix}", np.zeros(48000, np.int16), 16000)
    for i in range(1, count):
        (folder / f"{i}{suffix}").hardlink_to(first)


def text_files(folder, count):
    clips(folder, count, ".wav")
    for i in range(count):
        (folder / f"{i}.txt").write_text(TEXT)


def kaldi(folder, count):
    clips(folder, count, ".wav")
    (folder / "wav.scp").write_text("".join(f"u{i} {i}.wav\n" for i in range(count)))
    (folder / "text").write_text("".join(f"u{i} {TEXT}\n" for i in range(count)))


def common_voice(folder, count):
    clips(folder / "clips", count, ".mp3")
    rows = "".join(f"s{i % 50}\t{i}.mp3\t{TEXT}\n" for i in range(count))
    (folder / "validated.tsv").write_text(f"client_id\tpath\tsentence\n{rows}")


def elan(folder, count):
    clips(folder, count // PER_RECORDING, ".wav")
    document = Eaf()
    for i in range(PER_RECORDING):
        document.add_annotation("default", 30 * i, 30 * i + 25, TEXT)
    for i in range(count // PER_RECORDING):
        document.to_file(folder / f"{i}.eaf")


if __name__ == "__main__":
    for layout in (text_files, kaldi, common_voice, elan):
        for count in (1_000, 10_000):
            with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as out:
                layout(Path(source), count)
                command = [sys.executable, "-m", "plm", "import", source, "--lang", "swa", "--out", out]
                start = time.perf_counter()
                said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
                print(f"{layout.__name__}: {time.perf_counter() - start:.2f} s for {said.strip()}")
