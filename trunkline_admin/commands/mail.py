"""The verbs with which the person is on the phone: inbox, reply, call, ack, say and notify-test."""

import time
from argparse import Namespace
from typing import Any

from django.conf import settings
from django.core.management import CommandError

from calls import operator_mail, writing
from trunkline.common import as_text, output, plain, read_body
from trunkline_admin.commands import printing
from trunkline_admin.commands.agents import name_meant
from trunkline_admin.commands.tail import LOOK_SECONDS
from trunkline_admin.notifications import note_success, sending
from trunkline_admin.storage.opening import database_exists
from trunkline_core import clock
from trunkline_core.runner import run_as_operator

NOT_YET = 2


def inbox(args: Namespace) -> int:
    if obstacle := operator_mail.obstacle():
        output.warn(f"warning: {obstacle}")
    deadline = time.monotonic() + (args.wait or 0)
    while time.monotonic() < deadline and not operator_mail.count():
        time.sleep(LOOK_SECONDS)
    waiting = run_as_operator(operator_mail.inbox, {})
    _report(args, waiting, *_inbox_lines(waiting["messages"], waiting["more"]))
    return NOT_YET if args.wait is not None and not waiting["messages"] else 0


def _inbox_lines(messages: list[Any], more: int) -> list[str]:
    now = clock.now()
    lines = [line for message in messages for line in plain.message_lines(message, now)]
    if more:
        lines.append(f"{more} more, which come once these are answered or acked")
    if questions := [message["id"] for message in messages if message["question"]]:
        lines.append(f"to answer, add -m TEXT to: trunkline admin reply {questions[0]}")
    if others := [str(message["id"]) for message in messages if not message["question"]]:
        lines.append(f"to clear what needs no answer, run: trunkline admin ack {' '.join(others)}")
    return lines or ["nothing waits for you"]


def reply(args: Namespace) -> None:
    sent = run_as_operator(operator_mail.reply, {"messageId": args.id, "body": _body(args)})
    _say_sent(args, sent)
    if not sent["message"].get("questionId") and operator_mail.was_asked(args.id):
        output.warn(f"warning: #{args.id} was answered or closed before, so this went as an ordinary message")


def call(args: Namespace) -> None:
    fields = {"to": list(map(name_meant, args.names)), "subject": args.subject, "body": _body(args)}
    _say_sent(args, run_as_operator(operator_mail.call, fields))


def say(args: Namespace) -> None:
    _say_sent(args, run_as_operator(writing.say, {"threadId": args.thread, "body": _body(args)}))


def _body(args: Namespace) -> str:
    return as_text(read_body(args, default_to_stdin=True) or b"")


def _say_sent(args: Namespace, sent: Any) -> None:
    message = sent["message"]
    answers = f", the answer to #{message['replyTo']}" if message.get("questionId") else ""
    _report(args, sent, f"sent #{message['id']} as operator (thread #{message['threadId']}){answers}")


def _report(args: Namespace, reply: object, *lines: str) -> None:
    if args.json:
        printing.say_json(reply)
    else:
        printing.say(*lines)


def ack(args: Namespace) -> None:
    cleared = run_as_operator(operator_mail.ack, {"messageIds": args.ids})
    owed = cleared["stillOwed"]
    reminders = (f"#{key} stays until you answer it: add -m TEXT to: trunkline admin reply {key}" for key in owed)
    _report(args, cleared, f"acked {' '.join(f'#{key}' for key in args.ids)}", *reminders)


def notify_test(args: Namespace) -> None:
    if not settings.NOTIFY:
        cure = "set it here and for the server, or run `trunkline setup --notify URL`"
        raise CommandError(f"TRUNKLINE_NOTIFY is not set: {cure}")
    sending.require_usable()
    failed = []
    for url in settings.NOTIFY:
        if sending.send(url, "This is a test. Mail for the operator, stuck agents and loops are announced here."):
            printing.say(f"sent to {sending.label(url)}")
            if database_exists():
                note_success(url)
        else:
            failed.append(sending.label(url))
    if failed:
        raise CommandError(f"nothing reached {' or '.join(failed)}: for the cause, run `apprise -v -b test URL`")
