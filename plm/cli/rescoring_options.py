"""The options that `plm rescore` and `plm sweep` share."""

import argparse
from typing import Any

from plm.errors import InputError
from plm.ngram.options import ANY_LM, SMOOTHINGS, ModelOptions
from plm.rescore.options import MAX_ARCS


def add_models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--lm", required=True, help=ANY_LM)
    add("--only", choices=["words", "phones"], help="use just this model of an LM folder")
    add("--smoothing", choices=SMOOTHINGS, default="kn", help="of a count store (default: %(default)s)")
    add("--order", type=int, help="an order below the store's")
    add("--cutoffs", type=int, nargs="+", metavar="N", help="per order, drop n-grams seen N times or fewer")
    add("--old-lm", metavar="LM", help="the first pass's word model, to take out of Kaldi's graph costs")
    add("--old-exact", action="store_true", help="its scores were the back-off formula's, not a G.fst's")
    add("--words", metavar="FILE", help="the words.txt of lattices that hold word ids")
    add("--max-arcs", type=int, default=MAX_ARCS, metavar="N", help="prune above this (default: %(default)s)")


def rescorer_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the arguments of `Rescorer`."""
    if not 1 <= args.max_arcs <= 10**9:
        raise InputError(f"--max-arcs {args.max_arcs}: give a number from 1 to 1000000000")
    names = "lm", "only", "old_lm", "old_exact", "max_arcs"
    options = ModelOptions(args.smoothing, args.order, args.cutoffs)
    return {name: getattr(args, name) for name in names} | {"options": options}
