"""What Trunkline has to know of a harness. The defaults are Claude Code's hook protocol, which others have copied."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trunkline.terminal import output

if TYPE_CHECKING:
    from trunkline.harness.switches import Switch
    from trunkline.setup.layout import Layout

Event = Mapping[str, Any]
REWAKE = 2  # the exit code by which a background hook wakes its agent


class Moment(Enum):
    START = auto()
    PROMPT = auto()
    TOOL = auto()
    STOP = auto()
    COMPACT = auto()  # where compaction is not followed by a START
    END = auto()


class Harness:
    name: str
    title: str
    programs: tuple[str, ...]  # any of them on the PATH means that it is installed

    shell_mark: str  # a variable that is always set in its agent's shell
    id_variables: tuple[str, ...] = ()  # those that may hold the session's id there, the best first
    own_process = True  # whether one of its processes runs one session at a time
    shares_seat = False  # its MCP calls cannot be told apart, so the sessions of one folder are one agent
    project_variable: str | None = None  # tells a hook where the session began

    events: Mapping[Moment, str] = {
        Moment.START: "SessionStart",
        Moment.PROMPT: "UserPromptSubmit",
        Moment.TOOL: "PostToolUse",
        Moment.STOP: "Stop",
        Moment.END: "SessionEnd",
    }
    refusal = "block"  # the `decision` that keeps a turn from ending
    can_be_woken = False

    def enter_project(self) -> None:
        """A hook runs wherever the agent last went with `cd`, but the identity belongs to the project."""
        if self.project_variable and (folder := os.environ.get(self.project_variable)):
            with suppress(OSError):
                os.chdir(folder)

    def moment_of(self, event: Event) -> Moment | None:
        """None for an event that is not ours to answer."""
        if event.get("agent_id"):  # a subagent's step; the mail is for the main agent
            return None
        return next((moment for moment, name in self.events.items() if name == event.get("hook_event_name")), None)

    def session_id_of(self, event: Event) -> str:
        return str(event.get("session_id"))

    def session_id_of_call(self, meta: Event) -> str | None:
        """The session that makes an MCP call, if the call's `_meta` names it."""
        return None

    def is_headless(self, command_line: list[str]) -> bool:
        """Whether the harness's process, which has this command line, shows that no person is at it."""
        return False

    def keeps_context_of(self, start: str) -> bool:
        """Whether the agent gets a hook's text at a start of this kind. If not, it is briefed at the next event."""
        return True

    def to_agent(self, moment: Moment, notice: str) -> dict[str, Any]:
        """The answer of a hook that gives the agent this notice."""
        if moment is Moment.STOP:
            return {"decision": self.refusal, "reason": notice}
        return {"hookSpecificOutput": {"hookEventName": self.events[moment], "additionalContext": notice}}

    def tell_person(self, text: str) -> None:
        output.say_json({"systemMessage": text})

    def begin_waiting(self) -> None:
        """The first thing that a waiter does."""

    def wake(self, session_id: str, notice: str) -> int:
        """Start a turn of an idle session, and give the waiter's exit code. Raises TrunklineError if that fails."""
        output.warn(notice)
        return REWAKE

    def home(self) -> Path:
        """The folder of the user's own settings."""
        raise NotImplementedError

    def lay_out(self, layout: Layout) -> None:
        """Say what `setup` puts where, and what it leaves to the person."""
        raise NotImplementedError

    def switches(self, layout: Layout, project: Path) -> Iterable[Switch]:
        """The settings by which our hooks or our MCP server may be switched off, for `doctor`."""
        return ()


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
