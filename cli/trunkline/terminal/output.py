"""Writing to stdout and stderr: always UTF-8, and flushed before the caller goes on to ack."""

import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from trunkline.errors import TrunklineError
from trunkline.terminal import plain


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def notice_short_writes() -> None:
    """Under PYTHONUNBUFFERED, stdout silently drops what a full disk or a closing pipe does not take."""
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        sys.stdout = os.fdopen(raw.fileno(), "w", buffering=1, encoding="utf-8", closefd=False)


def is_terminal() -> bool:
    return sys.stdout is not None and sys.stdout.isatty()


def say(*lines: str) -> None:
    """Print lines as they are; others' text must have been through `plain.escape`."""
    with flushed():
        sys.stdout.write("".join(f"{line}\n" for line in lines))


def say_json(reply: object) -> None:
    say(as_json(reply))


def say_bytes(data: bytes) -> None:
    with flushed():
        sys.stdout.buffer.write(data)


def warn(line: str) -> None:
    """One line on stderr, escaped."""
    try:
        if sys.stderr is not None:
            print(plain.escape(line), file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr.fileno())


def as_json(reply: object) -> str:
    """One line of JSON with the exact content, in which nothing can drive a terminal."""
    text = json.dumps(reply, ensure_ascii=False, separators=(",", ":"))
    return plain.UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


@contextmanager
def flushed() -> Iterator[None]:
    """Raises unless all that the block wrote to stdout has left this process."""
    if sys.stdout is None:
        raise TrunklineError("cannot print: stdout is closed; mail that was not printed stays unacked")
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        _abandon(sys.stdout.fileno())
        raise TrunklineError(f"cannot print: {error.strerror}; mail that was not printed stays unacked") from error


def _abandon(descriptor: int) -> None:
    """Python flushes again as it exits, and a second failure would change the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
