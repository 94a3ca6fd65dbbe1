"""Fails a whole `pytest --fast` run that leaves a service or a verb untried, so that the quick loop stays complete."""

from functools import wraps
from importlib import import_module

import pytest

# Each of these starts a process, needs PostgreSQL, or ends only with Ctrl-C.
BEYOND_REACH = {"admin console", "admin copy-to", "admin tail"}
_reached = set()


def note_command(args):
    words = [word for word in args if not word.startswith("-")]
    _reached.add(" ".join(words[:2] if words[:1] == ["admin"] else words[:1]))


def _noting(function, name):
    @wraps(function)
    def noted(*args, **keywords):
        result = function(*args, **keywords)
        _reached.add(f"the service {name}")
        return result

    return noted


def _operations():
    from trunkline_core.operations import OPERATIONS
    from trunkline_core.routes import api_routes

    list(api_routes())
    for module in ("calls.operator_mail", "trunkline_admin.storage.pruning"):  # their services have no route
        import_module(module)
    return OPERATIONS.values()


def _everything():
    from trunkline.commands import VERBS
    from trunkline_admin.commands.verbs import build_parser

    (admin_verbs,) = build_parser("admin")._subparsers._group_actions
    services = [f"the service {operation.name}" for operation in _operations()]
    return {*services, *VERBS, *(f"admin {verb}" for verb in admin_verbs.choices)}


class Reach:
    untried = ()

    def pytest_collection_finish(self):
        for operation in _operations():
            operation.service = _noting(operation.service, operation.name)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        _reached.update(getattr(node, "workeroutput", {}).get("reached", ()))

    def pytest_sessionfinish(self, session, exitstatus):
        config = session.config
        if hasattr(config, "workeroutput"):
            config.workeroutput["reached"] = sorted(_reached)
        elif config.args_source != config.ArgsSource.ARGS and not config.option.keyword and exitstatus <= 1:
            self.untried = sorted(_everything() - _reached - BEYOND_REACH)
            session.exitstatus = exitstatus or int(bool(self.untried))

    def pytest_terminal_summary(self, terminalreporter):
        if self.untried:
            terminalreporter.line(f"FAILED: no in-process test runs {', '.join(self.untried)}", red=True)
