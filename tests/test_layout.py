"""The library's public names, and its shape."""

import inspect
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import plm

ROOT = Path(__file__).parents[1]


def test_the_public_names_are_listed_and_documented():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert set(dir(plm)) == {*plm.__all__, "__version__"}
    for name in plm.__all__:
        assert getattr(plm, name).__name__ == name and re.search(rf"`{name}\b", page), name
    for name, listed in re.findall(r"`([A-Za-z_]+)\(([^`]*)\)`", page):
        if name in plm.__all__:
            assert (
                set(re.findall(r"\w+", listed)) <= inspect.signature(getattr(plm, name)).parameters.keys()
            ), name


def test_mypy_knows_the_public_names(tmp_path):
    lines = [
        "import plm",
        "from plm import Decodr",
        'plm.Decoder("t", methd=3)',
        'plm.Transcriber("m")("a.wav").words[0].start',
        *(f"reveal_type(plm.{name})" for name in plm.__all__),
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    # Other packages are passed over, since reading torch's types takes a minute.
    options = ["--no-site-packages", "--follow-imports=silent", f"--cache-dir={tmp_path}"]
    command = [sys.executable, "-m", "mypy", *options, tmp_path / "user.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.findall(r"user\.py:(\d+): error", said) == ["2", "3", "4"], said
    revealed = re.findall(r'Revealed type is "(.*)"', said)
    assert len(revealed) == len(plm.__all__) and "Any" not in revealed


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("plm", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules - {"plm"}}
    assert len(list(TopologicalSorter(imports).static_order())) >= len(imports) > 300


def test_no_package_holds_over_15_percent_of_the_library():
    lines = Counter()
    for path in (ROOT / "plm").rglob("*.py"):
        lines[path.relative_to(ROOT).parts[1]] += path.read_bytes().count(b"\n")
    assert max(lines.values()) <= 0.15 * lines.total(), lines.most_common(1)
