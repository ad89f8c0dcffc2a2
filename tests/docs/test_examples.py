"""Every example in the manual runs, page by page and in order, or is listed here with the reason."""

import ast
import re
import shutil
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest

from plm.cli.main import COMMANDS
from plm.recipe.settings import read_recipe
from plm.text.orthography import make_normaliser
from tests.docs import shell, workspace
from tests.docs.commands import command_module
from tests.docs.pages import PAGES, examples, words
from tests.graph.conftest import k2_python, one_k2, running_k2  # noqa: F401  (fixtures)

# A page, or * for any, and a piece of the example. These are still parsed.
NOT_RUN = {
    ("*", "./run.sh"): "a recipe installs, downloads and trains for minutes; tests/pipeline runs small ones",
    ("*", "tests/run.sh"): "it runs this test",
    ("*", "tests/bench/run.sh"): "a benchmark takes minutes, and data that is not in the repository",
    ("*", "pip install"): "it would change the environment under test",
    ("*", "lattice.as_dict()"): "it belongs in the reader's k2 script; tests/lattice opens such files",
    ("docs/babel.md", "~/LDC"): "the packs are licensed; tests/recipe runs synthetic ones",
    ("docs/clusters.md", "export PLM_SLURM"): "it needs Slurm; tests/recipe starts one",
    ("docs/clusters.md", "torchrun --standalone"): "it starts four processes; tests/training starts two",
    ("docs/install.md", "plm-env"): "it makes a new environment, as tests/install.sh does",
    ("docs/install.md", "plm --help"): "it tries that environment",
    ("docs/multilingual.md", "exp/letters/"): "it copies what a whole recipe wrote",
}
_SAMPLES = {"text", "csv", "json"}  # blocks that show a file or a message


def _reasons(example):
    return [key for key in NOT_RUN if key[0] in ("*", example.page) and key[1] in example.text]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("files")):
        workspace.build()
    return folder


def _load_settings(text):
    """As an orthography file, or as a recipe with the two settings that every recipe needs."""
    Path("example.toml").write_text(text, encoding="utf-8")
    if "lang" in tomllib.loads(text):
        make_normaliser(orthography="example.toml")
    else:
        read_recipe(Path("example.toml").resolve(), [("language.lang", "swa"), ("corpus_dir", "recordings")])


def _imports(tree):
    return ast.Module([node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)], [])


def _try(example, names):
    if example.language == "sh":
        shell.check(example.text)
        if not _reasons(example):
            shell.run(example.text)
        if example.text.startswith("plm train --new"):
            workspace.fill_project(Path(words(example.text)[-1]))
    elif example.language == "python":
        tree = ast.parse(example.text)
        exec(compile(_imports(tree) if _reasons(example) else tree, str(example), "exec"), names)
    elif example.language == "toml":
        _load_settings(example.text)
    else:
        assert example.language in _SAMPLES, f"mark the block as sh, python, toml or one of {_SAMPLES}"


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))])
def test_examples(page, files, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    names = workspace.variables()
    if page == "docs/graphs.md":
        request.getfixturevalue("one_k2")
    for example in examples(page):
        try:
            _try(example, names)
        except BaseException as error:  # argparse exits
            error.add_note(f"in the example at {example}:\n{example.text}")
            raise


@pytest.mark.parametrize("name", COMMANDS)
def test_the_examples_in_a_commands_help_parse(name):
    shown = command_module(name).__doc__.partition("Example")[2].replace("\\\n", " ")
    found = re.findall(r"(?:^  |^: |\| )(plm .*)", shown, re.MULTILINE)
    assert found
    for line in found:
        shell.check(re.sub(r" {3,}[a-z(].*", "", line))  # a remark may follow


def test_every_excuse_is_needed():
    used = {key for page in PAGES for example in examples(page) for key in _reasons(example)}
    assert used == set(NOT_RUN)
