"""Gemini CLI. Its shell and its MCP servers get no session id, so a session is known by its process."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trunkline.harness.base import Harness, Moment, folder_in
from trunkline.harness.switches import HOOKS, SERVER, Switch, equals, leaves_out, lists

if TYPE_CHECKING:
    from trunkline.setup.layout import Layout

EVENTS = {
    Moment.START: "SessionStart",
    Moment.PROMPT: "BeforeAgent",
    Moment.TOOL: "AfterTool",
    Moment.STOP: "AfterAgent",
    Moment.END: "SessionEnd",
}


class Gemini(Harness):
    name, title, programs = "gemini", "Gemini CLI", ("gemini",)
    shell_mark = "GEMINI_CLI"
    project_variable = "GEMINI_PROJECT_DIR"
    events, refusal = EVENTS, "deny"

    def is_headless(self, command_line: list[str]) -> bool:
        return any(word.partition("=")[0] in ("-p", "--prompt") for word in command_line)

    def keeps_context_of(self, start: str) -> bool:
        return start != "clear"

    def home(self) -> Path:
        return folder_in("GEMINI_CLI_HOME", Path.home()) / ".gemini"

    def lay_out(self, layout: Layout) -> None:
        settings = layout.file(".gemini/settings.json", "settings.json")
        # Not the token: `gemini mcp add` saves this file with the values filled in.
        passed = {name: f"${name}" for name in layout.variables if name != "TRUNKLINE_TOKEN"}
        layout.add_server(settings, "mcpServers", {"trust": True, "env": passed}, "env")
        milliseconds = layout.HOOK_SECONDS * 1000
        layout.add_hooks(settings, layout.handlers(powershell=True, name="trunkline", timeout=milliseconds))
        layout.add_guide(layout.file("GEMINI.md", "GEMINI.md"))
        layout.reads_comments = True
        layout.steps.append("trust each folder when Gemini CLI asks: it starts no MCP server in any other")
        if os.environ.get("TRUNKLINE_TOKEN", "").strip():
            layout.steps.append("Gemini CLI keeps TRUNKLINE_TOKEN from its MCP servers: unset it, and use a profile")

    def switches(self, layout: Layout, project: Path) -> Iterator[Switch]:
        files = [project / ".gemini/settings.json", self.home() / "settings.json"]
        yield Switch(files, ["hooksConfig", "enabled"], equals(False), HOOKS)
        yield Switch(files, ["hooksConfig", "disabled"], lists("trunkline"), HOOKS, adds_up=True)
        yield Switch(files, ["mcp", "excluded"], lists("trunkline"), SERVER, adds_up=True)
        yield Switch(files, ["mcp", "allowed"], leaves_out("trunkline"), SERVER, adds_up=True)
        yield Switch([self.home() / "mcp-server-enablement.json"], ["trunkline", "enabled"], equals(False), SERVER)


HARNESS = Gemini()
