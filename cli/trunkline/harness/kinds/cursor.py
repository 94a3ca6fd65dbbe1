"""Cursor. One MCP server may serve all the chats of a window."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from trunkline.harness.base import Event, Harness, Moment
from trunkline.terminal import output

if TYPE_CHECKING:
    from trunkline.setup.layout import Layout

EVENTS = {
    Moment.START: "sessionStart",
    Moment.TOOL: "postToolUse",
    Moment.STOP: "stop",
    Moment.COMPACT: "preCompact",
    Moment.END: "sessionEnd",
}
RULE = "---\ndescription: Talking to other agents\nalwaysApply: true\n---\n"


class Cursor(Harness):
    name, title, programs = "cursor", "Cursor", ("cursor", "cursor-agent")
    shell_mark, id_variables = "CURSOR_AGENT", ("CURSOR_CONVERSATION_ID",)
    own_process, shares_seat = False, True
    project_variable = "CURSOR_PROJECT_DIR"
    events = EVENTS

    def moment_of(self, event: Event) -> Moment | None:
        return None if event.get("status") in ("aborted", "error") else super().moment_of(event)

    def session_id_of(self, event: Event) -> str:
        return str(event.get("conversation_id") or event.get("session_id"))

    def to_agent(self, moment: Moment, notice: str) -> dict[str, Any]:
        return {"followup_message" if moment is Moment.STOP else "additional_context": notice}

    def tell_person(self, text: str) -> None:
        output.warn(text)  # it has no field for this, and shows stderr in its Hooks panel

    def home(self) -> Path:
        return Path.home() / ".cursor"

    def lay_out(self, layout: Layout) -> None:
        entry = {"type": "stdio", "env": {"CURSOR_PROJECT_DIR": "${workspaceFolder}"}}
        layout.add_server(layout.file(".cursor/mcp.json", "mcp.json"), "mcpServers", entry)
        handlers = layout.handlers(timeout=layout.HOOK_SECONDS)
        handlers["stop"][0]["loop_limit"] = None  # its default of 5 would cut a conversation short
        layout.add_hooks(layout.file(".cursor/hooks.json", "hooks.json"), handlers, grouped=False)
        layout.add_guide(layout.file(".cursor/rules/trunkline.mdc", "rules/trunkline.mdc"), RULE)
        layout.steps.append("in Cursor's settings, switch on the trunkline MCP server and allow its tools")


HARNESS = Cursor()
