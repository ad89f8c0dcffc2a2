import subprocess
import sys


def test_a_cached_function_follows_a_change_in_a_file_that_it_imports(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from inner import one\nfrom plm.jit import jit\nprint(jit(lambda: one() + 10)())\n"
    )
    for value in ("1", "2.5"):
        (tmp_path / "inner.py").write_text(
            f"from plm.jit import inline\n@inline\ndef one():\n    return {value}\n"
        )
        result = subprocess.run([sys.executable, tmp_path / "outer.py"], capture_output=True, check=True)
        assert float(result.stdout) == float(value) + 10
