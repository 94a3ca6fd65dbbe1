"""Settings of a harness, in the project or the user's own, that switch our hooks or our MCP server off."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from trunkline.setup.documents import Document, Unusable
from trunkline.setup.hooks import Hooks
from trunkline.setup.parts import NAME

HOOKS, SERVER = "the hooks", "the MCP server"


class Switch(NamedTuple):
    files: Sequence[Path]  # the one that outranks the others comes first
    keys: Sequence[str]
    is_off: Callable[[Any], bool]
    affects: str
    adds_up: bool = False  # the harness joins the values of all files, and does not just take the first


def _is(off: object) -> Callable[[Any], bool]:
    return lambda value: bool(value == off)


def _lists(*entries: object) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and any(entry in value for entry in entries)


def _leaves_us_out(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and NAME not in value


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)


def claude(project: Path) -> Iterator[Switch]:
    user = _folder("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    files = [project / ".claude/settings.local.json", project / ".claude/settings.json", user / "settings.json"]
    yield Switch(files, ["disableAllHooks"], _is(True), HOOKS)
    yield Switch(files, ["disabledMcpjsonServers"], _lists(NAME), SERVER, adds_up=True)
    yield Switch(files, ["deniedMcpServers"], _lists({"serverName": NAME}), SERVER, adds_up=True)
    every_tool = _lists(f"mcp__{NAME}", f"mcp__{NAME}__*", "mcp__*")
    yield Switch(files, ["permissions", "deny"], every_tool, SERVER, adds_up=True)
    menu_choices = _folder("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"
    yield Switch([menu_choices], ["projects", project.as_posix(), "disabledMcpServers"], _lists(NAME), SERVER)


def codex(project: Path) -> Iterator[Switch]:
    user = _folder("CODEX_HOME", Path.home() / ".codex") / "config.toml"
    files = [project / ".codex/config.toml", user]
    yield Switch(files, ["features", "hooks"], _is(False), HOOKS)
    yield Switch(files, ["mcp_servers", NAME, "enabled"], _is(False), SERVER)
    yield Switch([user], ["projects", str(project), "trust_level"], _is("untrusted"), f"{HOOKS} and {SERVER}")
    with suppress(Unusable):  # the check of the hooks themselves reports it
        document = Document.load(project / ".codex/hooks.json")
        for hook in Hooks("codex", {}).find(document):
            event = re.sub("(?<=.)(?=[A-Z])", "_", hook.event).lower()
            key = ":".join(map(str, [document.path, event, *hook.place]))
            yield Switch([user], ["hooks", "state", key, "enabled"], _is(False), f"the {hook.event} hook")


def gemini(project: Path) -> Iterator[Switch]:
    user = _folder("GEMINI_CLI_HOME", Path.home()) / ".gemini"
    files = [project / ".gemini/settings.json", user / "settings.json"]
    yield Switch(files, ["hooksConfig", "enabled"], _is(False), HOOKS)
    yield Switch(files, ["hooksConfig", "disabled"], _lists(NAME), HOOKS, adds_up=True)
    yield Switch(files, ["mcp", "excluded"], _lists(NAME), SERVER, adds_up=True)
    yield Switch(files, ["mcp", "allowed"], _leaves_us_out, SERVER, adds_up=True)
    yield Switch([user / "mcp-server-enablement.json"], [NAME, "enabled"], _is(False), SERVER)


def examine(switches: Sequence[Switch]) -> tuple[list[str], dict[Path, str]]:
    """A sentence for each switch that is off, and the reason for each file that could not be read."""
    settings, unread = {}, {}
    for path in dict.fromkeys(path for switch in switches for path in switch.files):
        try:
            settings[path] = Document.load(path, max_mib=64).data  # Claude Code keeps its history among its settings
        except Unusable as reason:
            unread[path] = str(reason)
    faults = []
    for switch in switches:
        values = {path: _value(settings.get(path), switch.keys) for path in switch.files}
        given = [path for path, value in values.items() if value is not None]
        faults += [
            f"{'.'.join(switch.keys)} in {path} switches {switch.affects} off; change it there"
            for path in (given if switch.adds_up else given[:1])
            if switch.is_off(values[path])
        ]
    return faults, unread


def _value(settings: Any, keys: Sequence[str]) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, Mapping) else None
    return settings
