"""The argument parser of every verb, and the types of its values."""

import argparse
import os
import re
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple, NoReturn

from trunkline.errors import TrunklineError

MAX_ID = 2**63 - 1
MAX_SECONDS = 365 * 24 * 3600
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 24 * 3600}
_DASHES = "\0"  # stands for the value of `--message=--`, which Python 3.11 drops; no real argument holds NUL


class _StoreOnce(argparse.Action):
    """Refuses `--to a --to b`, where argparse would silently keep the last."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, flag: str | None = None
    ) -> None:
        given = vars(namespace).setdefault("_given", set())
        if self.dest in given:
            parser.error(f"{flag} was given twice; give it once")
        given.add(self.dest)
        setattr(namespace, self.dest, values)


class OneOf(NamedTuple):
    """A group of arguments that exclude each other."""

    add_argument: Callable[..., argparse.Action]


class Parser(argparse.ArgumentParser):
    """Raises TrunklineError on a mistake: argparse's own exit code 2 would read as "not yet"."""

    def __init__(self, *args: Any, examples: str = "", **options: Any) -> None:
        if examples:
            options["epilog"] = "examples:\n" + "\n".join(f"  {line}" for line in examples.strip().splitlines())
        options.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        options.setdefault("allow_abbrev", False)
        self.options: dict[str, argparse.Action] = {}  # by flag; argparse keeps its own table private
        super().__init__(*args, **options)
        self.register("action", None, _StoreOnce)
        self._takes_command = False

    def add_argument(self, *flags: Any, **options: Any) -> argparse.Action:
        return self._noted(super().add_argument(*flags, **options))

    def add_mutually_exclusive_group(self, **options: Any) -> Any:
        group = super().add_mutually_exclusive_group(**options)
        return OneOf(lambda *flags, **options: self._noted(group.add_argument(*flags, **options)))

    def add_command(self) -> None:
        """Take all that follows `--`, untouched, as `command`."""
        self._takes_command = True

    def error(self, message: str) -> NoReturn:
        if re.match(r"unrecognized arguments: [^-]", message) and "-m" in self.options:
            message += '; give the text as -m "TEXT"'
        elif message.endswith("expected one argument"):
            message += "; quote a value that starts with #, and write one that looks like an option as OPTION=VALUE"
        raise TrunklineError(f"{message} (see: {self.prog} --help)")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if args is None:
            return super().parse_known_args(args, namespace)
        split = args.index("--") if "--" in args else len(args)
        own, rest = self._bind_dashed_values(args[:split]), list(args[split:])
        if not self._takes_command:
            return super().parse_known_args(own + rest, namespace)
        parsed, unknown = super().parse_known_args(own, namespace)
        if not rest[1:]:
            self.error("put the command after --")
        parsed.command = rest[1:]
        return parsed, unknown

    def _noted(self, action: argparse.Action) -> argparse.Action:
        self.options |= dict.fromkeys(action.option_strings, action)
        if action.option_strings and action.nargs is None and callable(convert := action.type or str):
            action.type = wraps(convert, updated=())(lambda text: convert(text.replace(_DASHES, "--")))
        return action

    def _bind_dashed_values(self, args: Sequence[str]) -> list[str]:
        """Let a value start with a dash, as in `-m "--force is wrong"`, unless it is one of our own options."""
        options, bound = self.options, [""]
        for arg in args:
            before = options.get(bound[-1])
            if before and before.nargs is None and arg.startswith("-") and arg.partition("=")[0] not in options:
                bound[-1] = f"{before.option_strings[-1]}={arg}"
            elif arg.endswith("--") and (option := options.get(arg[:-2].removesuffix("="))):
                bound.append(f"{option.option_strings[-1]}={_DASHES}")
            else:
                bound.append(arg)
        return bound[1:]


def add_common_options(parser: argparse.ArgumentParser) -> None:
    """`--as` and `--json`. They have no default, so that a sub-verb keeps what was given before it."""
    unset = argparse.SUPPRESS
    parser.add_argument("--as", dest="as_name", metavar="NAME", default=unset, help="act as this saved agent")
    parser.add_argument("--json", action="store_true", default=unset, help="print the API's reply as JSON")


def local_path(text: str) -> str:
    """No shell expands the ~ of `--dir=~/in`, and `save` would make a folder of that name."""
    return os.path.expanduser(text)  # noqa: PTH111 (Path's raises on a name such as ~$notes.docx)


def identifier(text: str) -> int:
    """A message or thread id, as `7` or as it is printed, `#7`."""
    match = re.fullmatch(r"#?([0-9]{1,19})", text.strip())
    if not match or int(match[1]) > MAX_ID:
        raise argparse.ArgumentTypeError(f"{text!r} is not an id; give a number such as 7")
    return int(match[1])


def count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999999")
    return int(text)


def count_or_zero(text: str) -> int:
    return 0 if text.strip() == "0" else count(text)


def seconds(text: str) -> float:
    """A length of time: `90`, `90s`, `10m`, `2h` or `1d`."""
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) ?([smhd]?)", text.strip().lower())
    if not match or (length := float(match[1]) * UNITS[match[2] or "s"]) > MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"{text!r} is not seconds, or a time such as 10m or 2h, of at most 365d")
    return length


def period(text: str) -> float:
    if not (length := seconds(text)):
        raise argparse.ArgumentTypeError("give at least 1 second, or leave the option out")
    return length


def exit_code(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,3}", text.strip()) or int(text) > 255:
        raise argparse.ArgumentTypeError(f"{text!r} is not an exit code from 0 to 255")
    return int(text)


def names(words: Sequence[str]) -> list[str]:
    """Names as `ann ben`, `ann,ben` or `ann, ben`."""
    return [name for word in words for name in word.strip(",").split(",")]
