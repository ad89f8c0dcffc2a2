"""Convert, prune and read lattices: plm's own, Kaldi's, k2's, HTK SLF and PLF.

The format is recognised from a file's content. A folder stands for its lat.*.gz, or else for all its files.

Example:
  plm lattice best exp/tri3/decode --words graph/words.txt --acoustic-scale 0.1
  plm lattice convert test.lat --to slf --out slf/
"""

import argparse
from dataclasses import fields

from plm.cli.actions import Actions
from plm.errors import InputError
from plm.files.guard import claim
from plm.files.signatures import LATTICES
from plm.lattice.formats.names import FORMATS

_ACTIONS = {
    "convert": ("write the lattices in another format", "test.lat --to slf --out slf/"),
    "best": ("print each id and its best words", "test.lat --lm-weight 1.2"),
    "nbest": ("print id-rank, score and words of the best distinct word strings", "test.lat -n 5"),
    "oracle": ("print the lowest word error rate of any paths, and the density", "test.lat --ref test.txt"),
    "prune": ("keep the arcs of paths near the best", "test.lat --beam 4 --out small.lat"),
}


def configure(parser: argparse.ArgumentParser) -> None:
    action = Actions(parser)
    for name, (summary, example) in _ACTIONS.items():
        add = action(name, summary, example).add_argument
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
    from plm.lattice.editing import WeightChanges, oracle, pruned, weighted
    from plm.lattice.formats.files import open_lattices, save_lattices
    from plm.lattice.paths import best_path, best_texts, path_stretches

    claim(vars(args).get("out"), LATTICES)
    source = open_lattices(
        args.inputs, words=args.words, format=args.format, frame_seconds=vars(args).get("frame_seconds")
    )
    changes = WeightChanges(**{field.name: vars(args).get(field.name) for field in fields(WeightChanges)})
    if args.action == "convert":
        save_lattices(args.out, source, args.to, words=args.words, weights=source.weights)
    elif args.action == "prune":
        kept = pruned(source, changes, args.beam, args.max_arcs)
        save_lattices(args.out, kept, args.to or source.format, words=args.words, weights=source.weights)
    elif args.action == "oracle":
        print(*oracle(source, args.ref).describe(), sep="\n")
    elif args.action == "best":
        for key, lattice in weighted(source, changes):
            print(key, *path_stretches(lattice, best_path(lattice)))
    else:
        if args.n < 1:
            raise InputError("-n must be 1 or more")
        for key, lattice in weighted(source, changes):
            for rank, (text, arcs) in enumerate(best_texts(lattice, args.n).items(), 1):
                print(f"{key}-{rank} {lattice.total[arcs].sum():.4f}", *text.split())
