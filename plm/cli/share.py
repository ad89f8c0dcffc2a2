"""Write a model as one file for a colleague, without the sentences that it was trained on.

A model folder gives its training sentences back. The file keeps the acoustic model, the word list and the
common pairs of words, and is taken wherever a model folder is. The command prints what this costs in word
error rate, which it measures on the development set of the model's experiment.

Example:
  plm share mylang/exp/model --out mylang.plm
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from plm.cli.decoder_options import add_jobs_option
from plm.cli.recipe import as_typed

if TYPE_CHECKING:
    from plm.pipeline.sharing import Shared


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model folder")
    add("--out", type=Path, required=True, metavar="FILE", help="the file to write")
    add(
        "--exp-dir",
        type=Path,
        metavar="DIR",
        help="the model's experiment (default: the folder that it is in)",
    )
    add_jobs_option(parser)


def run(args: argparse.Namespace) -> None:
    from plm.errors import InputError
    from plm.files.guard import claim
    from plm.files.signatures import SHARED_MODEL
    from plm.pipeline.sharing import share_model
    from plm.recipe.dev_set import find_dev_set
    from plm.tasks.cores import check_jobs

    if str(args.out) == "-" or args.out.is_dir():
        raise InputError(f"--out {args.out}: name a file to write, such as mylang.plm")
    claim(args.out, SHARED_MODEL)
    dev = find_dev_set(args.model, args.exp_dir)
    shared = share_model(args.model, args.out, dev, jobs=check_jobs(args.jobs))
    print(f"Wrote {as_typed(args.out)} ({args.out.stat().st_size / 1e6:.1f} MB)")
    print(_cost(shared))
    if dev and dev.scored and shared.cost:
        print(
            f"Both figures are of {as_typed(dev.scored)}, since this model has learnt from held-out speech."
        )
    print(_contents(shared))
    print(f"To use it: plm transcribe --model {as_typed(Path(args.out.name))} recording.wav")


def _cost(shared: "Shared") -> str:
    if not shared.has_lm:
        return "Dev WER: unchanged, since the model has no language model to cut down."
    if not shared.cost:
        return (
            "Dev WER: the cost is not known, since a model folder holds no development set, and none was "
            "found beside this one.\nName its experiment with --exp-dir; the decoder is then tuned again too."
        )
    before, after, rise = shared.cost
    return (
        f"Dev WER: {before.rate:.1f}% with the model folder, {after.rate:.1f}% with this file "
        f"({rise.value:+z.1f} points on {before.length:,} words; "
        f"95% interval {rise.low:+z.1f} to {rise.high:+z.1f})"
    )


def _contents(shared: "Shared") -> str:
    from plm.ngram.common_pairs import LEAST_CONTEXTS

    revealed = ["the orthography, and the acoustic model, which was trained on the speakers' voices"]
    if shared.words:
        revealed.append(f"the word list: {shared.words:,} words, with any names, and their pronunciations")
    if shared.has_style:
        revealed.append("how those words are written, and how often punctuation stood near the common ones")
    if shared.lone_words:
        revealed.append(f"in that list, unmarked, the sentences that were one word ({shared.lone_words:,})")
    if shared.has_lm:
        revealed.append(
            f"how common each word is, and the pairs of words that occur in {LEAST_CONTEXTS} or more "
            f"contexts ({shared.pairs:,})"
        )
    lines = ["The file holds no recording, and no run of more than two words. It still reveals:", *revealed]
    return "\n  ".join(lines)
