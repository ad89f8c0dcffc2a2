"""Shell examples. Our own commands run in this process, which saves a start-up for each."""

import io
import os
import re
import subprocess
import sys
from contextlib import redirect_stdout
from itertools import dropwhile
from pathlib import Path

import pytest

from plm.cli import main as cli
from plm.options import parse_change
from plm.recipe.settings import find_settings, read_recipe
from plm.studies.multilingual import settings as multilingual
from plm.studies.snips import settings as snips
from tests.docs.pages import ROOT, words

_STUDIES = {
    "multilingual": lambda args, changes: multilingual.read_study(multilingual.DEFAULT_SETTINGS, changes),
    "snips": lambda args, changes: snips.read_study(snips.SIZES[args.size], changes),
}


def _bash(*arguments, **variables):
    environment = os.environ | {"K2_PYTHON": "none", "PLM_CPU_CMD": ""} | variables
    done = subprocess.run(["bash", *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def plm_arguments(command):
    """What `plm` is given by a command or by our scripts, which parse their own part; None for others."""
    program, *rest = [*dropwhile(re.compile(r"[A-Z_]+=").match, command)] or [""]
    if program == "plm":
        return rest
    if program == "torchrun":
        return rest[rest.index("plm") + 1 :]
    if program.startswith("steps/lmrescore"):
        return words(_bash(ROOT / program, *rest, PLM_PYTHON="echo").partition(" -m plm ")[2])
    if not (script := re.fullmatch(r"\./run\.sh|egs/(\w+)/run\.sh", program)):
        return None
    rest = ["--recipe", script[1], *rest] if script[1] else rest
    if study := next((name for name in _STUDIES if f"--recipe {name}" in " ".join(rest)), None):
        return [study, *rest]
    parse = '. "$0"; parse_options "$@"; printf "%s\\n" "${recipe_options[@]}"'
    return ["stage", "exp-dir", *_bash("-c", parse, ROOT / "steps/common.sh", *rest).splitlines()]


def check(text):
    """Without running it: the real parsers take the options, and the settings that they change."""
    command = words(text.rpartition(" | ")[2].partition(" > ")[0])
    if re.match(r"(\./|(egs|steps|local|tests)/)\S+\.sh", command[0]):
        assert (ROOT / command[0]).is_file()
    if command[0] == "tests/bench/run.sh":
        module = ROOT / "tests/bench" / command[1].replace(".", "/")
        assert module.with_suffix(".py").is_file() or (module / "__main__.py").is_file()
    if (arguments := plm_arguments(command)) in (None, ["--help"]):
        return
    args = cli._parse(arguments)
    changes = [parse_change(change) for change in getattr(args, "set", [])]
    if args.command in _STUDIES:
        _STUDIES[args.command](args, changes)
    elif args.command == "stage":
        recipe = args.recipe if re.fullmatch(r"\w+", args.recipe) and args.recipe != "mylang" else "template"
        read_recipe(find_settings(recipe), [*changes, ("corpus_dir", "corpus")])


def run(text):
    """Run `[COMMAND |] COMMAND [> FILE]`."""
    before, _, last = text.rpartition(" | ")
    last, _, target = last.partition(" > ")
    command = [name for word in words(last) for name in _expanded(word)]
    if command[0] in ("cut", "mkdir"):
        _bash("-c", text)
        return
    assert command[0] == "plm" or command[0].startswith("steps/lmrescore"), "list it in NOT_RUN, and say why"
    assert not before or before.startswith("echo "), "list it in NOT_RUN, and say why"
    if command[:2] == ["plm", "train"]:
        command += ["--nj", "1"]  # other tests run beside this one
    piped = io.TextIOWrapper(io.BufferedReader(io.BytesIO(_bash("-c", before).encode() if before else b"")))
    output = Path(words(target)[0] if target else os.devnull)
    with pytest.MonkeyPatch.context() as patch, output.open("w") as file, redirect_stdout(file):
        patch.setattr(sys, "stdin", piped)
        assert cli.main(plm_arguments(command)) == 0


def _expanded(word):
    return sorted(map(str, Path().glob(word))) or [word] if "*" in word else [word]
