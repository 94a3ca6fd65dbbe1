"""Runs one admin verb, and turns whatever goes wrong into one line and exit code 1."""

import logging
import os
import re
import sqlite3

from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import Error
from django.utils.module_loading import import_string

from trunkline.terminal import CANCELLED, TrunklineError, output
from trunkline_admin.commands import printing
from trunkline_admin.commands.verbs import build_parser
from trunkline_admin.storage.opening import database_file, explain, open_database
from trunkline_core import dialect, errors
from trunkline_core.errors import Refusal

# Any other verb would hide that TRUNKLINE_DB is wrong, and leave an empty database that `backup` then copies.
MAY_CREATE = ("invite", "add", "list", "console")
FLAGS = {"ttlHours": "--ttl-hours", "reason": "--reason", "threadId": "THREAD", "inviteId": "ID"}
# All but the placeholders in our own example of an address.
_CREDENTIALS = re.compile(r"(?<=://)(?!USER:PASSWORD@HOST)\S*@|(?<=password=)[^\s&]+")


def main(program: str, argv: list[str]) -> int:
    output.use_utf8()
    try:
        _run(program, argv)
    except printing.ReaderLeft:
        return 0
    except KeyboardInterrupt:
        return CANCELLED
    except (TrunklineError, CommandError, ImproperlyConfigured, Refusal, Error, sqlite3.Error) as error:
        output.warn(f"error: {_CREDENTIALS.sub('…', _reason(error))}")
        return 1
    return 0


def _run(program: str, argv: list[str]) -> None:
    parser = build_parser(program)
    if argv[:1] == ["--json"]:  # from `trunkline --json admin …`
        argv = [*argv[1:], "--json"]
    if argv[:1] in ([], ["help"]):
        argv = [*argv[1:2], "--help"]
    args = parser.parse_args(argv)
    if args.verb is None:
        parser.error("a verb is missing")
    if args.verb not in MAY_CREATE and not dialect.POSTGRES and not os.path.lexists(database_file()):
        raise CommandError(f"there is no database at {database_file()}: run this in its folder, or set TRUNKLINE_DB")
    if args.verb != "console":
        logging.getLogger(errors.__name__).setLevel(logging.ERROR)  # our one line names an outage
    open_database()
    import_string(args.runs)(args)


def _reason(error: Exception) -> str:
    if isinstance(error, Error | sqlite3.Error):
        return explain(error)
    if not isinstance(error, Refusal):
        return str(error)
    if error.code == "UNAVAILABLE" and error.__context__:
        return explain(error.__context__)
    field, colon, rule = error.message.partition(": ")
    return f"{FLAGS.get(field, field)}{colon}{rule}"
