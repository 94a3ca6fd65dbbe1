"""Where a message's body comes from: `-m TEXT`, `-m -`, `--file PATH` or stdin. It is taken byte for byte."""

import argparse
import sys
from pathlib import Path

from trunkline.errors import TrunklineError
from trunkline.terminal import output
from trunkline.terminal.arguments import local_path

STDIN_PATHS = ("-", "/dev/stdin")
MAX_BODY_CHARS = 65_536
MAX_INPUT_BYTES = 256 * 2**20  # stops an endless pipe; the server's own limit on a file is lower by default


def add_body_options(
    parser: argparse.ArgumentParser, flags: tuple[str, ...] = ("-m", "--message"), what: str = "body"
) -> None:
    """Adds `message` and `file` to the arguments, for `read_body`."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument(*flags, dest="message", metavar="TEXT", help=f"the {what}; - reads it from stdin")
    source.add_argument("--file", type=local_path, metavar="PATH", help=f"read the {what} from this file")


def read_body(args: argparse.Namespace, *, default_to_stdin: bool = False) -> bytes | None:
    """The body that the arguments name, or None if they name none."""
    if "-" in (args.message, args.file):
        return read_stdin()
    if args.file is not None:
        return read_path(args.file)
    if args.message is not None:
        return str(args.message).encode("utf-8", "surrogateescape")
    return read_stdin() if default_to_stdin else None


def read_stdin() -> bytes:
    if sys.stdin is None:
        raise TrunklineError("stdin is closed; give the text as an argument or with --file PATH")
    if sys.stdin.isatty():
        end = "Ctrl-Z and Enter" if sys.platform == "win32" else "Ctrl-D"
        output.warn(f"type the message, then {end} on a line of its own (Ctrl-C cancels)")
    return _within_limit(sys.stdin.buffer.read(MAX_INPUT_BYTES + 1), "stdin")


def read_path(path: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return _within_limit(file.read(MAX_INPUT_BYTES + 1), path)
    except OSError as error:
        raise TrunklineError(f"cannot read {path}: {error.strerror}; give the path of a readable file") from error


def _within_limit(data: bytes, source: str) -> bytes:
    if len(data) > MAX_INPUT_BYTES:
        raise TrunklineError(f"{source} holds more than {MAX_INPUT_BYTES >> 20} MiB; send a part of it, or a link")
    return data


def as_text(data: bytes, what: str = "the body") -> str:
    """One strict UTF-8 decode."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise TrunklineError(f"{what} is not UTF-8 (at byte {error.start}); convert it to UTF-8") from error


def as_inline_body(data: bytes) -> str | None:
    """The text of a body that fits in a message, or None if it has to travel as a file."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    return text if len(text) <= MAX_BODY_CHARS and "\0" not in text else None
