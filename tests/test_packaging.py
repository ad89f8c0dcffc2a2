"""pyproject.toml and the requirement files agree with each other, and with what plm imports."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from plm import extras
from plm.extras import left_out

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = [*PROJECT["dependencies"], *(line for name in EXTRAS.keys() - {"dev"} for line in EXTRAS[name])]
PACKAGES = {
    "iso639": "iso639-lang",
    "python_calamine": "python-calamine",
    "huggingface_hub": "huggingface-hub",
    "pympi": "pympi-ling",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def by_name(lines):
    return {each.name: each.specifier for each in map(Requirement, lines)}


def listed(name):
    return [line for line in (ROOT / name).read_text(encoding="utf-8").splitlines() if line[0] != "#"]


@pytest.fixture(scope="module")
def sources():
    return [path.read_text(encoding="utf-8") for path in (ROOT / "plm").rglob("*.py")]


def test_what_is_imported_is_what_is_declared(sources):
    modules = set()
    for node in (node for source in sources for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            modules.add(node.module.partition(".")[0])
    modules |= {name for source in sources for name in re.findall(r'distribution\("(.+?)"\)', source)}  # data
    modules -= {*sys.stdlib_module_names, "plm", "k2", "kenlm"}  # pip alone cannot install those two
    assert {PACKAGES.get(module, module) for module in modules} == by_name(FOR_USERS).keys()


def test_every_package_has_a_pin_inside_its_range():
    pins = dict(line.split("==") for line in listed("requirements.txt") + listed("requirements-dev.txt"))
    ranges = by_name([*EXTRAS["dev"], *FOR_USERS])
    assert pins.keys() == ranges.keys()
    assert [name for name, version in pins.items() if version not in ranges[name]] == []


def test_the_light_install_is_a_part_of_the_full_one():
    assert set(listed("requirements-light.txt")) < set(PROJECT["dependencies"])


def test_install_commands_name_the_folder_and_extras_that_exist(sources):
    named = {name for source in sources for name in re.findall(r'\brequire\(\s*\S+,\s*"(\w+)",', source)}
    assert named == extras.EXTRAS.keys() == EXTRAS.keys() - {"dev"} | {"kenlm"}
    pages = [path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    assert not re.findall(r"pip install ['\"]?plm(?![-\w/]).*", "\n".join(sources + pages))


def test_only_a_whole_missing_package_is_blamed_on_the_install():
    assert re.fullmatch(r"this needs torch, .* pip install \.", left_out(ModuleNotFoundError(name="torch")))
    for name in ("plm.misspelt", "_lzma", None):
        with pytest.raises(ModuleNotFoundError):
            left_out(ModuleNotFoundError(name=name))


def test_the_light_commands_load_only_the_light_packages():
    commands = ["text", "ngram", "tune", "decode", "stream", "lattice", "rescore", "sweep", "score"]
    modules = ["plm.pipeline.decoder", "plm.pipeline.tune", *(f"plm.cli.{name}" for name in commands)]
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    heavy = by_name(FOR_USERS).keys() - by_name(listed("requirements-light.txt")).keys()
    heavy -= {"pyyaml"}  # numba imports it where it is installed
    assert not heavy & {PACKAGES.get(module, module) for module in loaded}
