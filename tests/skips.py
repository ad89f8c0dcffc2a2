"""With PLM_STRICT_SKIPS set, as .ci/run sets it, a test that is skipped without an excuse fails."""

import os

import pytest


class _Excused(pytest.skip.Exception):
    pass


def excuse(reason):
    """Skip for want of what no install supplies: the real data, a hub model, other hardware, or root."""
    __tracebackhide__ = True
    raise _Excused(reason)


def _forbid_skip(report):
    if report.skipped and os.environ.get("PLM_STRICT_SKIPS") and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{reason}; PLM_STRICT_SKIPS allows no such skip"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(call):
    report = yield
    return report if call.excinfo and call.excinfo.errisinstance(_Excused) else _forbid_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """A whole file may be skipped as it is imported."""
    return _forbid_skip((yield))
