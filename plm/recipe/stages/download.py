"""Stage 0: the recipe's download script, which itself skips what it has fetched before."""

import logging
import subprocess
from pathlib import Path

from plm.errors import InputError
from plm.recipe.experiment import Experiment

log = logging.getLogger(__name__)


def download(exp: Experiment) -> None:
    source = exp.recipe.download
    if exp.recipe.corpus_dir or not source:
        log.info("the corpus is in %s, so nothing is downloaded", exp.corpus_dir)
        return
    run_script(source.script, exp.downloads)


def run_script(path: Path, folder: Path, *parts: str) -> None:
    command = ["bash", str(path), str(folder), *parts]
    line = ""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", errors="replace"
    ) as script:
        assert script.stdout
        for line in filter(None, map(str.strip, script.stdout)):
            log.info("%s", line)
    if script.returncode:
        raise InputError(line or f"{path} ended with status {script.returncode}")
