"""Say which agent commands act as here, on which server, and what chose it."""

import argparse
import os

from trunkline import local
from trunkline.commands import OK
from trunkline.identity import Identity, machine, resolve
from trunkline.terminal import output, plain

EXAMPLES = """
trunkline whoami
trunkline whoami --json
"""


def define(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> int:
    identity = resolve(args.as_name)
    name = identity.name
    if name is None:
        with identity.phone() as phone:
            name = phone.checkin()["name"]
    url = running.url if identity.url == local.URL and (running := local.running()) else identity.url
    if args.json:
        seat = {"seat": True, "roles": identity.seat.roles} if identity.seat else {}
        output.say_json({"name": name, "url": url, "source": identity.source, **seat})
    else:
        output.say(*map(plain.escape, [f"{name} at {url} (chosen by {identity.source})", *explain(identity)]))
    return OK


def explain(identity: Identity) -> list[str]:
    """What there is to know of a seat, or of why this is none."""
    if not (seat := identity.seat):
        return ["that comes before a seat"] if identity.profile and machine.seats_are_on() else []
    if not seat.holder:
        reach = "all plain terminals there share it; a session of a harness has its own"
    else:
        reach = f"others reach it as {' or '.join([seat.name, *(f'@{role}' for role in seat.roles)])}"
    return [reach, local.describe() if identity.url == local.URL else f"this machine is {seat.server.name} there"]


def overriding_variables() -> str | None:
    if os.environ.get("TRUNKLINE_TOKEN", "").strip():
        return "TRUNKLINE_TOKEN is set, and outranks a folder's profile wherever it is; unset it to use the profile"
    return None
