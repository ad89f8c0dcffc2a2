"""Commands that have actions, such as `plm lm train`."""

import argparse


class Actions:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._parsers = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def __call__(self, name: str, summary: str, example: str) -> argparse.ArgumentParser:
        """Add one. `example` holds the arguments that follow its name."""
        parser = self._parsers.add_parser(name, help=summary, description=summary)
        parser.epilog = f"Example: {parser.prog} {example}"
        return parser
