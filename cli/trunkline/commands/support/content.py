"""What `call`, `send` and `ask` send: a body and files, from the arguments and from stdin."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import NamedTuple

from trunkline.commands.support.context import Context
from trunkline.errors import TrunklineError
from trunkline.terminal import bodies, output, stdin
from trunkline.terminal.arguments import local_path

MAX_ATTACHMENTS = 10
STDIN_FILE_NAME = "stdin"


class Content(NamedTuple):
    body: bytes | None
    files: list[tuple[str, bytes]]
    took_stdin: bool
    gave_up_on_stdin: bool = False

    def upload(self, context: Context) -> list[int]:
        """The ids for one message's attachments."""
        return [context.phone.upload(name, data)["id"] for name, data in self.files]

    def report_unsent_input(self, context: Context, thread: int) -> None:
        """Warn of what stdin held, or might have. The message is stored by now, so the cure is another one."""
        if self.gave_up_on_stdin:
            problem = f"stdin was silent for {stdin.SILENCE_SECONDS:g} s, so the files went without a body"
            output.warn(f"warning: {problem}; -m TEXT skips this wait, and -m - waits for as long as it takes")
        elif not self.took_stdin and stdin.has_input():
            cure = context.command("send", "--thread", thread, "--attach", "-")
            output.warn(f"warning: the input on stdin was not sent; if it was meant to be, pipe it into: {cure}")


def add_options(parser: ArgumentParser) -> None:
    bodies.add_body_options(parser)
    parser.add_argument(
        "--attach",
        action="append",
        default=[],
        type=local_path,
        metavar="PATH",
        help="attach a file; - attaches stdin; repeatable",
    )
    parser.add_argument(
        "--choice", action="append", default=[], dest="choices", metavar="TEXT", help="offer this answer; up to 6"
    )


def gather(args: Namespace, *, required: bool) -> Content:
    """Read all of the content, so that nothing is uploaded if a part is missing."""
    if len(args.attach) > MAX_ATTACHMENTS:
        raise TrunklineError(f"a message takes at most {MAX_ATTACHMENTS} files; pack them into one archive")
    uses_of_stdin = (args.message == "-") + sum(path in bodies.STDIN_PATHS for path in (args.file, *args.attach))
    if uses_of_stdin > 1:
        raise TrunklineError("stdin can be read only once; give - once, and the rest as -m TEXT or a path")
    files = [_read_file(path) for path in args.attach]
    from_stdin = required and args.message is None and args.file is None and not uses_of_stdin
    gave_up = False
    if from_stdin and files:
        gave_up = stdin.is_silent()
        from_stdin = not (gave_up or sys.stdin is None or sys.stdin.isatty())
    body = bodies.read_body(args, default_to_stdin=from_stdin)
    if body == b"" and not files:
        raise TrunklineError("the body is empty; give -m TEXT or --file PATH, or pipe it in")
    return Content(body or None, files, from_stdin or uses_of_stdin > 0, gave_up)


def _read_file(path: str) -> tuple[str, bytes]:
    if path != "-":
        return Path(path).name.encode("utf-8", "replace").decode(), bodies.read_path(path)
    if not (data := bodies.read_stdin()):
        raise TrunklineError("stdin is empty, so nothing was sent; pipe something in, or leave out --attach -")
    return STDIN_FILE_NAME, data
