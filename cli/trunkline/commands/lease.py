"""Take turns at a shared thing. A lease is advisory: it stops only those who ask for it."""

import os
from argparse import Namespace
from functools import partial

from trunkline.commands import NOT_YET, OK
from trunkline.commands.support import listing
from trunkline.commands.support.context import Context
from trunkline.errors import TrunklineError
from trunkline.shapes import Lease
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser, add_common_options, count, exit_code, seconds

SUMMARY = "take turns at a shared thing: take, release, list, run"
EXAMPLES = """
trunkline lease run ci/runner --wait 600 -- make deploy
trunkline lease take ci/runner --note "upgrading openssl"
trunkline lease release ci/runner
trunkline lease list
"""

# As long as a seat is held unrenewed, so that a run which dies with its session frees its lease with the seat.
SESSION_TTL = 45

RUN_HELP = """Hold and renew a lease while a command runs, and pass on its exit code.
Exit 2, or --conflict-exit-code, if the lease was not to be had. If it is lost, stop the command and exit 1."""


def define(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION", prog=parser.prog)

    def action(name: str, summary: str, description: str) -> Parser:
        examples = "\n".join(line for line in EXAMPLES.splitlines() if f" lease {name}" in line)
        return actions.add_parser(name, help=summary, description=description, examples=examples)

    take = action("take", "take or renew a lease", "Take a lease, or renew your own. Exit 2 if it is another's.")
    release = action("release", "give up your lease", "Give up your lease, and wake those who wait for it.")
    held = action(
        "list", "list the leases that are held", "List the leases that are held now, and who waits for each, in order."
    )
    running = action("run", "hold a lease while a command runs", RUN_HELP)
    for named in (take, release, running):
        named.add_argument("name", metavar="NAME", help="the shared thing, such as ci/runner")
    for taking, ttl in ((take, 900), (running, 60)):
        taking.add_argument(
            "--ttl", type=count, default=ttl, metavar="SECONDS", help=f"how long it lasts unrenewed (default {ttl})"
        )
        taking.add_argument("--wait", type=seconds, default=0, metavar="SECONDS", help="how long to wait for it")
        taking.add_argument("--note", metavar="TEXT", help="what you are doing, for those who find it taken")
    listing.add_skip_option(held)
    running.add_argument(
        "--conflict-exit-code",
        type=exit_code,
        default=NOT_YET,
        metavar="N",
        help="exit with N if it never got the lease",
    )
    running.add_command()
    running.usage = (
        "%(prog)s NAME [--ttl SECONDS] [--wait SECONDS] [--note TEXT] [--conflict-exit-code N] -- COMMAND..."
    )
    for each in (take, release, held, running):
        add_common_options(each)


def run(args: Namespace) -> int:
    return {"take": _take, "release": _release, "list": _list, "run": _run}[args.action](Context(args), args)


def _take(context: Context, args: Namespace) -> int:
    try:
        taken = context.phone.take_lease(args.name, ttl=args.ttl, wait=args.wait, note=args.note)
    except TrunklineError as error:
        if error.code != "LEASE_HELD":
            raise
        context.report(error.as_reply(), _held_line(context, error.details["lease"]))
        return NOT_YET
    lease = taken["lease"]
    left = plain.duration(lease["expiresAt"] - context.phone.now_ms())
    context.report(taken, f"lease {plain.quoted(lease['name'])} is yours for {left} (fence {lease['fence']})")
    return OK


def _release(context: Context, args: Namespace) -> int:
    released = context.phone.release_lease(args.name)
    context.report(released, f"lease {plain.quoted(args.name)} {'released' if released['released'] else 'was free'}")
    return OK


def _list(context: Context, args: Namespace) -> int:
    listed, now_ms = context.phone.leases(), context.phone.now_ms()
    del listed["leases"][: args.skip]
    if context.json or not (listed["leases"] or args.skip):
        context.report(listed, "no leases are held")
    else:
        as_line = partial(plain.lease_line, now_ms=now_ms)
        listing.show_page(context, listed["leases"], as_line, "leases", words=["lease", "list"], skip=args.skip)
    return OK


def _run(context: Context, args: Namespace) -> int:
    from trunkline.commands.support import lease_runner

    command, claim = lease_runner.located(args.command), os.urandom(16).hex()
    seat = context.identity.seat
    ttl = min(args.ttl, SESSION_TTL) if seat and seat.holder else args.ttl
    try:
        taken = context.phone.take_lease(args.name, ttl=ttl, wait=args.wait, note=args.note, claim=claim)
    except TrunklineError as error:
        if error.code != "LEASE_HELD":
            raise
        # Stdout belongs to the command.
        output.warn(output.as_json(error.as_reply()) if context.json else _held_line(context, error.details["lease"]))
        return int(args.conflict_exit_code)
    if context.json:
        output.warn(output.as_json(taken))
    return lease_runner.run(lease_runner.Tenure(context.phone, taken["lease"], ttl, claim), command)


def _held_line(context: Context, lease: Lease) -> str:
    left = plain.duration(lease["expiresAt"] - context.phone.now_ms())
    note = f": {plain.quoted(lease['note'])}" if lease["note"] else ""
    holder = f"{plain.escape(lease['holder'])} for up to {left} more{note}"
    if waiting := lease.get("waiting"):
        holder += f", and awaited by {plain.escape(', '.join(waiting))}"
    return f"lease {plain.quoted(lease['name'])} is held by {holder} - to wait for it, use --wait SECONDS"
