"""The option of the commands that shard their recordings."""

import argparse


def add_shard_jobs(parser: argparse.ArgumentParser) -> None:
    summary = "processes with one core each; on Slurm, the most jobs at a time (default: one process)"
    parser.add_argument("--jobs", type=int, metavar="N", help=summary)
