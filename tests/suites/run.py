"""Runs the decoding tests of pyctcdecode, ctcdecode and CTCDecoder on plm, from checkouts in one folder.

It fails unless each assertion holds or is listed in disputed.py, whose line numbers are those of
kensho-technologies/pyctcdecode afecb67, parlance/ctcdecode c90ad94 and githubharald/CTCDecoder 4ecbe20.

Example: python -m tests.suites.run FOLDER
"""

import argparse
import os
import sys
import traceback
import unittest
from collections import Counter
from pathlib import Path
from types import ModuleType

import hypothesis
import pytest

from tests.suites.adapters import MODULES, warm_up
from tests.suites.disputed import DISPUTED

# Their other tests are of private functions, a BK-tree, and their own files and classes.
CASES = (
    "pyctcdecode/pyctcdecode/tests/test_decoder.py::TestDecoder",
    "ctcdecode/tests/test_decode.py",
    "CTCDecoder/tests/test_mini_example.py",
    "CTCDecoder/tests/test_real_example.py",
)
ASSERTIONS = ("Equal", "ListEqual", "AlmostEqual", "True", "False", "Less", "GreaterEqual")


class Checks:
    """A pytest plugin that notes each failed assertion, and lets its test go on to the next."""

    def __init__(self, folder):
        self.folder, self.tests, self.notes, self.compared = folder, {}, {}, ()
        for name in ASSERTIONS:
            self._soften(f"assert{name}")

    def _note(self, frames, error, arguments):
        frame = [x for x in frames if Path(x.filename).is_relative_to(self.folder)][-1]
        dispute = DISPUTED.get((Path(frame.filename).name, frame.lineno))
        if dispute and dispute.holds(error, arguments):
            self.notes[frame.lineno] = "disputed", dispute.reason
        else:
            self.notes[frame.lineno] = "FAILED", " ".join(repr(error).split())[:300]

    def _soften(self, name):
        check = getattr(unittest.TestCase, name)

        def soft(case, *arguments, **options):
            try:
                check(case, *arguments, **options)
            except AssertionError as error:
                if options:  # one assertion has called another
                    raise
                self._note(traceback.extract_stack(), error, arguments)

        setattr(unittest.TestCase, name, soft)

    def pytest_assertrepr_compare(self, left, right):
        self.compared = left, right

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield  # pytest now puts a TestCase's exception in `call`
        self.notes = self.tests.setdefault(f"{item.path.relative_to(self.folder).parts[0]} {item.name}", {})
        if call.excinfo:
            self._note(traceback.extract_tb(call.excinfo.tb), call.excinfo.value, self.compared)
        return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds pyctcdecode/, ctcdecode/ and CTCDecoder/")
    folder = parser.parse_args().folder.resolve()
    warm_up()  # some tests have a time limit
    package = {"pyctcdecode": {"__path__": [str(folder / "pyctcdecode/pyctcdecode")]}}
    for name, members in (package | MODULES).items():
        sys.modules[name] = ModuleType(name)
        vars(sys.modules[name]).update(members)
    hypothesis.settings.register_profile(
        "suites", deadline=None, derandomize=True, report_multiple_bugs=False
    )
    hypothesis.settings.load_profile("suites")
    os.chdir(folder / "CTCDecoder/tests")  # its tests name their data from there
    options = ["-c", os.devnull, "--rootdir", str(folder), "-pno:cacheprovider", "-pno:terminal"]
    checks = Checks(folder)
    status = pytest.main([*options, *(f"{folder}/{case}" for case in CASES)], [checks])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        sys.exit(f"{folder}: the three suites could not be loaded")
    verdicts = Counter()
    for name, notes in checks.tests.items():
        verdicts[min((verdict for verdict, _ in notes.values()), default="passed")] += 1
        for line, (verdict, reason) in notes.items():
            print(f"{name}, line {line}: {verdict}: {reason}")
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    sys.exit(verdicts["FAILED"] > 0)


if __name__ == "__main__":
    main()
