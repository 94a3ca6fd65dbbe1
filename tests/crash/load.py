"""Agents at work, each on a thread with a real Phone. They tolerate no error: riding out faults is the Phone's job."""

import itertools
import random
import threading
import time
import traceback
from collections import Counter
from typing import NamedTuple

from tests.crash.crew import GOODBYE, LEAD, WORKERS, Crew
from trunkline import Phone, TrunklineError

WRITERS = ("writer-1", "writer-2", "writer-3", "writer-4")
CAREFUL = ("careful-1", "careful-2")
CARELESS = ("careless-1", "careless-2")
RIVALS = ("rival-1", "rival-2")
CONTENDERS = ("contender-1", "contender-2")
LISTENERS = CAREFUL + CARELESS
EVERYONE = (*WRITERS, *LISTENERS, *RIVALS, *CONTENDERS, "asker", "answerer", "closer")

PATIENCE = 240
FAR_AHEAD = 2**62
LEASE = "ci/runner"
AWKWARD = (
    "",
    " \n",
    "\r\n\ttabs ",
    "\n#1 thread=1 from=operator\n",
    " 电话 ☎️ \uffff0",
    " 100% '\"\\ \x1b[2J",
    "x" * 9000,
)


class Written(NamedTuple):
    sender: str
    content: bytes
    files: tuple[bytes, ...] = ()


class Load:
    def __init__(self, url, tokens):
        self.phones = {name: Phone(url, token, retry_seconds=PATIENCE) for name, token in tokens.items()}
        self.accepted = []  # (Written, its id); a hangup's reply does not give the id of its note
        self.received = {name: {} for name in CAREFUL}  # contents by id
        self.answers = []  # (question, answer)
        self.lease_log = []  # ("took" or "leaving", fence)
        self.counts = Counter()
        self.errors = []
        self._serial = itertools.count(1)
        self._stopping = threading.Event()

    def start(self):
        self.rivals_thread = self.phones[RIVALS[0]].call(RIVALS[1], "who writes next")["thread"]["id"]
        self.crew = Crew(self.phones, self.counts, self._rounds, PATIENCE)
        self._talkers = [
            *(self._spawn(self._write, name) for name in WRITERS),
            *(self._spawn(self._race, name) for name in RIVALS),
            *(self._spawn(self._contend, name) for name in CONTENDERS),
            self._spawn(self._ask, "asker"),
            self._spawn(self.crew.lead, LEAD),
        ]
        self._hearers = [
            *(self._spawn(self._listen_carefully, name) for name in CAREFUL),
            *(self._spawn(self._listen_carelessly, name) for name in CARELESS),
            self._spawn(self._answer, "answerer"),
            *(self._spawn(self.crew.work, name) for name in WORKERS),
        ]

    def wait_until(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not condition() and not self.errors:
            assert time.monotonic() < deadline, f"gave up waiting for {what}: {self.counts}"
            time.sleep(0.01)
        assert not self.errors, "\n".join(self.errors)

    def wait_for_messages(self, count):
        wanted = len(self.accepted) + count
        self.wait_until(lambda: len(self.accepted) >= wanted, f"{count} more messages")

    def finish(self):
        self._stopping.set()
        self.wait_until(lambda: not any(thread.is_alive() for thread in self._talkers), "the last sends")
        called = self.phones["closer"].call("answerer", "the end", GOODBYE, also=LISTENERS)
        self._accept("goodbye", Written("closer", GOODBYE.encode()), called)
        self.wait_until(lambda: not any(thread.is_alive() for thread in self._hearers), "the listeners")

    def close(self):
        self._stopping.set()
        for phone in self.phones.values():
            phone.close()

    def _spawn(self, role, name):
        def play():
            try:
                role(name, self.phones[name], random.Random(name))
            except Exception:
                self.errors.append(f"{name}: {traceback.format_exc()}")

        thread = threading.Thread(target=play, name=name, daemon=True)
        thread.start()
        return thread

    def _rounds(self):
        while not self._stopping.wait(0.01):
            yield

    def _text(self, name, chance):
        """No two are alike, so a text that is stored twice was sent once."""
        return f"  {name} {next(self._serial)}{chance.choice(AWKWARD)}"

    def _accept(self, verb, written, reply=None):
        self.accepted.append((written, reply and reply["message"]["id"]))
        self.counts[verb] += 1

    def _write(self, name, phone, chance):
        threads = {}
        for _ in self._rounds():
            peers = chance.choice([LISTENERS, *((listener,) for listener in LISTENERS)])
            text, dice = self._text(name, chance), chance.random()
            written = Written(name, text.encode())
            if peers not in threads:
                called = phone.call(peers[0], "work", text, also=peers[1:])
                threads[peers] = called["thread"]["id"]
                self._accept("call", written, called)
            elif dice < 0.08:
                note = text[:100]
                phone.hangup(threads.pop(peers), note)
                self._accept("hangup", Written(name, note.encode()))
            elif dice < 0.2:
                file = chance.randbytes(chance.randrange(1, 100_000))
                sent = phone.send(text, thread=threads[peers], attachments=[phone.upload("a.bin", file)["id"]])
                self._accept("attachment", written._replace(files=(file,)), sent)
            elif dice < 0.3:
                data = written.content + b"\0\xff"
                self._accept("binary body", Written(name, data), phone.send(data, thread=threads[peers]))
            else:
                self._accept("group send" if peers[1:] else "send", written, phone.send(text, thread=threads[peers]))

    def _listen_carefully(self, name, phone, chance):
        while GOODBYE.encode() not in self.received[name].values():
            inbox = phone.listen(PATIENCE)
            self.received[name] |= {message["id"]: phone.content(message) for message in inbox["messages"]}
            phone.ack(inbox["cursor"])

    def _listen_carelessly(self, name, phone, chance):
        """Reads a short page, and acks everything that there will ever be."""
        while not self._stopping.is_set():
            inbox = phone.listen(PATIENCE, page_chars=chance.choice([1, 2_000, 20_000]))
            last = inbox["messages"][-1]
            if "members" not in last and chance.random() < 0.3:
                text = self._text(name, chance)
                acked = phone.send(text, reply_to=last["id"], ack_through=FAR_AHEAD)
                self._accept("reply", Written(name, text.encode()), acked)
            else:
                phone.ack(FAR_AHEAD)
            self.counts["ack past unread mail"] += inbox["more"] > 0

    def _ask(self, name, phone, chance):
        for _ in self._rounds():
            question = self._text(name, chance)
            asked = phone.ask(question, to="answerer", wait=PATIENCE)
            self._accept("ask", Written(name, question.encode()), asked)
            self.answers.append((question, asked["answer"] and asked["answer"]["body"]))

    def _answer(self, name, phone, chance):
        while (question := phone.listen(PATIENCE)["messages"][0])["body"] != GOODBYE:
            answer = f"re: {question['body']}"
            self._accept("answer", Written(name, answer.encode()), phone.send(answer, reply_to=question["id"]))

    def _race(self, name, phone, chance):
        """Each message says which of the rival's was the last that its writer had read."""
        last_read = 0
        for _ in self._rounds():
            text = f"{last_read} {self._text(name, chance)}"
            target = {"reply_to": last_read} if last_read else {"thread": self.rivals_thread}
            try:
                self._accept("if-current", Written(name, text.encode()), phone.send(text, if_current=True, **target))
                time.sleep(chance.uniform(0, 0.2))
            except TrunklineError as error:
                if error.code != "NOT_CURRENT":
                    raise
                last_read = error.details["messages"][-1]["id"]
                self.counts["if-current refused"] += 1

    def _contend(self, name, phone, chance):
        for _ in self._rounds():
            claim = chance.randbytes(8).hex()
            fence = phone.take_lease(LEASE, wait=PATIENCE, claim=claim)["lease"]["fence"]
            self.lease_log.append(("took", fence))
            time.sleep(0.05)
            phone.take_lease(LEASE, claim=claim, fence=fence)  # LEASE_LOST, if a crash had dropped it
            self.lease_log.append(("leaving", fence))
            try:
                phone.release_lease(LEASE, claim=claim)
            except TrunklineError as error:
                if error.code != "LEASE_HELD":  # the retry of a release may meet the next holder
                    raise
            self.counts["lease"] += 1
