"""Rescore a decode directory of Kaldi, icefall or plm, and score it at every LM weight and word penalty.

The output directory gets the new lattices, Kaldi's wer_<weight>_<penalty> files, and scoring_kaldi/best_wer.

Example: plm sweep exp/tri3/decode --old-lm small.arpa --lm counts --text data/dev/text --out exp/tri3/big
"""

import argparse
import sys
from pathlib import Path

from plm.cli.rescoring_options import add_models, rescorer_options


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DECODE_DIR", help="holds lat.N.gz, *.pt, *.lat, *.slf or *.plf")
    add_models(parser)
    add("--text", required=True, type=Path, help="the references, as a Kaldi text file")
    add("--lm-weights", type=_numbers, metavar="X,X", help="default: 7 to 17 for Kaldi, else 0.2 to 2.4")
    add("--penalties", type=_numbers, metavar="X,X", help="default: 0 to 1 for Kaldi, else -2 to 2")
    add("--jobs", "--nj", type=int, default=1, metavar="N", help="files to rescore at once (default: 1)")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder to write")


def _numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.replace(",", " ").split()]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers, such as 0,0.5,1") from None


def run(args: argparse.Namespace) -> int:
    from plm.rescore.sweep import Grid, sweep

    grid, words = Grid(args.lm_weights, args.penalties), args.words and Path(args.words)
    models = rescorer_options(args)
    line, faults = sweep(args.folder, args.text, args.out, models, grid, words=words, jobs=args.jobs)
    print(line)
    for fault in faults:
        print(f"plm sweep: {fault}", file=sys.stderr)
    return 1 if faults else 0
