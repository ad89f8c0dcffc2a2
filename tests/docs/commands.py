"""Write docs/commands.md from the commands' own parsers: python -m tests.docs.commands"""

import argparse
import importlib
import keyword
from collections.abc import Iterator
from types import ModuleType

from plm.cli.main import COMMANDS
from tests.docs.pages import ROOT

PAGE = ROOT / "docs/commands.md"
TOPICS = {
    "convert": "transcribing",
    "words": "transcribing",
    "mark": "speech",
    "train": "new-language",
    "text": "texts",
    "lexicon": "lexicons",
    "import": "speech",
    "lm": "language-models",
    "ngram": "ngram",
    "transcribe": "transcribing",
    "next": "correcting",
    "doubts": "correcting",
    "share": "transcribing",
    "align": "aligning",
    "posteriors": "other-models",
    "tune": "decoding",
    "decode": "decoding",
    "stream": "decoding",
    "lattice": "lattice-formats",
    "rescore": "rescoring",
    "sweep": "rescoring",
    "score": "scoring",
    "intent": "intents",
    "stage": "recipes",
}
OPENING = """# Commands

<!-- Written from the parsers by `python -m tests.docs.commands`. -->

Every command has `--help`, with an example. Progress goes to standard error, with the time left if that can
be known, and an output file named `-` to standard output. Bad input gets one line on standard error,
with the file, the cause and the way out, and exit status 1; a wrong option gets status 2. `./run.sh` and the
scripts in `steps/` have [options of their own](recipes.md#options). No command
[replaces a file](formats.md#what-a-command-replaces) that it reads or did not write.

| Command | Does | Explained in |
| --- | --- | --- |
"""


def command_module(name: str) -> ModuleType:
    return importlib.import_module(f"plm.cli.{name}{'_' * keyword.iskeyword(name)}")


def command_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"plm {name}")
    command_module(name).configure(parser)
    return parser


def leaves(parser: argparse.ArgumentParser, summary: str) -> Iterator[tuple[argparse.ArgumentParser, str]]:
    """The parser or, if it has subcommands, theirs; each with its summary."""
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            summaries = {choice.dest: choice.help for choice in action._choices_actions}
            for name, child in action.choices.items():
                yield from leaves(child, summaries[name])
            return
    yield parser, summary


def _cell(text: str) -> str:
    for mark in "|<*":
        text = text.replace(mark, f"\\{mark}")
    return text


def _table(parser: argparse.ArgumentParser) -> str:
    formatter, lines = argparse.HelpFormatter(parser.prog), ["| Argument | Meaning |", "| --- | --- |"]
    for action in parser._actions:
        if action.dest == "help" or action.help == argparse.SUPPRESS:
            continue
        value = formatter._format_args(action, action.dest.upper()) if action.nargs != 0 else ""
        form = " ".join([", ".join(action.option_strings), value]).strip()
        notes = [_cell(formatter._expand_help(action))] if action.help else []
        notes += ["required"] * bool(action.required and action.option_strings)
        lines.append(f"| `{form}` | {'; '.join(notes)} |")
    return "\n".join(lines) + "\n"


def reference() -> str:
    index, sections = [], []
    for name, summary in COMMANDS.items():
        topic = f"{TOPICS.get(name, name)}.md"
        for parser, does in leaves(command_parser(name), summary):
            anchor = parser.prog.replace(" ", "-")
            index.append(f"| [`{parser.prog}`](#{anchor}) | {_cell(does)} | [{topic}]({topic}) |\n")
            sections.append(f"\n## {parser.prog}\n\n{_table(parser)}")
    return OPENING + "".join(index + sections)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
