"""When an agent is told of its mail, and in which words. A hook's text has authority, so no sender writes any of it."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING

from trunkline.harness.command import as_typed, shell_line

if TYPE_CHECKING:
    from trunkline.harness.hook_state import Memory, Run
    from trunkline.identity import Identity
    from trunkline.shapes import Summary

NAMED_SENDERS = 5
# Names that came from an imported database can be any text.
PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9-]{1,30}")


def notice(mail: Summary, identity: Identity) -> str:
    names = [sender["name"] for sender in mail["senders"]]
    named = [name for name in names if PLAIN_NAME.fullmatch(name)][:NAMED_SENDERS]
    senders = ", ".join(named if named == names else [*named, "others"])
    count = int(mail["unacked"])
    inbox = shell_line(["inbox", "--as", identity.profile] if identity.profile else ["inbox"])
    return (
        f"trunkline: {count} unacked message{'s' if count > 1 else ''} from {senders}. "
        f"Read with the trunkline `inbox` tool (in a shell: {as_typed()} {inbox}), then reply or ack."
    )


def worth_a_turn(mail: Summary, run: Run) -> bool:
    """Mail that was mentioned in passing and never opened still gets its one wake."""
    return bool(mail["unacked"]) and mail["newestId"] > run.rung and (mail["newestId"] > run.told or mail["unseen"] > 0)


def worth_a_mention(mail: Summary, run: Run) -> bool:
    return mail["unseen"] > 0 and mail["newestId"] > run.told


def record_wake(mail: Summary, run: Run, memory: Memory) -> None:
    run.rung, run.told = mail["newestId"], max(run.told, mail["newestId"])
    run.rung_at = run.worked_at = time.time()
    memory.wakes.append(run.rung_at)
