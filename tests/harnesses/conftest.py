"""Each test here runs again inside namespaces of its own, which have only loopback and end with the test."""

import os
import shutil
import subprocess
import sys

import pytest
from platformdirs import user_cache_path

from tests.harnesses.stage import Stage

PACKAGES = {
    "claude": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.3",
    "gemini": "@google/gemini-cli@0.72.0",
}
INSIDE = "ISOLATED_HARNESS_BIN"  # set only in the namespace, to the folder of the installed harness
UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


def install(harness):
    package = PACKAGES[harness]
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
    environment = {"PATH": os.environ["PATH"], INSIDE: str(install(pyfuncitem.funcargs["harness"]))}
    again = [sys.executable, "-m", "pytest", "-q", "-m", "harness", "-p", "no:cacheprovider", pyfuncitem.nodeid]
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
    return True


@pytest.fixture
def stage(tmp_path, harness):
    if INSIDE not in os.environ:
        yield None
        return
    stage = Stage(tmp_path, harness, os.environ[INSIDE])
    yield stage
    print(stage.screen(), *(news[:500] for news in stage.model.heard), sep="\n---\n")
    stage.server.kill()
