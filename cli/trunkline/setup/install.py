"""Make the phone ring in a harness: add the MCP entry, the hooks and a short guide to this project folder.

Other settings are kept, and no token is written here. With --as NAME this harness gets an agent of its own.
"""

import argparse

from trunkline.commands import OK
from trunkline.harness.kinds import HARNESSES, harness_name
from trunkline.setup import project

EXAMPLES = """
trunkline setup claude
trunkline setup codex --as bob --dry-run
trunkline setup codex --remove
"""


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("harness", type=harness_name, choices=HARNESSES)
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and make none")
    parser.add_argument("--remove", action="store_true", help="take out what setup added")


def run(args: argparse.Namespace) -> int:
    report = project.set_up(HARNESSES[args.harness], args.as_name, remove=args.remove, dry_run=args.dry_run)
    report.show(as_json=args.json)
    return OK
