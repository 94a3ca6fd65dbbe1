"""Claude Code."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trunkline.harness.base import Event, Harness, Moment, folder_in
from trunkline.harness.switches import HOOKS, SERVER, Switch, equals, lists
from trunkline.terminal import output

if TYPE_CHECKING:
    from trunkline.setup.layout import Layout


class Claude(Harness):
    name, title, programs = "claude", "Claude Code", ("claude",)
    shell_mark, id_variables = "CLAUDECODE", ("CLAUDE_CODE_SESSION_ID",)
    project_variable = "CLAUDE_PROJECT_DIR"
    can_be_woken = True

    def moment_of(self, event: Event) -> Moment | None:
        return None if "cursor_version" in event else super().moment_of(event)  # Cursor runs these hooks too

    def is_headless(self, command_line: list[str]) -> bool:
        is_printing = not {"-p", "--print"}.isdisjoint(command_line[1:])
        return is_printing or os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")

    def begin_waiting(self) -> None:
        output.say_json({"async": True})  # `claude -p` ignores `asyncRewake`, and would wait for this process

    def home(self) -> Path:
        return folder_in("CLAUDE_CONFIG_DIR", Path.home() / ".claude")

    def _state_file(self) -> Path:
        return folder_in("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"

    def lay_out(self, layout: Layout) -> None:
        entry = {"type": "stdio", "alwaysLoad": True}  # or the agent spends a turn on looking the tools up
        layout.add_server(layout.file(".mcp.json", self._state_file()), "mcpServers", entry)
        layout.locks[str(self._state_file())] = Path(f"{self._state_file()}.lock")
        settings = layout.file(".claude/settings.local.json", "settings.json")
        layout.add_hooks(settings, layout.handlers_with_waiter("asyncRewake", Moment.START))
        if not layout.for_user:
            layout.add_listed(settings, "approval of the entry", "trunkline", "enabledMcpjsonServers")
        layout.add_listed(settings, "leave to use its tools", "mcp__trunkline", "allow", "permissions")
        layout.add_guide(layout.file(".claude/rules/trunkline.md", "rules/trunkline.md"))

    def switches(self, layout: Layout, project: Path) -> Iterator[Switch]:
        files = [project / ".claude" / name for name in ("settings.local.json", "settings.json")]
        files.append(self.home() / "settings.json")
        yield Switch(files, ["disableAllHooks"], equals(True), HOOKS)
        if not layout.for_user:
            yield Switch(files, ["disabledMcpjsonServers"], lists("trunkline"), SERVER, adds_up=True)
        yield Switch(files, ["deniedMcpServers"], lists({"serverName": "trunkline"}), SERVER, adds_up=True)
        every_tool = lists("mcp__trunkline", "mcp__trunkline__*", "mcp__*")
        yield Switch(files, ["permissions", "deny"], every_tool, SERVER, adds_up=True)
        in_its_menu = ["projects", project.as_posix(), "disabledMcpServers"]
        yield Switch([self._state_file()], in_its_menu, lists("trunkline"), SERVER)


HARNESS = Claude()
