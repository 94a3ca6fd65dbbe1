"""The verb that replaces the server's TLS key."""

import time
from argparse import Namespace
from typing import TypedDict

from phonebook.presence import running_servers
from trunkline_admin import tls_key
from trunkline_admin.commands.printing import say, say_json
from trunkline_core.errors import Refusal
from trunkline_core.operations import Operation
from trunkline_core.runner import run_as_operator

# A running server looks for a new key once a second.
TAKE_UP_SECONDS = 1.5


class Rotated(TypedDict):
    pin: str


@Operation("rotate-tls", "Replace the server's TLS key.")
def rotate() -> Rotated:
    if (pin := tls_key.replace()) is None:
        raise Refusal("NOT_FOUND", "this database has no TLS key: `serve` makes one, with TRUNKLINE_TLS=auto")
    return {"pin": pin}


def rotate_tls(args: Namespace) -> None:
    tls_key.keep_private()
    pin = run_as_operator(rotate, {})["pin"]
    if running_servers().filter(pinned=True).exists():
        time.sleep(TAKE_UP_SECONDS)  # so that the line works as soon as it is printed
    join = f"trunkline join --as NAME --pin {pin}"
    if args.json:
        say_json({"pin": pin, "join": join})
    else:
        say(
            "the server has a new TLS key; agents refuse it until they have its pin, and keep their tokens",
            "open invites need that pin too, and so does TRUNKLINE_PIN wherever it is set",
            "run this once on each machine, with the name of one of its agents, or of the machine if it joined as one:",
            join,
        )
