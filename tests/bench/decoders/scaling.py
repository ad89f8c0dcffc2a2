"""How the default decoder scales: with jobs, with the lexicon, and with the length of the audio."""

import json
import subprocess
import sys

import numpy as np

from plm.lexicon.entries import write_lexicon
from tests.bench.decoders.compare import print_table
from tests.bench.decoders.tasks import parse_tasks, plm, timed

# Run in a new process: loading, then streaming `minutes` of the test set as one utterance.
_PROCESS = """
import itertools, json, re, sys, time
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
folder, lexicon, lm, minutes = sys.argv[1:]
start = time.perf_counter()
from plm import Decoder
imported = time.perf_counter()
decoder = Decoder(f"{folder}/tokens.txt", lexicon, lm)
decoder.warm_up()
result = {"import": imported - start, "load": time.perf_counter() - imported, "loaded": peak()}
import numpy
pieces, frames = itertools.cycle(dict(numpy.load(f"{folder}/test.npz")).values()), 0
start, stream = time.perf_counter(), decoder.stream()
while frames < 3000 * int(minutes):
    stream.feed(piece := next(pieces))
    frames += len(piece)
stream.finish().text
print(json.dumps(result | {"speed": frames / 50 / (time.perf_counter() - start), "peak": peak()}))
"""


def in_new_process(task, lexicon, minutes):
    command = [sys.executable, "-c", _PROCESS, task.folder, lexicon, task.lm(), str(minutes)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def enlarged_lexicon(task, size):
    """The task's lexicon, filled up with compounds of its words."""
    path, words = task.path(f"lexicon-{size}.txt"), list(task.lexicon)
    if not path.exists():
        lexicon, rng = dict(task.lexicon), np.random.default_rng(0)
        while len(lexicon) < size:
            for a, b in rng.choice(len(words), (size - len(lexicon), 2)).tolist():
                lexicon.setdefault(
                    words[a] + words[b], [task.lexicon[words[a]][0] + task.lexicon[words[b]][0]]
                )
        write_lexicon(path, lexicon)
    return path


def measure(task):
    decoder, lexicon, cells = task.decoder(), task.folder / "lexicon.txt", {}
    (one, alone), (two, together) = (timed(lambda n=n: task.decode(decoder, jobs=n), 3) for n in (1, 2))
    assert all(one[key].words == two[key].words for key in one)
    cells["Speed of two jobs over one, with equal words, times and confidences"] = f"{alone / together:.2f}×"
    for size in (100_000, 1_000_000):
        run = in_new_process(task, enlarged_lexicon(task, size), 6)
        cells[f"{size:,} words: import and load; memory; speed"] = (
            f"{run['import']:.2f} + {run['load']:.2f} s; {run['loaded']} MB; {run['speed']:,.0f}×"
        )
    for minutes in (6, 60):
        run = in_new_process(task, lexicon, minutes)
        cells[f"One utterance of {minutes} minutes: speed; peak memory"] = (
            f"{run['speed']:,.0f}×; {run['peak']} MB"
        )
    models = ["--tokens", task.folder / "tokens.txt", "--lexicon", lexicon, "--lm", task.lm()]
    commands = {
        "tune": [task.folder / "dev.npz", task.folder / "dev.txt", "--out", task.path("settings.json")],
        "decode": [task.folder / "test.npz", "--out", task.path("hypotheses.txt")],
    }
    for name, arguments in commands.items():
        seconds = timed(lambda command=(name, *arguments, *models): plm(*command), 1e-9)[1]
        cells[f"`plm {name}`, the whole command on one core"] = f"{seconds:.1f} s"
    cells["`plm lm train` on two cores"] = f"{json.loads(task.path('lm-seconds.json').read_text()):.0f} s"
    return cells


if __name__ == "__main__":
    print_table("", {task.name: measure(task) for task in parse_tasks(__doc__)[1]}, dict)
