import os
import subprocess
import sys

import pytest

from plm.cli.main import COMMANDS

RUN = "import sys; from plm.cli.main import main\ntry: main()\nfinally: assert 'torch' not in sys.modules"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_needs_no_torch(command):
    result = subprocess.run([sys.executable, "-c", RUN, command, "--help"], capture_output=True, check=True)
    assert f"plm {command} ".encode() in result.stdout.partition(b"Example")[2]


def test_output_is_utf8_in_any_locale():
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "plm", "text", "-", "--lang", "mdw"]
    result = subprocess.run(command, input="Sωndώ\n".encode(), capture_output=True, env=environment)
    assert result.stdout.decode() == "sωndώ\n"
