"""The guarantee, as plainly as it can be said. It shares no code with the server and knows no database."""

from dataclasses import dataclass, field
from types import SimpleNamespace

OPERATOR = SimpleNamespace(name="operator")


@dataclass(eq=False)
class Call:
    id: int
    members: list
    active_at: int
    ended: bool = False


@dataclass(eq=False)
class Letter:
    id: int
    call: Call
    sender: object
    body: str
    kind: str
    files: list
    # Both by reader. A state is "queued", "shown" or "acked".
    crossed: dict
    state: dict
    # Of a question: who still owes an answer, which of them must name it, and the letters that ended it for the others.
    is_question: bool = False
    owing: set = field(default_factory=set)
    by_reply_only: set = field(default_factory=set)
    endings: list = field(default_factory=list)

    def as_seen_by(self, agent):
        own = self.sender is agent
        reader = next(member for member in self.call.members if member is not agent) if own else agent
        return {
            "id": self.id,
            "threadId": self.call.id,
            "sender": self.sender.name,
            "recipient": reader.name,
            "body": self.body,
            "kind": self.kind,
            "question": self.is_question,
            "crossed": self.crossed.get(reader),
            "receipts": {to.name: state for to, state in self.state.items()} if own else None,
            "attachments": [upload for upload, _ in self.files],
        }


@dataclass
class Tenure:
    holder: object
    claim: str | None
    ends_at: int
    fence: int


@dataclass
class Model:
    living: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    letters: list = field(default_factory=list)
    tenures: dict = field(default_factory=dict)

    def calls_of(self, agent):
        return [call for call in self.calls if agent in call.members]

    def readable(self, agent, call=None):
        return [letter for letter in self.letters if agent in letter.call.members and call in (None, letter.call)]

    def mail(self, agent, *states, call=None):
        return [letter for letter in self.readable(agent, call) if letter.state.get(agent) in states]

    def unacked(self, agent, call=None):
        return self.mail(agent, "queued", "shown", call=call)

    def cursor(self, agent):
        return max((letter.id for letter in self.mail(agent, "acked")), default=0)

    def readers(self, call, sender):
        return [member for member in call.members if member is not sender and member in self.living]

    def calls_by_name(self, agent, peer):
        """Those that a name could mean: the open ones, else the latest ended one."""
        pairs = [call for call in self.calls if set(call.members) == {agent, peer}]
        latest = sorted(pairs, key=lambda call: (call.active_at, call.id))[-1:]
        return [call for call in pairs if not call.ended] or latest

    def show(self, agent, letters):
        for letter in letters:
            if letter.state.get(agent) == "queued":
                letter.state[agent] = "shown"

    def ack(self, agent, letters):
        """Only what was shown. Gives the number passed over."""
        for letter in letters:
            if letter.state[agent] == "shown":
                letter.state[agent] = "acked"
        return sum(letter.state[agent] == "queued" for letter in letters)

    def store(self, message_id, call, sender, body, now, kind="message", files=(), reply_to=None, asks=False):
        readers = self.readers(call, sender)
        behind = self.unacked(sender, call)
        crossed = {reader: next((old.id for old in behind if old.sender is reader), None) for reader in readers}
        letter = Letter(message_id, call, sender, body, kind, [*files], crossed, dict.fromkeys(readers, "queued"), asks)
        if kind == "message":
            self.settle(letter, next((it for it in self.letters if it.id == reply_to and it.is_question), None))
        letter.owing = set(readers if asks else ())
        self.letters.append(letter)
        call.ended, call.active_at = False, now
        return letter

    def owed(self, agent, call=None):
        return [letter for letter in self.readable(agent, call) if agent in letter.owing]

    def settle(self, letter, replied_question):
        writer, owed = letter.sender, self.owed(letter.sender, letter.call)
        plain = (it for it in owed if it.state[writer] == "acked" and writer not in it.by_reply_only)
        if (question := replied_question or next(plain, None)) in owed:
            question.owing.remove(writer)
            question.endings.append(letter)
            for earlier in owed[: owed.index(question)]:
                earlier.by_reply_only.add(writer)

    def notify(self, message_id, call, agent, body):
        self.letters.append(Letter(message_id, call, OPERATOR, body, "system", [], {}, {agent: "queued"}))
        return self.letters[-1]

    def answer(self, question):
        return next((letter for letter in question.endings if letter.kind == "message"), None)

    def interruptions(self, question, known):
        """`known` is what the asker had been shown when it asked. Answers are left to whoever waits for them."""
        asker = question.sender
        answers = {end for it in self.letters if it.sender is asker for end in it.endings if end.kind == "message"}
        return [
            letter
            for letter in self.unacked(asker)
            if letter is not self.answer(question)
            if letter in question.endings
            or (
                letter not in known
                and (letter not in answers or letter.is_question)
                and (letter.sender in question.call.members or letter.call is question.call)
            )
        ]

    def tenure(self, name, now):
        held = self.tenures.get(name)
        return held if held and held.ends_at > now and held.holder in self.living else None
