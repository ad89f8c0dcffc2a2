"""List the checked segments that the model strongly doubts, which are often slips in the transcript.

SOURCE is a project of `plm train`, an ELAN, Praat or JSON file with its recording, or any corpus that
`plm import` reads. Each row gives the place, the doubted words and what was heard there, the worst first.
A model learns slips by heart, so small networks that have not seen a segment give a second opinion.

Examples:
  plm doubts mylang --out doubts.tsv
  plm doubts story.eaf --tier 'tx@*' --model mylang/exp/model
"""

import argparse

from plm.cli.correcting import add_sources
from plm.errors import InputError
from plm.files.guard import claim
from plm.files.sheets import write_sheet
from plm.files.signatures import SEGMENT_LIST


def configure(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add = parser.add_argument
    add("--model", metavar="DIR_OR_HUB_NAME", help="a model folder (default: the project's)")
    add("--max-doubt", type=float, default=1.0, metavar="N", help="list those with more (default: 1)")


def run(args: argparse.Namespace) -> None:
    from plm.correcting.doubts import find_doubts
    from plm.recipe.projects import checked_speech, split_sources

    claim(args.out, SEGMENT_LIST)
    exp, sources = split_sources(args.sources, args.exp_dir, allow_code=args.allow_code)
    if not (model := args.model or (exp and exp.model)):
        raise InputError("no model is named; give --model, or name a project of `plm train`")
    if exp and not (args.model or exp.model.exists()):
        raise InputError(f"{exp.model}: no such folder; run `plm train` first, or give --model")
    doubts = find_doubts(
        [*(checked_speech(exp) if exp else ()), *sources],
        model,
        tiers=args.tier or (exp.recipe.corpus.tiers if exp else ()),
        max_doubt=args.max_doubt,
        store=exp.frames if exp and exp.frames.is_dir() else None,
        allow_code=args.allow_code,
    )
    header = "file", "tier", "begin", "end", "text", "doubt", "written", "heard"
    write_sheet(args.out, header, [(*one.place, *one[1:]) for one in doubts])
