import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

DATA = Path(__file__).parents[1] / "acceptance" / "data"
RECORDED = json.loads((DATA / "0.2.json").read_text(encoding="utf-8"))
PATIENCE = 60
MANAGE = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, devices or signals")


def admin(server, *args, **options):
    done = server.admin(*args, **options)
    assert done.returncode == 0, done.err
    return done.out


def listing(server, *args):
    return json.loads(admin(server, *args, "--json"))


def exported(server, thread):
    return [json.loads(line) for line in admin(server, "export", thread, "--format", "jsonl").splitlines()]


def refusal(done):
    assert (done.returncode, done.out) == (1, ""), done.out + done.err
    (line,) = done.err.splitlines()
    assert line.startswith("error: ")
    return line


def launch(server, *args, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [*server.command, "admin", *map(str, args)]
    return subprocess.Popen(command, env=server.env, cwd=server.folder, encoding="utf-8", **options)


def refusal_without_room(server, *args, file_bytes):
    """No file can grow past `file_bytes`."""
    import resource

    process = launch(server, *args, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes,) * 2))
    out, err = process.communicate(timeout=PATIENCE)
    return refusal(SimpleNamespace(returncode=process.returncode, out=out, err=err))


def run_together(server, commands):
    """The stderr of each, once all have succeeded."""
    started = [launch(server, *args) for args in commands]
    errors = [process.communicate(timeout=PATIENCE)[1] for process in started]
    assert [process.returncode for process in started] == [0] * len(started), errors
    return errors


def owner_only(path):
    return os.name != "posix" or path.stat().st_mode & 0o777 == 0o600
