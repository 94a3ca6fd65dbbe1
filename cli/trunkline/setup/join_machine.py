"""`join` with a machine's invite: it saves the key with which this machine's sessions take seats on that server."""

import argparse

from trunkline.commands import OK, parser_for
from trunkline.errors import TrunklineError
from trunkline.identity import machine, seating
from trunkline.identity.profiles import canonical_url
from trunkline.local import sharing
from trunkline.local.transport import is_local
from trunkline.terminal import output, plain
from trunkline.transport.connection import Connection
from trunkline.transport.trust import Trust


def is_for_a_machine(invite: str | None) -> bool:
    return (invite or "").strip().startswith(seating.MACHINE_INVITE_PREFIX)


def join_machine(args: argparse.Namespace, trust: Trust) -> int:
    if args.name:
        raise TrunklineError("a machine's invite has its name, and its sessions name themselves: leave out --name")
    url, before = canonical_url(args.url), machine.joined()
    shared = sharing.current()
    if is_local(url) or (shared and url in shared.urls()):  # `setup` would stop the server that it has joined
        raise TrunklineError("that is this machine's own server: run the line on the other machine")
    machine.prove_writable()  # the key is given only once
    line = Connection(url, None, 0, trust)
    with line.http:
        joined = seating.join_machine(line, args.invite)
    machine.save(machine.Machine(joined["name"], url, joined["key"], trust))
    if not args.json:
        lines = [f"joined {url} as the machine {joined['name']} (key in {machine.machine_path()})"]
        if before:
            lines.append(f"that replaces {before.name} at {before.url}, where the mail of its seats stays")
        if not args.setup:
            lines.append("next, to put every session of this machine on that server: trunkline setup")
        output.say(*map(plain.escape, lines))
    else:
        output.say_json({"machine": joined["name"], "url": url})
    if not args.setup:
        return OK
    setup = parser_for("setup").parse_args([], argparse.Namespace(as_name=None, json=args.json))
    return int(setup.run(setup))
