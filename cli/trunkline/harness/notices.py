"""The words in which an agent is told of its mail. A hook's text has authority, so no sender writes any of it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from trunkline.harness.command import as_typed, shell_line

if TYPE_CHECKING:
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
