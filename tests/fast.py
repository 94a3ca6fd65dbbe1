"""`pytest --fast` runs the tests that start no process, so a new test needs no mark to be among them.

A test is left out at the moment that it, or one of its fixtures, tries to start one.
"""

import sys

import pytest

STARTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"}
LEFT_OUT = "need a process"


class NeedsProcess(pytest.skip.Exception):
    """Not an Exception, so that the code under test does not catch it."""


class Fast:
    def __init__(self):
        self.refusal, self.is_testing = None, False
        sys.addaudithook(self.refuse_processes)

    def refuse_processes(self, event, arguments):
        if event in STARTS and self.is_testing:
            self.refusal = NeedsProcess(LEFT_OUT)
            raise self.refusal

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        self.refusal, self.is_testing = None, True
        try:
            return (yield)
        finally:
            self.is_testing = False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.when != "teardown" and (self.refusal or _comes_from_refusal(call.excinfo and call.excinfo.value)):
            report.outcome, report.longrepr = "skipped", (str(item.path), 0, LEFT_OUT)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report):
        return (LEFT_OUT, "", "") if report.skipped and report.longrepr[2] == LEFT_OUT else None


def _comes_from_refusal(error):
    """A shared fixture is tried once, and its error is then raised for each test that wants it."""
    return bool(error) and (isinstance(error, NeedsProcess) or _comes_from_refusal(error.__context__))
