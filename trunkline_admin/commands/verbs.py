"""The admin verbs, their arguments and their help. Each names the function that runs it, which is imported late."""

import argparse
import re
from typing import Any

from trunkline.common import Parser, add_body_options, identifier, seconds

MOST_DAYS = 100_000
MOST_LAST = 10_000


class _Verbs:
    def __init__(self, parser: Parser) -> None:
        self._program = parser.prog
        self._parsers = parser.add_subparsers(dest="verb", metavar="VERB")

    def add(self, name: str, runs: str, summary: str, *examples: str, json: bool = False) -> Parser:
        """`examples` are the arguments of each."""
        lines = "\n".join(f"{self._program} {name} {example}".rstrip() for example in examples or [""])
        parser = self._parsers.add_parser(name, help=summary, description=summary, examples=lines)
        parser.set_defaults(runs=f"{__package__}.{runs}")
        if json:
            parser.add_argument("--json", action="store_true", help="print JSON")
        return parser

    def add_for_agent(self, name: str, summary: str, *examples: str, **options: Any) -> Parser:
        parser = self.add(name, f"agents.{name}", summary, "alice", *examples, **options)
        parser.add_argument("name", metavar="NAME", help="the agent")
        return parser


def build_parser(program: str) -> Parser:
    parser = Parser(
        prog=program,
        description="Run the phone. These verbs work on the database in TRUNKLINE_DB, with the server up or down.",
        examples=f"{program} invite\n{program} status\n{program} backup --help",
    )
    verbs = _Verbs(parser)
    for add_group in (_add_agent_verbs, _add_mail_verbs, _add_thread_verbs, _add_data_verbs):
        add_group(verbs)
    return parser


def _add_agent_verbs(verbs: _Verbs) -> None:
    summary = "make a single-use invite, and the line that joins with it"
    examples = ("", "--name alice --ttl-hours 2", "--machine laptop")
    invite = verbs.add("invite", "agents.invite", summary, *examples, json=True)
    invited = invite.add_mutually_exclusive_group()
    invited.add_argument("--name", help="only this name can use it")
    invited.add_argument("--machine", metavar="NAME", help="for a whole machine: each session there gets an agent")
    invite.add_argument("--ttl-hours", type=_amount, default=24, metavar="HOURS", help="how long it lasts (default 24)")
    verbs.add("invites", "agents.invites", "list the invites that can still be used", json=True)
    cancel = verbs.add("cancel-invite", "agents.cancel_invite", "void an invite", "3")
    cancel.add_argument("id", type=identifier, metavar="ID", help="as `invites` lists it")
    verbs.add_for_agent("add", "add an agent without an invite, and print its token", json=True)
    verbs.add("list", "agents.list_agents", "list the agents", json=True)
    verbs.add_for_agent("rotate", "replace an agent's token; it keeps its mail", json=True)
    verbs.add("rotate-tls", "tls.rotate_tls", "replace the TLS key; agents then need its new pin", json=True)
    verbs.add("machines", "agents.list_machines", "list the machines whose sessions take seats", json=True)
    summary = "remove an agent or a machine for good, and free its name"
    revoked = verbs.add("revoke", "agents.revoke", summary, "alice", "--machine laptop").add_mutually_exclusive_group(
        required=True
    )
    revoked.add_argument("name", nargs="?", metavar="NAME", help="the agent")
    revoked.add_argument("--machine", metavar="NAME", help="end this machine's key, and all its seats")
    pause = verbs.add_for_agent("pause", "refuse an agent's sends; its mail keeps collecting", 'bob --reason "looping"')
    pause.add_argument("--reason", default="", metavar="TEXT", help="the agent reads this in each refusal")
    verbs.add_for_agent("resume", "let a paused agent send again")
    release = verbs.add("release", "agents.release", "free a lease, whoever holds it", "ci/runner")
    release.add_argument("lease", metavar="LEASE", help="as `status` lists it")


def _add_mail_verbs(verbs: _Verbs) -> None:
    inbox = verbs.add("inbox", "mail.inbox", "list what waits for you, the operator", "", "--wait 600", json=True)
    inbox.add_argument("--wait", type=seconds, metavar="SECONDS", help="wait for some; exit 2 if none comes")
    reply = verbs.add("reply", "mail.reply", "answer a message to the operator", '7 -m "yes"', json=True)
    reply.add_argument("id", type=identifier, metavar="ID", help="as `inbox` lists it")
    add_body_options(reply)
    ack = verbs.add("ack", "mail.ack", "clear messages to the operator that need no answer", "7 8", json=True)
    ack.add_argument("ids", type=identifier, nargs="+", metavar="ID", help="as `inbox` lists them")
    example = 'alice bob --subject "Release" -m "Where are we?"'
    call = verbs.add("call", "mail.call", "open a thread with agents, which they can answer", example, json=True)
    call.add_argument("names", nargs="+", metavar="NAME", help="several make a group")
    call.add_argument("--subject", required=True, metavar="TEXT", help="what it is about")
    add_body_options(call)
    verbs.add("notify-test", "mail.notify_test", "send a notification to each URL of TRUNKLINE_NOTIFY")


def _add_thread_verbs(verbs: _Verbs) -> None:
    verbs.add("status", "status.status", "show who is listening or stuck, open threads and leases", json=True)
    tail = verbs.add("tail", "tail.tail", "print messages as they are sent, until Ctrl-C", "", "--last 0", json=True)
    tail.add_argument("--last", type=_up_to(MOST_LAST), default=10, metavar="N", help="start N back (default 10)")
    export = verbs.add("export", "export.export", "print a whole thread", "3 > thread.md", "3 --format jsonl")
    export.add_argument("thread", type=identifier, metavar="THREAD", help="the thread's id")
    export.add_argument("--format", type=str.lower, choices=("md", "jsonl"), default="md", help="(default md)")
    examples = ('3 -m "Stop, main is frozen."', "3 --file note.md")
    say = verbs.add("say", "mail.say", "write into a thread as `operator`", *examples, json=True)
    say.add_argument("thread", type=identifier, metavar="THREAD", help="the thread's id")
    add_body_options(say)
    console = verbs.add("console", "console.console", "serve the console, and print a sign-in link", "", "--port 8080")
    console.add_argument("--port", type=_up_to(65_535), default=4748, help="(default 4748)")
    console.add_argument("--bind", default="127.0.0.1", metavar="ADDRESS", help="(default 127.0.0.1)")


def _add_data_verbs(verbs: _Verbs) -> None:
    backup = verbs.add("backup", "data.backup", "write a consistent, verified copy of the database", "monday.db")
    backup.add_argument("file", metavar="FILE", help="a new file; nothing is overwritten")
    examples = ("--older-than-days 30 --dry-run", "--older-than-days 30")
    prune = verbs.add("prune", "data.prune", "remove old acked messages and their files", *examples, json=True)
    prune.add_argument("--older-than-days", type=_days, required=True, metavar="N", help="0 means all acked mail")
    prune.add_argument("--dry-run", action="store_true", help="only count")
    verbs.add("check", "data.check", "verify the database; exit 1 if something is wrong", json=True)
    summary = "copy the SQLite database into an empty PostgreSQL one"
    copy = verbs.add("copy-to", "data.copy_to", summary, "postgres://trunkline@localhost/trunkline")
    copy.add_argument("url", metavar="URL", help="PGPASSWORD can hold its password")


def _amount(text: str) -> float:
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not usable; give a number such as 30 or 0.5")
    return float(text)


def _days(text: str) -> float:
    if (days := _amount(text)) > MOST_DAYS:
        raise argparse.ArgumentTypeError(f"the limit is {MOST_DAYS} days")
    return days


def _up_to(most: int) -> Any:
    def whole_number(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or int(text) > most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {most}")
        return int(text)

    return whole_number
