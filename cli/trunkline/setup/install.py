"""Put every session of every installed harness on the phone, each as an agent of its own.

This adds an MCP entry, hooks and a short guide to the harnesses' user settings, and starts a local server unless this
machine has joined another. With a HARNESS and no --user, it sets up the current folder instead, for an agent that has
joined; --as NAME says which. Other settings are kept, and no token is written into any of them.
"""

import argparse

from trunkline.commands import OK
from trunkline.errors import TrunklineError
from trunkline.harness.kinds import HARNESSES, harness_name
from trunkline.setup import notify, project, user

EXAMPLES = """
trunkline setup
trunkline setup --user codex --dry-run
trunkline setup --notify ntfy://my-secret-topic
trunkline setup --remove
trunkline setup claude --as bob
"""


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", nargs="?", type=harness_name, choices=HARNESSES)
    parser.add_argument("--user", action="store_true", help="this harness's user settings, and not the folder")
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument("--remove", action="store_true", help="take out what setup added; the mail is kept")
    notify.define(parser)


def run(args: argparse.Namespace) -> int:
    harness, notifications = HARNESSES.get(args.harness), notify.wanted(args)
    if harness and not args.user:
        report = project.set_up(harness, args.as_name, remove=args.remove, dry_run=args.dry_run)
    elif args.as_name is not None:
        raise TrunklineError("--as is for one folder: run `trunkline setup HARNESS --as NAME` there, or leave it out")
    else:
        report = (user.remove if args.remove else user.set_up)(harness, dry_run=args.dry_run)
    if notifications:
        report.lines.append(notify.save(notifications, dry_run=args.dry_run))
    report.show(as_json=args.json)
    return OK
