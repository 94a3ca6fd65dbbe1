"""How each harness names the moments of a session, and how a hook answers it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum, auto
from typing import Any, NamedTuple


class Moment(Enum):
    START = auto()
    PROMPT = auto()
    TOOL = auto()
    STOP = auto()
    END = auto()


class Dialect(NamedTuple):
    events: Mapping[Moment, str]
    project_variable: str | None = None
    refusal: str = "block"  # the `decision` that keeps a turn from ending


CLAUDE_EVENTS = {
    Moment.START: "SessionStart",
    Moment.PROMPT: "UserPromptSubmit",
    Moment.TOOL: "PostToolUse",
    Moment.STOP: "Stop",
    Moment.END: "SessionEnd",
}
GEMINI_EVENTS = {
    Moment.START: "SessionStart",
    Moment.PROMPT: "BeforeAgent",
    Moment.TOOL: "AfterTool",
    Moment.STOP: "AfterAgent",
}
DIALECTS = {
    "claude": Dialect(CLAUDE_EVENTS, "CLAUDE_PROJECT_DIR"),
    "codex": Dialect(CLAUDE_EVENTS),
    "gemini": Dialect(GEMINI_EVENTS, "GEMINI_PROJECT_DIR", refusal="deny"),
    "cursor": Dialect({Moment.TOOL: "postToolUse", Moment.STOP: "stop"}, "CURSOR_PROJECT_DIR"),
}


def harness_name(text: str) -> str:
    return text.strip().lower()


def enter_project(harness: str) -> None:
    """A hook runs wherever the agent last went with `cd`, but the identity belongs to the project."""
    variable = DIALECTS[harness].project_variable
    if variable and (folder := os.environ.get(variable)):
        with suppress(OSError):
            os.chdir(folder)


def moment_of(harness: str, event: Mapping[str, Any]) -> Moment | None:
    """None for an event that is not ours to answer."""
    if harness != "cursor" and "cursor_version" in event:  # Cursor also runs the hooks of Claude Code
        return None
    if event.get("agent_id"):  # a subagent's step; the mail is for the main agent
        return None
    if harness == "cursor" and event.get("status") in ("aborted", "error"):
        return None
    name = event.get("hook_event_name")
    return next((moment for moment, each in DIALECTS[harness].events.items() if each == name), None)


def session_id_of(event: Mapping[str, Any]) -> str:
    return str(event.get("conversation_id") or event.get("session_id"))


def to_agent(harness: str, moment: Moment, notice: str) -> dict[str, Any]:
    dialect = DIALECTS[harness]
    if harness == "cursor":
        return {"followup_message" if moment is Moment.STOP else "additional_context": notice}
    if moment is Moment.STOP:
        return {"decision": dialect.refusal, "reason": notice}
    return {"hookSpecificOutput": {"hookEventName": dialect.events[moment], "additionalContext": notice}}
