"""Trade an invite for a token, and print the token once. `join` does the same and saves it for you."""

import os
from argparse import Namespace

import trunkline
from trunkline.commands import OK
from trunkline.errors import TrunklineError
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser
from trunkline.transport.trust import Trust

SUMMARY = "trade an invite for a token, and print it"
EXAMPLES = """
trunkline register --name alice --invite tl-invite-... --url http://127.0.0.1:4747
"""


def define(parser: Parser) -> None:
    parser.add_argument("--name", required=True, metavar="NAME", help="2 to 31 of a-z, 0-9 and -")
    parser.add_argument("--invite", required=True, metavar="CODE", help="from `trunkline admin invite`")
    parser.add_argument("--url", metavar="URL", help="the server (default: TRUNKLINE_URL)")


def run(args: Namespace) -> int:
    url = args.url or os.environ.get("TRUNKLINE_URL")
    if not url:
        raise TrunklineError("no server is named; give --url URL or set TRUNKLINE_URL")
    registered = trunkline.Phone.register(url, args.name, args.invite, **Trust.of_variables().stored())
    if args.json:
        output.say_json(registered)
    else:
        output.say(
            f"registered {plain.quoted(registered['name'])}",
            f"its token, for TRUNKLINE_TOKEN, is shown only now: {plain.escape(registered['token'])}",
        )
    return OK
