"""Each test here runs again inside namespaces of its own, which have only loopback and end with the test.

It gets the program that its `harness` parameter names, and those in its `harness` mark.
"""

import os
import shutil
import subprocess
import sys

import pytest
from platformdirs import user_cache_path

from tests.harnesses.stage import SharedServer, Stage

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
    "opencode": "opencode-ai@1.19.5",
    "conformance": "@modelcontextprotocol/conformance@0.1.16",
}
INSIDE = "ISOLATED_HARNESS_BIN"  # set only in the namespace, to the folders of the installed programs
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def install(program):
    package = PACKAGES[program]
    folder = user_cache_path("trunkline-tests") / package.rpartition("/")[2]
    if not (folder / "installed").exists():
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, package], check=True)
        (folder / "installed").touch()
    return folder / "node_modules" / ".bin"


def pytest_pyfunc_call(pyfuncitem):
    if INSIDE in os.environ:
        return None
    if missing := [program for program in ("unshare", "ip", "tmux", "git", "npm") if not shutil.which(program)]:
        pytest.fail(f"untried: these tests need Linux with {', '.join(missing)}", pytrace=False)
    scratch = pyfuncitem.funcargs["tmp_path"]
    programs = [program for mark in pyfuncitem.iter_markers("harness") for program in mark.args]
    programs += filter(None, [pyfuncitem.funcargs.get("harness")])
    environment = {"PATH": os.environ["PATH"], INSIDE: os.pathsep.join(str(install(each)) for each in programs)}
    again = [
        sys.executable,
        "-m",
        "pytest",
        "-qrP",
        "--tb=short",
        "-m",
        "harness",
        "-p",
        "no:cacheprovider",
        pyfuncitem.nodeid,
    ]
    done = subprocess.run(
        [*UNSHARE, "sh", "-c", 'ip link set lo up && "$@"', "sh", *again, f"--basetemp={scratch / 'in'}"],
        env=environment,
        cwd=pyfuncitem.config.rootpath,
        capture_output=True,
        text=True,
        timeout=900,
    )
    if done.returncode:
        pytest.fail(done.stdout + done.stderr, pytrace=False)
    print(done.stdout)
    return True


@pytest.fixture
def programs():
    return os.environ.get(INSIDE)


@pytest.fixture
def stage(tmp_path, programs):
    if programs is None:
        yield None
        return
    stage = Stage(tmp_path, programs)
    yield stage
    print(
        *(each.screen().strip() for each in stage.terminals),
        *(news[-700:] for news in stage.model.heard),
        sep="\n---\n",
    )


@pytest.fixture
def shared(stage, harness):
    return stage and SharedServer(stage, harness)
