"""Rescore lattices or n-best lists with a word n-gram model or the phoneme LSTM, and write the best words.

A model's scores replace those of the first pass's LM of the same kind, words or phones. The weights are those
stored with the lattices, unless they are given. Kaldi's lattices need --words and --old-lm.

Example:
  plm rescore test.lat --lm words.counts --lm-weight 1.2 --out hyp.txt
  plm rescore lat.*.gz --words words.txt --old-lm small.arpa --lm words.counts --out hyp.txt
"""

import argparse
import math
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from plm.cli.rescoring_options import add_models, rescorer_options
from plm.errors import InputError
from plm.files.guard import claim, expect_ids
from plm.files.signatures import ARPA, LATTICES, TRANSCRIPTS
from plm.lattice.formats.names import FORMATS
from plm.rescore.options import NBEST

if TYPE_CHECKING:
    from plm.lattice.weights import Weights
    from plm.rescore.inputs import Inputs


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="LATTICES", help="lattice files, or n-best lists (.nbest, .json)")
    add("--format", choices=[*FORMATS, NBEST], help="of the input (default: found from the file)")
    add_models(parser)
    add("--lm-weight", type=float, metavar="X", help="multiplies the LM's natural-log scores")
    add("--word-bonus", type=float, metavar="X", help="added for each word")
    add("--acoustic-scale", type=float, metavar="X", help="default: 0.1 for Kaldi's lattices, else 1")
    add("--mini-lm", metavar="FILE", help="write the n-grams that were needed, as an ARPA file")
    add("--lattices", metavar="OUT", help="write the rescored lattices too")
    add("--out-format", choices=FORMATS, help="of those lattices (default: the input's)")
    add("--out", required=True, metavar="HYP", help="the words, as a Kaldi text file; - prints them")


def run(args: argparse.Namespace) -> int:
    from plm.rescore.files import check_old_lm, rescore_all
    from plm.rescore.inputs import Inputs
    from plm.rescore.rescorer import Rescorer
    from plm.text.transcripts import write_transcripts

    claim(args.out, TRANSCRIPTS)
    claim(args.lattices, LATTICES)
    claim(args.mini_lm, ARPA)
    if args.mini_lm and args.only == "phones":
        raise InputError("--mini-lm needs a word model; omit --only phones")
    inputs = Inputs(args.inputs, words=args.words, format=args.format, acoustic_scale=args.acoustic_scale)
    check_old_lm(inputs, args.old_lm)
    weights = _weights(inputs, args)
    rescorer = Rescorer(**rescorer_options(args), keep_ngrams=bool(args.mini_lm))
    hypotheses = rescore_all(
        inputs,
        rescorer,
        weights,
        lattices_out=args.lattices,
        format=args.out_format,
        visit=lambda key, _: expect_ids(args.out, {key}),
    )
    write_transcripts(args.out, hypotheses)
    if args.mini_lm and rescorer.words:
        rescorer.words.write_mini_lm(args.mini_lm)
    for fault in inputs.faults:
        print(f"plm rescore: {fault}", file=sys.stderr)
    return 1 if inputs.faults else 0


def _weights(inputs: "Inputs", args: argparse.Namespace) -> "Weights":
    from plm.lattice.weights import Weights

    stored = inputs.weights or Weights()
    lm_weight = stored.lm_weight if args.lm_weight is None else args.lm_weight
    word_bonus = stored.word_bonus if args.word_bonus is None else args.word_bonus
    scale = inputs.acoustic_scale if args.acoustic_scale is None else args.acoustic_scale
    if not (0 <= lm_weight < math.inf and math.isfinite(word_bonus) and 0 < scale < math.inf):
        raise InputError("weights must be finite, with --lm-weight 0 or more and --acoustic-scale above 0")
    return inputs.scaled(replace(stored, lm_weight=lm_weight, word_bonus=word_bonus))
