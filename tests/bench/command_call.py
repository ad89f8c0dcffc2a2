"""The process in which commands.py times one Python call: WORK CASE OUT FACTOR...

A first call on the smallest input loads modules and compiled code, and is not timed.
"""

import json
import resource
import sys
import time
from pathlib import Path

from tests.bench.command_cases import CASES, Files


def usage():
    """CPU seconds so far, and the peak bytes of the largest process, children included."""
    both = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return sum(each.ru_utime + each.ru_stime for each in both), 1024 * max(each.ru_maxrss for each in both)


def main(work, name, out, *factors):
    costs = {}
    for folder, factor in [("first", factors[0]), *zip(factors, factors, strict=True)]:
        files = Files(work, float(factor), Path(out, folder))
        files.out.mkdir(parents=True, exist_ok=True)
        start, (before, _) = time.perf_counter(), usage()
        CASES[name].call(files)
        after, peak = usage()
        costs[folder] = time.perf_counter() - start, after - before, peak
    Path(out, "costs.json").write_text(json.dumps([costs[factor] for factor in factors]))


if __name__ == "__main__":
    main(*sys.argv[1:])
