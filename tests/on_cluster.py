"""Runs the tests on a real PostgreSQL and Redis of their own: python -m tests.on_cluster [PYTEST ARGUMENTS]

Without a path it runs the folders and files below, and every test that is marked `cluster`.
"""

import os
import sys
from pathlib import Path

import pytest

from benchmarks.processes import StartError
from benchmarks.services import Postgres, Redis

FOLDERS = [
    Path(__file__).resolve().parent / name
    for name in (
        "acceptance",
        "calls",
        "core",
        "operator_mail/test_mailbox.py",
        "operator_mail/test_notifications.py",
        "phonebook",
        "properties",
    )
]


def belongs(test):
    return test.get_closest_marker("cluster") or any(map(test.path.resolve().is_relative_to, FOLDERS))


def pytest_collection_modifyitems(config, items):
    if config.args_source != pytest.Config.ArgsSource.ARGS:
        config.hook.pytest_deselected(items=[test for test in items if not belongs(test)])
        items[:] = filter(belongs, items)


def main(arguments):
    with Postgres() as postgres, Redis() as redis:
        os.environ.update(TRUNKLINE_TEST_POSTGRES=postgres.url, TRUNKLINE_TEST_REDIS=redis.url)
        return pytest.main(["-p", "tests.on_cluster", *arguments])  # by name, so that the workers of -n load it too


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except StartError as problem:
        sys.exit(str(problem))
