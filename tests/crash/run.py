"""One run: the load through the faulty proxy, some havoc meanwhile, and the evidence afterwards."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from tests.crash.crew import CREW, ENDINGS, HANDED_OVER
from tests.crash.load import EVERYONE, Load, Written
from tests.crash.wiretap import CUT_OFF, FAULTS, Wiretap
from tests.proxy import Proxy
from trunkline import Phone

# The load goes on until each of these has happened, however slow the machine.
VERBS = ("call", "send", "group send", "reply", "hangup", "attachment", "binary body", "ask", "answer", "lease")
QUOTA = Counter(
    dict.fromkeys([*VERBS, *FAULTS, "if-current", "if-current refused", CUT_OFF], 3)
    | {f"question {ending}": 3 for ending in (*ENDINGS, HANDED_OVER)}
    | {"stored, but the reply was lost": 15, "ack past unread mail": 15}
)
SPARE_KILLS = 10
ACKS = "SELECT a.name, d.message_id, d.acked_at FROM calls_delivery d JOIN phonebook_agent a ON a.id = d.agent_id"
QUESTIONS = "SELECT q.message_id, a.name, q.outcome FROM calls_question q JOIN phonebook_agent a ON a.id = q.asker_id"


class Stored(NamedTuple):
    written: Written
    thread: int
    readers: frozenset[str]
    created_at: int


@dataclass
class Run:
    tokens: dict[str, str]
    load: Load
    tapped: list
    counts: Counter
    stored: dict[int, Stored]
    acked_at: dict[tuple[str, int], int | None]  # by reader and message id
    leads_mail: list
    question_rows: list[tuple[int, str, str | None]]  # the question's id, its asker, and the outcome for one peer


def run_under(havoc, servers):
    """`havoc(load, wiretap)` breaks things, and leaves them mended."""
    tokens = {name: servers[0].enrol(name) for name in EVERYONE}
    # The crew's mail is judged apart: its notices go to one member, and its questions are copied and withdrawn.
    with_crew = tokens | {name: servers[0].enrol(name) for name in CREW}
    wiretap = Wiretap(with_crew)
    with Proxy(*(server.url for server in servers)) as proxy, closing(Load(proxy.url, with_crew)) as load:
        proxy.choose = wiretap.choose
        load.start()
        havoc(load, wiretap)
        for _ in range(SPARE_KILLS):
            if wiretap.counts[CUT_OFF] < QUOTA[CUT_OFF]:  # by chance, the kills met too few requests
                servers[0].kill()
                servers[0].start()
                load.wait_for_messages(20)
        load.wait_until(lambda: _counts(load, wiretap) >= QUOTA, "every verb and fault")
        load.finish()
        leads_mail = load.crew.look_back()
        for phone in load.phones.values():
            while (inbox := phone.inbox())["messages"]:
                phone.ack(inbox["cursor"])
    acked_at = {(reader, message_id): at for reader, message_id, at in servers[0].query(ACKS) if reader in tokens}
    stored, rows = read_back(servers[0].url, tokens), servers[0].query(QUESTIONS)
    return Run(tokens, load, wiretap.tapped, _counts(load, wiretap), stored, acked_at, leads_mail, rows)


def _counts(load, wiretap):
    return load.counts.copy() + wiretap.counts.copy()


def read_back(url, tokens):
    """Every message on the server, by id, as the opener of its thread reads it."""
    stored = {}
    for name, token in tokens.items():
        with Phone(url, token) as phone:
            for thread in phone.threads("all")["threads"]:
                if thread["openedBy"] == name:
                    stored |= _read_thread(phone, thread)
    return dict(sorted(stored.items()))


def _read_thread(phone, thread):
    stored = {}
    while page := phone.history(thread["id"], after=max(stored, default=0), limit=500)["messages"]:
        for message in page:
            files = [phone.download(file) for file in message["attachments"] if file["id"] != message.get("bodyFile")]
            written = Written(message["sender"], phone.content(message), tuple(files))
            readers = frozenset(thread["members"]) - {message["sender"]}
            stored[message["id"]] = Stored(written, thread["id"], readers, message["createdAt"])
    return stored
