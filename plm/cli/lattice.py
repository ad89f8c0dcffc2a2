"""Convert, prune and read lattices: plm's own, Kaldi's, k2's, HTK SLF and PLF.

The format is recognised from a file's content. A folder stands for its lat.*.gz, or else for all its files.

Example:
  plm lattice best exp/tri3/decode --words graph/words.txt --acoustic-scale 0.1
  plm lattice convert test.lat --to slf --out slf/
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace

from plm.errors import InputError
from plm.files.atomic import check_outputs
from plm.lattice.formats.files import LatticeSource, lattice_files, open_lattices, save_lattices
from plm.lattice.formats.names import FORMATS
from plm.lattice.lattice import ACOUSTIC, Lattice
from plm.lattice.oracle import oracle_errors
from plm.lattice.paths import best_path, nbest, path_words
from plm.lattice.prune import prune
from plm.lattice.weights import Weights, reweigh, total_scores
from plm.text.transcripts import read_transcripts

_ACTIONS = {
    "convert": "write the lattices in another format",
    "best": "print each id and its best words",
    "nbest": "print id-rank, score and words of the best distinct word strings",
    "oracle": "print the lowest word error rate of any paths, and the density",
    "prune": "keep the arcs of paths near the best",
}


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    for name, summary in _ACTIONS.items():
        add = actions.add_parser(name, help=summary, description=summary).add_argument
        add("inputs", nargs="+", metavar="LATTICES", help="files or folders")
        add("--words", metavar="FILE", help="the words.txt of Kaldi's or k2's word ids")
        add("--format", choices=FORMATS, help="of the input (default: recognised from its content)")
        if name in ("best", "nbest", "prune"):
            add("--acoustic-scale", type=float, metavar="X", help="multiplies acoustic scores (default: 1)")
            add("--lm-weight", type=float, metavar="X", help="multiplies LM scores (default: stored, or 1)")
            add("--word-bonus", type=float, metavar="X", help="added for each word (default: stored, or 0)")
        if name in ("convert", "prune"):
            add("--out", required=True, help="a file, or for slf also a folder/")
            add(
                "--to",
                choices=FORMATS,
                required=name == "convert",
                help="of the output (prune: as the input)",
            )
            add("--frame-seconds", type=float, metavar="X", help="default: 0.01 for Kaldi, 0.04 for k2")
        if name == "nbest":
            add("-n", type=int, default=10, help="word strings per lattice (default: 10)")
        if name == "oracle":
            add("--ref", required=True, help="the true words, as a Kaldi text file")
        if name == "prune":
            add("--beam", type=float, required=True, metavar="X", help="in natural-log units below the best")
            add("--max-arcs", type=int, metavar="N", help="keep at most this many arcs of a lattice")


def run(args: argparse.Namespace) -> None:
    check_outputs([vars(args).get("out")], [*lattice_files(args.inputs), args.words])
    source = open_lattices(
        args.inputs, words=args.words, format=args.format, frame_seconds=vars(args).get("frame_seconds")
    )
    if args.action == "convert":
        save_lattices(args.out, source, args.to, words=args.words, weights=source.weights)
    elif args.action == "prune":
        pruned = _pruned(source, args)
        save_lattices(args.out, pruned, args.to or source.format, words=args.words, weights=source.weights)
    elif args.action == "oracle":
        _print_oracle(source, args.ref)
    elif args.action == "best":
        for key, lattice in _weighted(source, args):
            print(key, *path_words(lattice, best_path(lattice)))
    else:
        if args.n < 1:
            raise InputError("-n must be 1 or more")
        for key, lattice in _weighted(source, args):
            for rank, arcs in enumerate(nbest(lattice, args.n), 1):
                print(f"{key}-{rank} {lattice.total[arcs].sum():.4f}", *path_words(lattice, arcs))


def _given(args: argparse.Namespace) -> dict[str, float]:
    names = "acoustic_scale", "lm_weight", "word_bonus"
    return {name: vars(args)[name] for name in names if vars(args)[name] is not None}


def _weighted(source: LatticeSource, args: argparse.Namespace) -> Iterator[tuple[str, Lattice]]:
    if not (given := _given(args)):
        yield from source
        return
    if not all(map(math.isfinite, given.values())) or given.get("lm_weight", 1) < 0:
        raise InputError("weights must be finite, with --lm-weight 0 or more")
    if (scale := given.pop("acoustic_scale", 1.0)) <= 0:
        raise InputError("--acoustic-scale must be above 0")
    if source.mixed_lm and "lm_weight" in given:
        raise InputError("these lattices hold no LM score of its own; use --acoustic-scale, not --lm-weight")
    weights = replace(source.weights or Weights(), **given)
    for key, lattice in source:
        scores = {name: each * scale if name == ACOUSTIC else each for name, each in lattice.scores.items()}
        yield key, replace(lattice, total=total_scores(scores, lattice.label > 0, weights))


def _pruned(source: LatticeSource, args: argparse.Namespace) -> Iterator[tuple[str, Lattice]]:
    if not args.beam >= 0 or (args.max_arcs is not None and args.max_arcs < 1):
        raise InputError("--beam must be 0 or more, and --max-arcs 1 or more")
    for key, lattice in _weighted(source, args):
        kept = prune(lattice, args.beam, args.max_arcs)
        yield key, reweigh(kept, source.weights or Weights()) if _given(args) else kept


def _print_oracle(source: LatticeSource, path: str) -> None:
    references = read_transcripts(path)
    errors = words = arcs = 0
    for key, lattice in source:
        if (reference := references.pop(key, None)) is None:
            raise InputError(f"{path}: has no line for utterance {key!r}")
        errors += oracle_errors(lattice, reference)
        words += len(reference)
        arcs += int((lattice.label > 0).sum())
    missed = sum(map(len, references.values()))
    errors, words = errors + missed, words + missed
    print(f"oracle WER {100 * errors / max(words, 1):.2f}% ({errors} errors in {words} words)")
    print(f"density {arcs / max(words, 1):.2f} word arcs per reference word")
    if references:
        print(f"{len(references)} utterances have no lattice; their {missed} words count as errors")
