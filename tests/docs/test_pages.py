"""The manual's links, names, references and headline figures agree with the code and with each other."""

import importlib
import pkgutil
import re
import tomllib
from urllib.parse import unquote, urlsplit

import pytest

import plm
from plm.cli.main import COMMANDS
from plm.files.formats import Format
from tests.docs import commands
from tests.docs.pages import PAGES, ROOT, anchors, links, rows, spans

_MANUAL = [page for page in PAGES if page != "CHANGELOG.md"]  # which also speaks of what is gone
# Of sbatch, espeak-ng and icefall.
_OTHER_PROGRAMS = {"--nodes", "--cpus-per-task", "--job-name", "--clusters", "--voices", "--hlg-scale"}
_SCRIPTS = ("steps/*.sh", "local/*.sh", "tests/*.sh", "tests/bench/**/*.py")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)*")


def _read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def _code(page):
    return [span.content for span in spans(page) if span.type == "code_inline"]


def _resolves(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = ((ROOT / page).parent / unquote(parts.path)).resolve() if parts.path else ROOT / page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target.relative_to(ROOT)))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if not _resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    linked = {urlsplit(link).path for link in links("README.md")}
    assert {page for page in PAGES if page.startswith("docs/")} - linked == set()


def test_each_headline_figure_is_on_the_page_that_its_row_links_to():
    table = _read("README.md").partition("| Measured")[2].partition("\n\n")[0].splitlines()[2:]
    assert table
    for row in table:
        home = _read(re.search(r"\]\(([^)#]+)", row)[1])
        quoted = _NUMBER.findall(re.sub(r"\]\([^)]*\)", "", row))
        assert set(quoted) - set(_NUMBER.findall(home)) == set(), row


def test_the_reference_of_commands_is_that_of_the_parsers():
    assert _read("docs/commands.md") == commands.reference(), "run: python -m tests.docs.commands"


def test_every_argument_is_explained():
    assert [row[0] for row in rows("docs/commands.md") if row[1] in ("", "required")] == []


def test_the_options_that_the_text_names_exist():
    scripts = " ".join(_read(path) for pattern in _SCRIPTS for path in ROOT.glob(pattern))
    known = {*_OTHER_PROGRAMS, *re.findall(r"--[a-z-]+", scripts)}
    for name in COMMANDS:
        for parser, _ in commands.leaves(commands.command_parser(name), ""):
            known |= set(parser._option_string_actions)
    unknown = [
        (page, option)
        for page in _MANUAL
        for code in _code(page)
        if code.startswith(("--", "plm ", "./run.sh"))
        for option in re.findall(r"--[a-z][a-z0-9-]*", code)
        if option not in known
    ]
    assert unknown == []


def test_the_python_names_and_source_files_that_the_text_names_exist():
    for page in _MANUAL:
        for code in _code(page):
            if name := re.match(r"plm(\.(?!json\b)\w+)+", code):
                pkgutil.resolve_name(name[0])
            elif path := re.fullmatch(r"((plm|tests|local|egs|\.ci)/[\w./-]+)( .*)?", code):
                assert (ROOT / path[1]).exists() or code.startswith("local/score.sh"), (page, code)


def test_the_reference_of_formats_has_each_stored_format_and_its_version():
    stored = set()
    for module in pkgutil.walk_packages(plm.__path__, "plm."):
        source = ROOT.joinpath(*module.name.split(".")).with_suffix(".py")
        if not module.ispkg and re.search(r"\bFormat\(", source.read_text(encoding="utf-8")):
            values = vars(importlib.import_module(module.name)).values()
            stored |= {(value.name, str(value.version)) for value in values if isinstance(value, Format)}
    assert {(row[0], row[1]) for row in rows("docs/formats.md") if row[1].isdigit()} == stored


def test_the_architecture_has_the_layers_that_are_enforced():
    contracts = tomllib.loads(_read("pyproject.toml"))["tool"]["importlinter"]["contracts"]
    layers = next(contract["layers"] for contract in contracts if contract["type"] == "layers")
    listed = [row[0] for row in rows("docs/architecture.md") if re.fullmatch(r"(`\w+`(, )?)+", row[0])]
    assert [re.findall(r"\w+", row) for row in listed] == [re.findall(r"\w+", layer) for layer in layers]


def test_the_changelog_opens_with_this_version():
    assert re.search(r"^## (.*)", _read("CHANGELOG.md"), re.MULTILINE)[1] == plm.__version__


def test_the_readme_shows_the_demos_own_results():
    header, *results = rows("egs/demo_spanish/RESULTS.md")
    rates = {(row[0], row[1]): row[header.index("Test WER")] for row in results if len(row) == len(header)}
    shown = {row[0].strip("`"): row[2:] for row in rows("README.md") if len(row) == 4 and "`" in row[0]}
    assert shown
    assert shown == {method: [rates["transcripts", method], rates["bible", method]] for method in shown}
