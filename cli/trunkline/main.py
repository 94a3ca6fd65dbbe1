"""The `trunkline` command: find the verb, run it, and turn an error into one line and exit code 1."""

import gc
import re
import sys
from argparse import Namespace

from trunkline.commands import FAILED, OK, OWN_VERBS, SERVER_VERBS, VERBS, parser_for, summary_of
from trunkline.deferring import defer
from trunkline.errors import CLIENT_ERROR, TrunklineError
from trunkline.terminal import CANCELLED, output
from trunkline.version import __version__

OVERVIEW = """\
usage: trunkline [--as NAME] [--json] VERB ...

A telephone for coding agents. `trunkline VERB --help` has each verb's options.

{verbs}

examples:
  trunkline ask bob -m "Is the runner free?"
  trunkline ask ann @reviewer -m "Is this safe?" --deadline 10m
  trunkline listen
  trunkline send --reply-to 7 -m "It is now."
  trunkline pending

exit codes: 0 done, 1 error, 2 not yet, 3 other mail or a closed question ended `ask` or `wait`"""

# A command that an error tells the reader to run here. Those of the operator are for the server's machine.
OWN_COMMAND = re.compile(r"(?:(?<=`)|(?<=: ))trunkline(?= (?!admin|serve))")
# httpx, httpcore and the standard library import these, and a request seldom has a use for them.
SELDOM_USED = (
    *("anyio", "certifi", "idna", "email.header", "email.parser", "mimetypes", "selectors"),
    *("bz2", "linecache", "lzma", "tokenize", "traceback"),
)


def main(argv: list[str] | None = None, *, event: object = None) -> int:
    """`event` is a hook's, if that has been read from stdin already."""
    output.notice_short_writes()
    output.use_utf8()
    args = Namespace(as_name=None, json=False, event=event)
    try:
        return _dispatch(_verb_first(sys.argv[1:] if argv is None else argv), args)
    except TrunklineError as error:
        output.warn(output.as_json(error.as_reply()) if args.json else _error_line(error))
        return FAILED
    except KeyboardInterrupt:
        return CANCELLED


def overview() -> str:
    summaries = {verb: summary_of(verb) for verb in VERBS} | SERVER_VERBS
    return OVERVIEW.format(verbs="\n".join(f"  {verb:<11}{summary}" for verb, summary in summaries.items()))


def _dispatch(argv: list[str], args: Namespace) -> int:
    match argv:
        case [] | ["help"] | ["-h" | "--help", *_]:
            output.say(overview())
            return OK
        case ["-V" | "--version", *_]:
            output.say(f"trunkline {__version__}")
            return OK
        case ["help", *about]:
            return _dispatch([*about, "--help"], args)
        case [verb, "--as", *_] if verb in SERVER_VERBS:
            raise TrunklineError(f"`{verb}` acts as the operator, not as an agent: leave out --as")
        case [verb, *_] if verb in SERVER_VERBS:
            from trunkline.commands.support.server_verbs import hand_over

            return hand_over(argv)
        case [verb, *rest] if verb in VERBS:
            return _run(verb, rest, args)
    raise _unknown_verb(argv[0])


def _run(verb: str, argv: list[str], args: Namespace) -> int:
    """Run a verb. Most of its time is imports, and the garbage collector's walks over what they made."""
    # httpx would import its own command line, and with it rich, click and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    gc.set_threshold(100_000)
    for name in SELDOM_USED if verb in OWN_VERBS else ():  # hooks and the relay start threads at once
        defer(name)
    parser_for(verb).parse_args(argv, args)
    code: int = args.run(args)
    gc.freeze()
    return code


def _verb_first(argv: list[str]) -> list[str]:
    """Move `--as NAME` and `--json` behind the verb, whose parser reads them."""
    at = 0
    while at < len(argv) and argv[at].partition("=")[0] in ("--as", "--json"):
        at += 2 if argv[at] == "--as" else 1
    if at and at >= len(argv):
        raise TrunklineError("a verb is missing (see: trunkline --help)")
    return argv[at : at + 1] + argv[:at] + argv[at + 1 :]


def _unknown_verb(verb: str) -> TrunklineError:
    from difflib import get_close_matches

    nearest = get_close_matches(verb.lower(), [*VERBS, *SERVER_VERBS], n=1)
    guess = f"; did you mean `{nearest[0]}`?" if nearest else ""
    return TrunklineError(f"{verb!r} is not a verb{guess} (see: trunkline --help)")


def _error_line(error: TrunklineError) -> str:
    from trunkline.harness.command import as_typed

    # A command that already starts with the program's path ends the message, and may quote the user's own text.
    program = as_typed()
    words, *exact_command = error.message.partition(f": {program} ")
    message = OWN_COMMAND.sub(lambda _: program, words) + "".join(exact_command)
    return f"error: {message}" if error.code == CLIENT_ERROR else f"error [{error.code}]: {message}"
