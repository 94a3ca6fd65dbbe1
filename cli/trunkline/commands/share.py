"""Open this machine's local server to other machines, over TLS only, and print the line that joins one.

It stays shared, also across restarts, until `trunkline share --stop`. Run it again for each further machine.
"""

import argparse
import json
import os
import shlex
from ipaddress import ip_address
from typing import Any

from trunkline import local
from trunkline.commands import OK
from trunkline.errors import TrunklineError
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser

SUMMARY = "open the local server to other machines, encrypted"
EXAMPLES = """
trunkline share --machine desktop
trunkline share --machine buildbox --bind 100.64.0.7 --port 8443
trunkline share --stop
"""


def define(parser: Parser) -> None:
    parser.add_argument("--machine", metavar="NAME", help="a name for the machine that will join (default: guest-…)")
    parser.add_argument("--bind", metavar="ADDRESS", help="only this address of this machine (default: all)")
    parser.add_argument("--port", type=_port, metavar="PORT", help="(default: the one of last time, at first 4749)")
    parser.add_argument("--stop", action="store_true", help="close it to other machines again")


def run(args: argparse.Namespace) -> int:
    from trunkline.identity import machine
    from trunkline.local import sharing

    if args.stop:
        if (args.machine, args.bind, args.port) != (None, None, None):
            raise TrunklineError(
                "--stop takes no other option; to remove one machine: trunkline admin revoke --machine"
            )
        _report_stop(sharing.stop(), as_json=args.json)
        return OK
    if joined := machine.in_use():
        raise TrunklineError(
            f"this machine's sessions are on {joined.url}: invite others there, with `admin invite --machine NAME`"
        )
    if not local.enabled():
        raise TrunklineError("there is no local server to share yet: run `trunkline setup` first")
    last_port = local.variables().get("TRUNKLINE_SHARE_PORT")
    with sharing.opening(args.bind, args.port) as shared:
        invite = _invite(f"guest-{os.urandom(2).hex()}" if args.machine is None else args.machine)
    url, *others = shared.urls()
    if "code" in invite:
        join = ["trunkline", "join", url, "--pin", invite["pin"], "--invite", invite["code"], "--setup"]
        invite["join"] = shlex.join(join)
        step = [f"On {invite['name']}, run this once, before {plain.iso(invite['expiresAt'])}:", invite["join"]]
    else:
        anew = f"trunkline admin revoke --machine {invite['name']}"
        step = [f"{invite['name']} has joined already, and needs no line. For a new one, first run: {anew}"]
    if args.json:
        output.say_json({**invite, "bind": shared.bind, "port": shared.port, "url": url, "urls": [url, *others]})
        return OK
    lines = [
        f"The local server is shared on {shared}, over TLS only.",
        "It stays shared across restarts, and does not exit when idle, until: trunkline share --stop",
        "A machine that joins can reach and wake every session here.",
        "",
        *step,
    ]
    if others:
        lines += ["", "If it cannot reach that address, put one of these in its place:", *others]
    if last_port not in (None, str(shared.port)):
        lines += ["", f"The port has changed, so a machine that joined before needs `trunkline join {url} --as NAME`."]
    output.say(*map(plain.escape, lines))
    if ip_address(shared.hosts()[0]).is_loopback:
        output.warn("warning: that address is loopback, which no other machine can reach")
    return OK


def _port(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 10 and 0 < int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port; give a number from 1 to 65535")
    return int(text)


def _invite(name: str) -> dict[str, Any]:
    """For a machine that has joined already, it is only that one's entry: the same command opens the port again."""
    done = local.admin("invite", f"--machine={name}", "--json")
    if done.returncode and (joined := _joined(name.strip().lower())):
        return joined
    if done.returncode:
        raise TrunklineError(done.stderr.strip().rpartition("\n")[2].removeprefix("error: "))
    invite: dict[str, Any] = json.loads(done.stdout)
    if "pin" not in invite:
        raise TrunklineError("the local server has stopped meanwhile: run this again")
    return invite


def _joined(name: str) -> dict[str, Any] | None:
    listed = local.admin("machines", "--json")
    if listed.returncode or name == local.Folder().saved().machine.lower():
        return None
    return next((each for each in json.loads(listed.stdout)["machines"] if each["name"] == name), None)


def _report_stop(was_shared: bool, *, as_json: bool) -> None:
    if as_json:
        output.say_json({"shared": False, "wasShared": was_shared})
    elif was_shared:
        output.say(
            "The local server is closed to other machines.",
            "Those that joined come back at the next `trunkline share`, unless: trunkline admin revoke --machine NAME",
        )
    else:
        output.say("The local server was not shared.")
