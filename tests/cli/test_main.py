import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from plm.cli.main import COMMANDS

MODEL = Path(__file__).parents[1] / "pipeline" / "transcribe" / "model-folder-v1"
ACTIONS = {
    "lm": "train multilingual score sample",
    "ngram": "count info arpa score compile mix",
    "lattice": "convert best nbest oracle prune",
    "intent": "train predict",
}

# Runs commands in turn, and stops at the first that fails or imports one of some modules.
RUN = """
import json, sys
from plm.cli.main import main
for command in json.loads(sys.argv[1]):
    try:
        status = main(command)
    except SystemExit as stop:
        status = stop.code
    assert status == 0, command
    assert not (loaded := sys.modules.keys() & sys.argv[2:]), (command, loaded)
"""


def run_without(modules, commands, **options):
    command = [sys.executable, "-c", RUN, json.dumps(commands), *modules]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_loads_nothing_heavy(command):
    names = [[command], *([command, action] for action in ACTIONS.get(command, "").split())]
    pages = run_without(["torch", "numba", "numpy", "lhotse", "lxml"], [[*name, "--help"] for name in names])
    for name, page in zip(names, pages.split("usage: ")[1:], strict=True):
        assert f"plm {' '.join(name)} " in " ".join(page.partition("Example")[2].split())


def test_commands_with_no_neural_network_run_without_torch(tmp_path):
    frames = np.log(np.eye(5, dtype=np.float32)[[0, 3, 2, 4, 1, 4, 2, 0]] * 0.95 + 0.01)
    np.savez(tmp_path / "heard.npz", one=frames)
    np.save(tmp_path / "piece.npy", frames)
    (tmp_path / "speech").mkdir()
    soundfile.write(tmp_path / "speech" / "one.wav", np.zeros(16000), 16000)
    (tmp_path / "lattices").mkdir()
    (tmp_path / "tokens").write_bytes((MODEL / "acoustic" / "tokens.txt").read_bytes())
    for name, text in {"said": "one chai ia\n", "text": "chai ia\nia\n", "speech/one.txt": "Chai\n"}.items():
        (tmp_path / name).write_text(text)
    decoder = "--tokens tokens --lexicon lexicon --lm counts"
    commands = f"""
        text text --lang swa
        lexicon text --lang swa --tokens tokens --out lexicon
        import speech --lang swa --out corpus
        ngram count text --order 2 --out counts
        ngram info counts --verify
        ngram arpa counts --out arpa
        ngram compile arpa --out compiled
        ngram score compiled text
        ngram mix counts arpa --dev text --out mixed
        tune heard.npz said {decoder} --out settings
        decode heard.npz {decoder} --settings settings --lattices lattices/1.lat --ctm ctm --out hyp
        stream {decoder}
        lattice convert lattices/1.lat --to slf --out slf
        lattice best slf
        lattice nbest lattices/1.lat
        lattice oracle lattices/1.lat --ref said
        lattice prune lattices/1.lat --beam 1 --out pruned
        rescore lattices/1.lat --lm arpa --out rescored
        sweep lattices --lm counts --text said --out swept
        score said rescored --interval
        train --new mine
    """
    with (tmp_path / "piece.npy").open("rb") as piece:
        words = [line.split() for line in commands.strip().splitlines()]
        assert "%WER 0.00 [ 0 / 2" in run_without(["torch"], words, cwd=tmp_path, stdin=piece)


def test_output_is_utf8_in_any_locale():
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "plm", "text", "-", "--lang", "mdw"]
    result = subprocess.run(command, input="Sωndώ\n".encode(), capture_output=True, env=environment)
    assert result.stdout.decode() == "sωndώ\n"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems name files in Unicode in any locale")
def test_a_name_that_the_locale_cannot_write_gets_one_line(tmp_path):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (tmp_path / "ŋ.txt").write_text("ŋa\n", encoding="utf-8")

    def run(*command, **more):
        command = [sys.executable, *command]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, env=environment | more)

    assert run("-m", "plm", "text", "ŋ.txt", "--lang", "mdw").stdout.decode() == "ŋa\n"
    arguments = ["text", "ŋ.txt", "--lang", "mdw"]  # as a name does that was read from a UTF-8 file
    code = f"from plm.cli.main import main; raise SystemExit(main({arguments!a}))"
    [line] = run("-c", code).stderr.decode().splitlines()
    assert line.endswith("set PYTHONUTF8=1")
    assert run("-c", code, PYTHONUTF8="1").returncode == 0
