"""Codex. All its windows share one background process, so only a session's id tells them apart."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trunkline.errors import TrunklineError
from trunkline.harness.base import Event, Harness, folder_in
from trunkline.harness.switches import HOOKS, SERVER, Switch, equals

if TYPE_CHECKING:
    from trunkline.setup.layout import Layout


class Codex(Harness):
    name, title, programs = "codex", "Codex", ("codex",)
    shell_mark, id_variables = "CODEX_THREAD_ID", ("CODEX_SESSION_ID", "CODEX_THREAD_ID")
    own_process = False
    can_be_woken = True

    def session_id_of_call(self, meta: Event) -> str | None:
        match meta:
            case {"x-codex-turn-metadata": {"session_id": str(session_id)}} | {"threadId": str(session_id)}:
                return session_id
        return None

    def is_headless(self, command_line: list[str]) -> bool:
        return not {"exec", "e", "review"}.isdisjoint(command_line[1:])

    def wake(self, session_id: str, notice: str) -> int:
        import shutil
        import subprocess

        command = [shutil.which("codex") or "codex", "queue", "--thread", session_id, "--message", notice]
        try:
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            raise TrunklineError("`codex queue` failed, so the agent hears of its mail at its next turn") from error
        return 0

    def home(self) -> Path:
        return folder_in("CODEX_HOME", Path.home() / ".codex")

    def lay_out(self, layout: Layout) -> None:
        entry = {"env_vars": layout.variables, "default_tools_approval_mode": "approve"}
        layout.add_server(layout.file(".codex/config.toml", "config.toml"), "mcp_servers", entry, "env_vars")
        # No waiter at the start, which Codex reports only along with the first prompt.
        handlers = layout.handlers_with_waiter("async", powershell=True)
        layout.add_hooks(layout.file(".codex/hooks.json", "hooks.json"), handlers)
        layout.add_guide(layout.file("AGENTS.md", "AGENTS.md"))
        layout.steps += [
            "trust the hooks when Codex asks (or in /hooks)",
            "give Codex one prompt: it runs no hook before that, and cannot be woken",
        ]

    def switches(self, layout: Layout, project: Path) -> Iterator[Switch]:
        user = self.home() / "config.toml"
        files = [project / ".codex/config.toml", user]
        yield Switch(files, ["features", "hooks"], equals(False), HOOKS)
        yield Switch(files, ["mcp_servers", "trunkline", "enabled"], equals(False), SERVER)
        if not layout.for_user:
            trust = ["projects", str(project), "trust_level"]
            yield Switch([user], trust, equals("untrusted"), f"{HOOKS} and {SERVER}")
        for path, hook in layout.installed_hooks(project):
            event = re.sub("(?<=.)(?=[A-Z])", "_", hook.event).lower()
            key = ":".join(map(str, [path, event, *hook.place]))
            yield Switch([user], ["hooks", "state", key, "enabled"], equals(False), f"the {hook.event} hook")


HARNESS = Codex()
