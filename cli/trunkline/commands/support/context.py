"""What a verb works with: the agent's phone, and the printing of mail with the commands that follow from it."""

import shlex
import sys
from argparse import Namespace
from collections.abc import Sequence
from itertools import pairwise

from trunkline.harness.command import as_typed
from trunkline.shapes import Inbox, Message
from trunkline.terminal import output, plain

PAGE_CHARS = 24_000
MAX_REPLY_LINES = 5


class Context:
    def __init__(self, args: Namespace) -> None:
        from trunkline.identity import resolve

        self.identity = resolve(args.as_name)
        self.phone = self.identity.phone()
        self.json: bool = args.json
        self._as_name: str | None = args.as_name
        if sys.stderr is not None and sys.stderr.isatty():
            self.phone.on_progress = _show_progress

    def command(self, *words: object, program: str = "") -> str:
        """A command line that is ready to run, as the same agent."""
        identity = ["--as", self._as_name] if self._as_name else []
        return plain.escape(f"{program or as_typed()} {shlex.join([*map(str, words), *identity])}")

    def report(self, reply: object, *lines: str) -> None:
        """Print the API's reply with --json, and else these lines."""
        if self.json:
            output.say_json(reply)
        else:
            output.say(*lines)

    def show(self, messages: Sequence[Message], *advice: str) -> None:
        """Print messages, how to get what could not be printed of them, and then what to do next."""
        now_ms = self.phone.now_ms()
        footer = [*(line for message in messages for line in self._the_rest_of(message)), *advice]
        messages = _with_each_subject_once(messages)
        if output.is_terminal():
            from trunkline.commands.support import screen

            screen.show_messages(messages, footer, now_ms)
        else:
            output.say(*(line for message in messages for line in plain.message_lines(message, now_ms)), *footer)

    def advise(self, *lines: str) -> None:
        if lines:
            self.show([], *lines)

    def show_inbox(self, inbox: Inbox) -> None:
        self.show(
            inbox["messages"],
            *self.more(inbox["more"], "ack these, then run", "inbox"),
            self._unacked("--through", inbox["cursor"]),
            *self.reply_lines(inbox["messages"]),
        )

    def show_aside(self, messages: Sequence[Message], more: int) -> None:
        """Print mail that came with another reply. It is not the whole inbox, so its ack line names each message."""
        self.show(
            messages,
            *self.more(more, "run", "inbox"),
            self._unacked(*(message["id"] for message in messages)),
            *self.reply_lines(messages),
        )

    def more(self, count: int, how: str, *words: object) -> list[str]:
        return [f"{count} more - {how}: {self.command(*words)}"] if count else []

    def skipped(self, count: int) -> list[str]:
        left = f"{count} left unacked, as you had not been shown {'it' if count == 1 else 'them'}"
        return [f"{left} - run: {self.command('inbox')}"] if count else []

    def reply_lines(self, messages: Sequence[Message], *, acked: bool = False) -> list[str]:
        """The commands that answer the latest questions, and the last message of each thread that has none."""
        questions = [message for message in messages if message.get("question")]
        latest = {message["threadId"]: message for message in messages}
        spoken = [message for message in messages if message["kind"] == "message" and not message.get("progress")]
        writers = {message["threadId"]: message["sender"] for message in spoken}
        for question in questions:
            writers.pop(question["threadId"], None)
        withdrawn = {message.get("questionId") for message in messages if message["kind"] == "system"}
        questions = [question for question in questions if question["id"] not in withdrawn]
        others = sorted((latest[thread]["id"], writer) for thread, writer in writers.items())
        chosen = sorted([*others, *((question["id"], question["sender"]) for question in questions)][-MAX_REPLY_LINES:])
        effect = "" if acked else " and ack"
        return [
            f"to answer {plain.escape(writer)}{effect}, add -m TEXT to: {self.command('send', '--reply-to', last)}"
            for last, writer in chosen
        ]

    def _unacked(self, *words: object) -> str:
        """Programs match this line of 0.2's as it stands, so it never has the command's path."""
        return f"unacked - when processed, run: {self.command('ack', *words, program='trunkline')}"

    def _the_rest_of(self, message: Message) -> list[str]:
        if message.get("excerpt"):
            return []
        number, lines = message["id"], []
        if message.get("bodyFile"):
            lines.append(f"the body of #{number} came as a file - run: {self.command('read', number)}")
        elif sum(len(line) + 1 for line in plain.body_lines(message["body"])) > PAGE_CHARS:
            lines.append(f"long message - if #{number} was cut off, run: {self.command('read', number)}")
        if any(attachment["id"] != message.get("bodyFile") for attachment in message.get("attachments", [])):
            lines.append(f"for the files of #{number}, run: {self.command('save', number)}")
        return lines


def option(flag: str, value: str) -> list[str]:
    """The words for an option, in a form that also holds for a value that looks like another option."""
    return [f"{flag}={value}"] if value.startswith("-") and value != "-" else [flag, value]


def _with_each_subject_once(messages: Sequence[Message]) -> list[Message]:
    """A run of messages in one thread needs its subject only on the first."""
    copies = [message.copy() for message in messages]
    for before, message in pairwise(copies):
        if before["threadId"] == message["threadId"]:
            message.pop("subject", None)
    return copies


def _show_progress(name: str, done: int, total: int) -> None:
    from trunkline.commands.support import screen

    screen.show_progress(name, done, total)
