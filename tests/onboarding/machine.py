"""A user's machine: an empty home folder with one project in it."""

import io
import json
import os
import subprocess
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from tests.rig import COMMAND, INHERITED, INSTALLED
from trunkline.main import main


class Machine:
    def __init__(self, folder):
        self.home = folder.resolve() / "home"
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        self.env = {
            **INHERITED,
            "HOME": str(self.home),
            "USERPROFILE": str(self.home),
            "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(self.home / "AppData"),  # Windows ignores the variables above
            "LANG": "C.UTF-8",
        }
        self.started = []

    def folder(self, name):
        (self.home / name).mkdir(parents=True, exist_ok=True)
        return self.home / name

    def run(self, *args, stdin="", cwd=None, **env):
        return subprocess.run(
            [*COMMAND, *map(str, args)],
            env={**self.env, **env},
            cwd=cwd or self.project,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )

    def ok(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refused(self, *args, **options):
        done = self.run(*args, **options)
        assert done.returncode == 1, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr

    def start(self, *args, command=COMMAND, **env):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            [*command, *map(str, args)], env={**self.env, **env}, cwd=self.project, encoding="utf-8", **pipes
        )
        self.started.append(process)
        return process

    def join(self, agent, url=None, **options):
        return self.ok("join", url or agent.server.url, "--token", "-", stdin=agent.token, **options)

    def whoami(self, *args, **options):
        return json.loads(self.ok("whoami", "--json", *args, **options))["name"]

    def profiles_file(self):
        (path,) = self.home.rglob("profiles.json")
        return path

    def project_files(self):
        paths = self.project.rglob("*")
        return {path.relative_to(self.project).as_posix(): path.is_file() and path.read_bytes() for path in paths}

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def settings(self, name):
        return json.loads((self.project / name).read_bytes())

    def shut_down(self):
        for process in self.started:
            process.kill()
            process.wait()
            for pipe in (process.stdout, process.stderr):
                pipe.close()


class InProcessMachine(Machine):
    """Runs each command in this process, as if it had been started as `program`."""

    program = INSTALLED

    def run(self, *args, stdin="", cwd=None, **env):
        out, err, argv = io.StringIO(), io.StringIO(), [str(self.program), *map(str, args)]
        with tempfile.TemporaryFile("w+", encoding="utf-8") as typed:
            typed.write(stdin)
            typed.seek(0)
            with (
                patch.dict(os.environ, {**self.env, **env}, clear=True),
                patch.multiple("sys", argv=argv, stdin=typed),
                patch("trunkline.main.gc"),
                chdir(cwd or self.project),
                redirect_stdout(out),
                redirect_stderr(err),
            ):
                code = main()
        return subprocess.CompletedProcess(argv, code, out.getvalue(), err.getvalue())
