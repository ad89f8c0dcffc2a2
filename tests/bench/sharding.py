"""The time of `plm transcribe`, `plm posteriors` and `plm align` with one job and with several.

RECORDINGS is a folder of recordings with NAME.txt beside each.
Each command first runs once untimed, which compiles code and fills the disk's cache. The exit status is 1 if
any output differs from that of one job.

Example: tests/bench/run.sh sharding recordings/ --model exp/mboshi/model
"""

import argparse
import hashlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMANDS = {"transcribe": ["--format", "json"], "posteriors": [], "align": []}


def run(command, recordings, model, jobs):
    """Return the seconds that the command took, and the digest of each file that it wrote."""
    if command == "posteriors" and (acoustic := Path(model) / "acoustic").is_dir():
        model = acoustic
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        arguments = [command, recordings, "--model", model, *COMMANDS[command], "--out", out]
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "plm", *arguments, "--jobs", str(jobs)], capture_output=True, text=True
        )
        seconds = time.perf_counter() - began
        if done.returncode:
            sys.exit(done.stderr)
        files = filter(Path.is_file, out.rglob("*"))
        return seconds, {file.relative_to(out): hashlib.sha256(file.read_bytes()).digest() for file in files}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=1, help="the fastest round counts")
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    args = parser.parse_args()
    print(f"| Command | 1 job | {args.jobs} jobs | Speed-up | Outputs |\n| --- | ---: | ---: | ---: | --- |")
    all_equal = True
    for command in args.commands:
        _, wanted = run(command, args.recordings, args.model, args.jobs)
        runs = [run(command, args.recordings, args.model, jobs) for jobs in [1, args.jobs] * args.rounds]
        one, several = (min(seconds for seconds, _ in runs[first::2]) for first in (0, 1))
        equal = all(files == wanted for _, files in runs)
        all_equal &= equal
        verdict = "equal" if equal else "DIFFER"
        print(f"| {command} | {one:.1f} s | {several:.1f} s | {one / several:.2f} | {verdict} |", flush=True)
    return 0 if all_equal else 1


if __name__ == "__main__":
    sys.exit(main())
