"""How long a fresh install takes to its first result, and to the end of `warm_up`."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.pipeline.precompiled import ARPA

# Prints the seconds from the start to each point, and the process's own CPU seconds.
_PROCESS = """
import json, os, sys, time
start = time.perf_counter()
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])
import numpy, plm
decoder = plm.Decoder([" ", "d", "g", "o", ""], lm=sys.argv[1])
assert decoder(20 * numpy.eye(5)[[2, 3, 0, 1, 3]]).text == "go do"
first = time.perf_counter() - start, time.process_time()
decoder.warm_up()
print(json.dumps([*first, time.perf_counter() - start, time.process_time()]))
"""


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    """The arguments are the numbers of cores to try."""
    print("| Cores | Compiled | First result, s | Own CPU, s | Warm, s | Own CPU, s | With workers, s |")
    print("| ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    for cores in sys.argv[1:] or ["1", str(len(os.sched_getaffinity(0)))]:
        with tempfile.TemporaryDirectory() as folder:
            (lm := Path(folder, "lm.arpa")).write_text(ARPA, encoding="utf-8")
            for compiled in ("nothing", "all"):
                before, environment = _children_seconds(), os.environ | {"NUMBA_CACHE_DIR": folder}
                said = subprocess.check_output([sys.executable, "-c", _PROCESS, lm, cores], env=environment)
                seconds = [*json.loads(said), _children_seconds() - before]
                print(
                    "|", " | ".join([cores, compiled, *(f"{each:.1f}" for each in seconds)]), "|", flush=True
                )


if __name__ == "__main__":
    main()
