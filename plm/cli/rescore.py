"""Rescore lattices with a word n-gram model or the phoneme LSTM, and write each one's best words.

A model's scores replace those of the first pass's LM of the same kind, words or phones. The weights are those
stored with the lattices, unless they are given.

Example:
  plm rescore test.lat --lm words.counts --lm-weight 1.2 --out hyp.txt
"""

import argparse
import math
from dataclasses import replace

from plm.errors import InputError
from plm.lattice.archive import read_lattices
from plm.lattice.weights import Weights
from plm.rescore.files import Rescorer, rescore_all
from plm.text.transcripts import write_transcripts


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="LATTICES", help="from `plm decode --lattices`")
    parser.add_argument("--lm", required=True, help="an LM folder, count store, compiled model or ARPA file")
    parser.add_argument("--only", choices=["words", "phones"], help="use just this model of an LM folder")
    parser.add_argument("--lm-weight", type=float, metavar="X", help="multiplies the LM's natural-log scores")
    parser.add_argument("--word-bonus", type=float, metavar="X", help="added for each word")
    parser.add_argument(
        "--acoustic-scale",
        type=float,
        default=1.0,
        metavar="X",
        help="multiplies acoustic scores (default: 1)",
    )
    parser.add_argument("--lattices", metavar="OUT", help="write the rescored lattices too")
    parser.add_argument("--out", required=True, metavar="HYP", help="the words, as a Kaldi text file")


def run(args: argparse.Namespace) -> None:
    stored = read_lattices(args.input)
    weights = _weights(stored.weights or Weights(), args)
    hypotheses = rescore_all(stored, Rescorer(args.lm, only=args.only), weights, lattices_out=args.lattices)
    write_transcripts(args.out, hypotheses)


def _weights(stored: Weights, args: argparse.Namespace) -> Weights:
    lm_weight = stored.lm_weight if args.lm_weight is None else args.lm_weight
    word_bonus = stored.word_bonus if args.word_bonus is None else args.word_bonus
    scale = args.acoustic_scale
    if not (0 <= lm_weight < math.inf and math.isfinite(word_bonus) and 0 < scale < math.inf):
        raise InputError("weights must be finite, with --lm-weight 0 or more and --acoustic-scale above 0")
    # Acoustic scores always have weight 1; dividing the rest ranks the paths alike.
    return replace(
        stored,
        lm_weight=lm_weight / scale,
        word_bonus=word_bonus / scale,
        new_word_cost=stored.new_word_cost / scale,
    )
