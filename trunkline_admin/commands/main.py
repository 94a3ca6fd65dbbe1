"""Runs one admin verb, and turns whatever goes wrong into one line and exit code 1."""

import logging
import re
import sqlite3

from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import Error
from django.utils.module_loading import import_string

from trunkline.common import CANCELLED, TrunklineError, output
from trunkline_admin.commands import printing
from trunkline_admin.commands.verbs import build_parser
from trunkline_admin.storage.opening import database_exists, database_file, explain, open_database
from trunkline_core import errors
from trunkline_core.errors import Refusal

# Any other verb would hide that TRUNKLINE_DB is wrong, and leave an empty database that `backup` then copies.
MAY_CREATE = ("invite", "add", "list", "console")
# An earlier release refuses a migrated database, and these two are the way back to it.
NEVER_UPGRADE = ("backup", "check")
FLAGS = {"ttlHours": "--ttl-hours", "reason": "--reason", "threadId": "THREAD", "inviteId": "ID"}
# All but the placeholders in our own example of an address.
_CREDENTIALS = re.compile(r"(?<=://)(?!USER:PASSWORD@HOST)\S*@|(?<=password=)[^\s&]+")


def main(program: str, argv: list[str]) -> int:
    output.use_utf8()
    try:
        return _run(program, argv) or 0
    except printing.ReaderLeft:
        return 0
    except KeyboardInterrupt:
        return CANCELLED
    except (TrunklineError, CommandError, ImproperlyConfigured, Refusal, Error, sqlite3.Error) as error:
        output.warn(f"error: {_CREDENTIALS.sub('…', _reason(error))}")
        return 1


def _run(program: str, argv: list[str]) -> int | None:
    parser = build_parser(program)
    if argv[:1] == ["--json"]:  # from `trunkline --json admin …`
        argv = [*argv[1:], "--json"]
    if argv[:1] in ([], ["help"]):
        argv = [*argv[1:2], "--help"]
    args = parser.parse_args(argv)
    if args.verb is None:
        parser.error("a verb is missing")
    if args.verb != "notify-test" or database_exists():
        _open_for(args.verb)
    code: int | None = import_string(args.runs)(args)
    return code


def _open_for(verb: str) -> None:
    if verb not in MAY_CREATE and not database_exists():
        raise CommandError(f"there is no database at {database_file()}: run this in its folder, or set TRUNKLINE_DB")
    if verb != "console":
        logging.getLogger(errors.__name__).setLevel(logging.ERROR)  # our one line names an outage
    open_database(upgrade=verb not in NEVER_UPGRADE)


def _reason(error: Exception) -> str:
    if isinstance(error, Error | sqlite3.Error):
        return explain(error)
    if not isinstance(error, Refusal):
        return str(error)
    if error.code == "UNAVAILABLE" and error.__context__:
        return explain(error.__context__)
    field, colon, rule = error.message.partition(": ")
    return f"{FLAGS.get(field, field)}{colon}{rule}"
