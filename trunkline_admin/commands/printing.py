"""The admin verbs' stdout. Others' text must have been through `plain.escape`."""

from django.core.management import CommandError

from trunkline.common import TrunklineError, output


class ReaderLeft(Exception):
    """The pipe was closed, as `head` does. For a listing that is no failure."""


def say(*lines: str) -> None:
    try:
        output.say(*lines)
    except TrunklineError as error:
        if isinstance(error.__cause__, BrokenPipeError):
            raise ReaderLeft from None
        raise CommandError(f"cannot print ({_cause(error)}): send the output somewhere else") from None


def say_json(reply: object) -> None:
    say(output.as_json(reply))


def say_secret(*lines: str, if_lost: str) -> None:
    """The secret is stored only as a hash, so a failure to print it must say how to get another."""
    try:
        output.say(*lines)
    except TrunklineError as error:
        raise CommandError(f"cannot print ({_cause(error)}), so {if_lost}") from None


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _cause(error: TrunklineError) -> str:
    return str(getattr(error.__cause__, "strerror", "stdout is closed"))
