import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plm.errors import InputError
from plm.lm.folder import LmFolder, is_lm_folder
from plm.lm.score import perplexity
from plm.ngram.store import CountStore

# Written by version 1 from "ab ba" and "ab". Its LSTM is all zeros but for the output bias.
STORED = Path(__file__).parent / "lm-v1"


def test_version_1_opens(tmp_path):
    lm = LmFolder(STORED)
    assert lm.lstm().symbols == ("</s>", "|", "a", "b")
    assert np.exp(lm.lstm().output_bias) == pytest.approx([0.1, 0.2, 0.3, 0.4])
    assert {"ab", "ba"} < set(lm.word_model().words) == set(CountStore(lm.word_counts).words)
    assert CountStore(lm.phone_counts).order == 2
    (tmp_path / "text").write_text("ab")
    assert perplexity(lm, tmp_path / "text").per_phone == pytest.approx(
        (0.3 * 0.4 * 0.2 * 0.1) ** -0.25, rel=1e-5
    )


def test_opening_does_not_import_torch():
    code = (
        "import sys, plm.lm.folder as f; lm = f.LmFolder(sys.argv[1]); lm.lstm(); lm.word_model();"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, STORED], check=True)


def test_another_folder_is_refused(tmp_path):
    assert is_lm_folder(STORED) and not is_lm_folder(tmp_path)
    with pytest.raises(InputError, match="plm lm train"):
        LmFolder(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-9], "damaged"),
        (lambda data: data[:-4] + b"\xff" * 4, "finite"),
        (lambda data: data.replace(b'version\\": 1', b'version\\": 9'), "upgrade plm"),
    ],
)
def test_damaged_or_newer_weights_are_refused(tmp_path, damage, message):
    weights = shutil.copytree(STORED, tmp_path / "lm") / "lstm.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(InputError, match=message):
        LmFolder(tmp_path / "lm").lstm()
