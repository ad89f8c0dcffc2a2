import io
import sys

import numpy as np
import pytest

from plm.errors import InputError
from plm.graph import process
from plm.graph.worker import receive, send


def test_messages_arrive_whole_or_not_at_all():
    sent = {"name": "é\n", "table": np.arange(6, dtype=np.float32).reshape(2, 3).T, "none": np.zeros((0, 4))}
    stream = io.BytesIO()
    send(stream, sent)
    np.testing.assert_equal(receive(io.BytesIO(stream.getvalue())), sent)
    with pytest.raises(EOFError):
        receive(io.BytesIO(stream.getvalue()[:-1]))


def test_a_missing_interpreter_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("K2_PYTHON", str(tmp_path / "python"))
    with pytest.raises(InputError, match="K2_PYTHON names no program"):
        process.find_k2_python()


def test_an_interpreter_whose_k2_does_not_import_says_why(monkeypatch, tmp_path):
    (tmp_path / "k2.py").write_text("raise ImportError('built for another torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("K2_PYTHON", sys.executable)
    with (
        process.K2Process() as k2,
        pytest.raises(InputError, match=r"cannot run k2.*another torch.*K2_PYTHON"),
    ):
        k2.call("load", doing="loading", advice="")
