"""The time and memory of every command and its Python call, from a tenth of the usual size to ten times it.

MODEL is a model folder, and CORPUS a Kaldi data directory with segments, of speech in its language. Each
measurement has one core. What WORK holds already is not measured again; delete its results/ to start anew.
It needs Linux.

Example: tests/bench/run.sh commands exp/mboshi/model data/test --only 'ngram*' decode
"""

import argparse
import json
import os
import queue
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path

from plm.files.atomic import atomic_write
from tests.bench.command_cases import CASES, USUAL, Files
from tests.bench.command_inputs import Inputs
from tests.bench.ngram.measure import Cost, measure

SMALL, LARGE = 0.1, 10
FACTORS = {"command": (SMALL, 1, LARGE), "call": (SMALL, LARGE), "cold": (SMALL,)}
COLD = {"decode", "transcribe", "align", "rescore", "lm train", "ngram count", "ngram arpa", "score"}
SLOW_FIRST = "stage", "train", "multilingual", "snips", "tune", "lm train"  # so that no core idles at the end


def logged(command, log, stdin=os.devnull, settings=()):
    script = 'input=$1 log=$2; shift 2; exec "$@" <"$input" >/dev/null 2>"$log"'
    return measure(["sh", "-c", script, "sh", stdin, log, "env", *settings, sys.executable, "-m", *command])


def run_command(case, files, log, settings=()):
    files.out.mkdir(parents=True, exist_ok=True)
    arguments, _, stdin = case.command.partition(" < ")
    words = [word.format_map(files) for word in arguments.split()]
    return logged(["plm", *words], log, stdin.format_map(files) or os.devnull, settings)


def time_command(case, work, out, log):
    run_command(case, Files(work, SMALL, out / "first"), log)  # compiles whatever is not cached yet
    return [run_command(case, Files(work, n, out / str(n)), log) for n in FACTORS["command"]]


def time_cold(case, work, out, log):
    return [run_command(case, Files(work, SMALL, out / "out"), log, [f"NUMBA_CACHE_DIR={out / 'compiled'}"])]


def time_call(case, work, out, log):
    logged(["tests.bench.command_call", work, case.name, out, *map(str, FACTORS["call"])], log)
    return json.loads((out / "costs.json").read_text())


def result_path(work, case, way):
    return work / "results" / f"{case.name} ({way}).json"


def is_due(work, case, way):
    return (way != "cold" or case.name in COLD) and not result_path(work, case, way).exists()


def time_group(work, cases, way, cores):
    core, out = cores.get(), work / "out" / f"{cases[0].group} {way}"
    os.sched_setaffinity(0, {core})  # of this thread, and so of what it starts
    shutil.rmtree(out, ignore_errors=True)
    try:
        for case in cases:
            path = result_path(work, case, way)
            log = path.with_suffix(".log")
            costs = {"command": time_command, "call": time_call, "cold": time_cold}[way](case, work, out, log)
            with atomic_write(path) as file:
                json.dump(costs, file)
            print(f"{case.name} ({way}):", *(cell(Cost(*c)) for c in costs), sep="  ", file=sys.stderr)
    except subprocess.CalledProcessError:
        print(f"{case.name} ({way}): failed; see {log}", file=sys.stderr)
    finally:
        shutil.rmtree(out, ignore_errors=True)
        cores.put(core)


def cell(cost):
    wall, cpu = (f"{seconds:.{2 if seconds < 1 else 1}f}" for seconds in cost[:2])
    return f"{wall} ({cpu}) s, {cost.peak_bytes / 1e6:,.0f} MB"


def row(work, case):
    amount, unit = USUAL[next(name for name in case.names if name in USUAL)]
    cells = [f"`{case.name}`", f"{amount:,} {unit}"]
    for way, factors in FACTORS.items():
        path = result_path(work, case, way)
        found = json.loads(path.read_text()) if path.exists() else None
        absent = "not measured" if is_due(work, case, way) else ""
        cells += [cell(Cost(*cost)) for cost in found] if found else [absent] * len(factors)
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--work", type=Path, default=Path("exp/bench/commands"), metavar="WORK")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="NAME", help="commands, or patterns")
    parser.add_argument("--ways", nargs="*", choices=FACTORS, default=FACTORS, help="none: just the table")
    parser.add_argument("--jobs", type=int, default=2, metavar="N", help="measurements at once (default: 2)")
    args = parser.parse_args()
    work = args.work.resolve()
    names = {case.group for case in CASES.values() if any(fnmatch(case.name, each) for each in args.only)}
    if not (chosen := [case for case in CASES.values() if case.group in names]):
        parser.error(f"--only: the names are {', '.join(CASES)}")
    os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

    inputs = Inputs(work, args.model, args.corpus.resolve())
    for case in chosen:
        for name in case.inputs:
            for factor in FACTORS["command"]:
                inputs.make(name, factor)
    (work / "results").mkdir(exist_ok=True)
    cores = queue.SimpleQueue()
    for core in sorted(os.sched_getaffinity(0))[: args.jobs]:
        cores.put(core)
    with ThreadPoolExecutor(cores.qsize()) as pool:
        running = []
        for group in dict.fromkeys([*SLOW_FIRST, *(case.group for case in chosen)]):
            cases = [case for case in chosen if case.group == group]
            for way in args.ways:
                if any(is_due(work, case, way) for case in cases):
                    running.append(pool.submit(time_group, work, cases, way, cores))
        for each in running:
            each.result()

    head = [
        "Command",
        "Usual size",
        "A tenth",
        "Usual",
        "Ten times",
        "Python: a tenth",
        "Python: ten times",
        "A tenth, nothing compiled",
    ]
    for cells in (head, ["---"] * len(head), *(row(work, case) for case in chosen)):
        print("|", " | ".join(cells), "|")
    return any(is_due(work, case, way) for case in chosen for way in args.ways)


if __name__ == "__main__":
    sys.exit(main())
