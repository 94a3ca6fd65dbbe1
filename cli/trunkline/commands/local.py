"""Look at the local server, or stop it. After `trunkline setup`, whatever needs it starts it."""

from argparse import Namespace

from trunkline import local
from trunkline.commands import OK
from trunkline.terminal import output, plain
from trunkline.terminal.arguments import Parser

SUMMARY = "the server that `setup` runs on this machine: status, stop"
EXAMPLES = """
trunkline local status
trunkline local stop
"""


def define(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("status", "stop"), default="status", help="(default status)")


def run(args: Namespace) -> int:
    if args.action == "stop":
        local.stop()
    if args.json:
        running = local.running()
        server = {"url": running.url, "pid": running.pid, "version": running.version} if running else {}
        state = {"enabled": local.enabled(), "running": running is not None, "stopped": local.stopped()}
        output.say_json({**state, **server, "folder": str(local.Folder().path)})
    else:
        output.say(plain.escape(local.describe()))
    return OK
