"""Say which agent commands act as here, on which server, and what chose it."""

import argparse
import os

from trunkline.commands import OK
from trunkline.identity import resolve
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
    if args.json:
        output.say_json({"name": name, "url": identity.url, "source": identity.source})
    else:
        output.say(plain.escape(f"{name} at {identity.url} (chosen by {identity.source})"))
    return OK


def overriding_variables() -> str | None:
    if os.environ.get("TRUNKLINE_TOKEN", "").strip():
        return "TRUNKLINE_TOKEN is set, and outranks a folder's profile wherever it is; unset it to use the profile"
    return None
