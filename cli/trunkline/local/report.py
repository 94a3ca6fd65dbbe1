"""What `local status`, `doctor` and `setup` say of the local server."""

import json
from contextlib import suppress

from trunkline.local import control
from trunkline.local.files import Folder, Running, Saved


def describe() -> str:
    folder = Folder()
    saved, running = folder.saved(), folder.running()
    if running:
        state = f"is running at {running.url} (pid {running.pid}, version {running.version})"
    elif not saved.enabled:
        state = "is not set up: `trunkline setup` does that, unless this machine has joined another server"
    elif saved.stopped:
        state = "is stopped, until a session or a command needs it"
    else:
        state = "is not running, and starts when a session or a command needs it"
        with suppress(OSError):
            state = f"cannot start: {folder.failure.read_text(encoding='utf-8')}"
    if saved.enabled and saved.variables.get("TRUNKLINE_SHARE"):
        state += f"; {_sharing(saved, running)}"
    return f"the local server {state}" + (f"; its data is in {folder.path}" if folder.database.exists() else "")


def _sharing(saved: Saved, running: Running | None) -> str:
    from trunkline.local.shared_port import SharedPort

    where = SharedPort.of(saved.variables)
    if running and not running.shared:
        return f"it should be shared on {where}, but cannot listen there: run `trunkline share` to see why"
    return f"it is shared on {where}, until `trunkline share --stop`"


def left_behind() -> list[str]:
    """A line for each agent on the local server that has unacked mail or open questions."""
    folder = Folder()
    if not folder.database.exists():
        return []
    try:
        agents = json.loads(control.admin("status", "--json").stdout)["agents"]
    except (OSError, ValueError):
        return [f"{folder.database} could not be read: `trunkline admin status` says why"]
    kinds = {"unacked": "unacked", "waitingFor": "asked and not answered", "owed": "to answer"}
    return [
        f"{agent['name']}: " + ", ".join(f"{agent[kind]} {words}" for kind, words in kinds.items() if agent.get(kind))
        for agent in agents
        if any(map(agent.get, kinds))
    ]
