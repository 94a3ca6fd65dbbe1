"""`listen --exec`: hand each batch of mail to a command, and ack it when the command succeeds."""

import os
import subprocess
import time

from trunkline.commands import NOT_YET, OK
from trunkline.errors import TrunklineError
from trunkline.identity import resolve
from trunkline.phone import Phone
from trunkline.shapes import Inbox
from trunkline.terminal import output

PAUSES = (0.5, 1, 2, 4)  # seconds between the five tries


def run(phone: Phone, command: str, wait_seconds: float, as_name: str | None = None) -> int:
    if not command.strip():
        raise TrunklineError("the command of --exec is empty, and would ack mail that nobody read; give one")
    identity = resolve(as_name)
    environment = {**os.environ, "TRUNKLINE_URL": identity.url, "TRUNKLINE_TOKEN": identity.token}
    environment |= identity.trust.as_variables()
    deadline, handled = time.monotonic() + wait_seconds, False
    while (batch := phone.listen(max(0, deadline - time.monotonic())))["messages"]:
        _handle(phone, batch, command, environment)
        handled = True
        if time.monotonic() >= deadline and not batch["more"]:
            break
    if not handled:
        output.warn("no messages (listen timed out)")
    return OK if handled else NOT_YET


def _handle(phone: Phone, batch: Inbox, command: str, environment: dict[str, str]) -> None:
    for pause in (*PAUSES, None):
        stdin = f"{output.as_json(batch)}\n".encode()
        status = subprocess.run(command, shell=True, input=stdin, env=environment).returncode
        if status == 0:
            phone.ack_messages([message["id"] for message in batch["messages"]])
            return
        if pause is None:
            raise TrunklineError(
                f"the command failed {len(PAUSES) + 1} times, last with exit code {status}; "
                "the mail is still unacked: fix the command and listen again"
            )
        output.warn(f"the command exited with {status}; trying again in {pause} s")
        time.sleep(pause)
        batch = phone.inbox()  # without what the command answered, and so acked, before it failed
        if not batch["messages"]:
            return
