"""What `plm stage` and `plm train` share."""

import argparse
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from plm.tasks.cores import usable_cores

if TYPE_CHECKING:
    from plm.recipe.experiment import Experiment


def add_run_options(parser: argparse.ArgumentParser) -> None:
    cores = usable_cores()
    parser.add_argument("--nj", type=int, default=cores, metavar="N", help="cores to use (default: all)")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.add_argument(
        "--allow-code", action="store_true", help="let a given TorchScript model run, if you trust its source"
    )


def as_typed(path: Path) -> str:
    """Write a path briefly and, where that is possible, in quotes that Unix and Windows shells both take."""
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    if os.name == "posix" and any(char in '$`"\\!' for char in text):  # these act inside double quotes too
        return shlex.quote(text)
    return text if all(char.isalnum() or char in "/\\:._-" for char in text) else f'"{text}"'


def describe_model(exp: "Experiment") -> str:
    from plm.recipe import final_model
    from plm.recipe.stages.export import best_system, error_rate
    from plm.report.options import PRIVATE, REPORT

    best, notice = best_system(exp), final_model.notice(exp).replace("`", "")
    speech = "aligned verses" if exp.has_only_audio_bible else "speech"
    return (
        f"Report: {as_typed(exp.folder / REPORT)} (send it without {PRIVATE}, which has the speech)\n"
        f"Model: {as_typed(exp.model)} (LM text {best.text}, method {best.method})\n"
        f"Word error rate: {error_rate(best, 'test'):.1f}% on held-out {speech} "
        f"({error_rate(best, 'dev'):.1f}% on the part that it was tuned on)\n"
        f"Character error rate: {error_rate(best, 'test', characters=True):.1f}%\n"
        + (f"{notice}\n" if notice else "")
        + f"For others, without its training sentences: plm share {as_typed(exp.model)} --out model.plm\n"
        f"{_describe_advice(exp)}"
        f"Next: plm transcribe --model {as_typed(exp.model)} recording.wav"
    )


def _describe_advice(exp: "Experiment") -> str:
    from plm.recipe.advice import read_advice

    verdict, steps = read_advice(exp)
    lines = [f"{verdict} What would help:" if steps else verdict, *(f"- {step}" for step in steps)]
    return "".join(f"{line}\n" for line in lines if line)
