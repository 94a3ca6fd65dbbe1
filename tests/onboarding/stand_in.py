"""A stand-in for one session of a harness: a process of its own, whose children are the hooks and the shell."""

import json
import sys

from tests.rig import COMMAND

# Reads one job a line. A job in the foreground is answered with its outcome, one in the background with its pid.
SCRIPT = """
import json, subprocess, sys
background = []
for line in sys.stdin:
    command, stdin, log, options = json.loads(line)
    if log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": open(log, "w")}
        background.append(child := subprocess.Popen(command, **pipes, **options))
        child.stdin.write(stdin.encode())
        child.stdin.close()
        print(child.pid, flush=True)
    else:
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, **options)
        print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""
SHELL_VARIABLES = {
    "claude": lambda session_id: {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": session_id},
    "codex": lambda session_id: {"CODEX_THREAD_ID": session_id},
    "gemini": lambda _: {"GEMINI_CLI": "1"},
    "cursor": lambda session_id: {"CURSOR_AGENT": "1", "CURSOR_CONVERSATION_ID": session_id},
}


class StandIn:
    def __init__(self, machine, session_id="one", harness="claude", folder=None, **env):
        self.machine, self.id, self.harness, self.folder = machine, session_id, harness, folder or machine.project
        self.env = machine.env | env
        self.process = machine.start("-c", SCRIPT, command=[sys._base_executable])

    def _job(self, args, stdin="", cwd=None, log=None, **env):
        options = {"cwd": str(cwd or self.folder), "env": self.env | env}
        print(json.dumps([[*COMMAND, *args], stdin, log, options]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def _event(self, name, fields):
        return json.dumps({"hook_event_name": name, "session_id": self.id, **fields})

    def hook(self, event, cwd=None, **fields):
        """The hook's answer, or None."""
        code, out, err = self._job(["hook", self.harness], self._event(event, fields), cwd)
        assert (code, err) == (0, "")
        return json.loads(out) if out else None

    def start_waiter(self):
        """Returns a function that gives what the waiter has said to wake the agent."""
        log = self.machine.home / f"waiter-{self.id}.log"
        self._job(["hook", self.harness, "--wait"], self._event("Stop", {}), log=str(log))
        return log.read_text

    def shell(self, *args, stdin="", cwd=None, **env):
        """The exit code, stdout and stderr of a command in the agent's shell."""
        return self._job(args, stdin, cwd, **SHELL_VARIABLES[self.harness](self.id) | env)

    def whoami(self, **options):
        code, out, err = self.shell("whoami", "--json", **options)
        assert code == 0, err
        return json.loads(out)["name"]
