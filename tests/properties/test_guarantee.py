"""Runs the verbs in any order, and holds every reply against the model of the guarantee."""

import itertools
from functools import partial

from django.db import transaction
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.in_process import Member, ids, refused
from tests.properties.model import Call, Model, Tenure

SETTINGS = settings(
    max_examples=25, stateful_step_count=40, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
BEYOND = 2**62
BODIES = st.sampled_from(["yes", "No 100%", " é\r\n", "É_語"])
CHOICE = st.integers(0, 11)
# Too short for two messages, yet long enough that the server fetches two.
PAGES = st.sampled_from([{}, {"pageChars": 200}])
SENDS = st.fixed_dictionaries(
    {
        "by": st.sampled_from(["replyTo", "threadId", "to"]),
        "which": CHOICE,
        "body": BODIES,
        "ack_through": st.none() | CHOICE,
        "if_current": st.sampled_from([False, False, True]),
        "files": st.lists(st.binary(max_size=3), max_size=1),
    }
)


def pick(options, choice):
    """From the end, where the newest are."""
    return options[-1 - choice % len(options)]


def numbers(letters):
    return [letter.id for letter in letters]


def essence(message):
    fields = ("id", "threadId", "sender", "recipient", "body", "kind", "question", "crossed", "receipts")
    return {name: message.get(name) for name in fields} | {"attachments": ids(message["attachments"])}


class Phones(RuleBasedStateMachine):
    def __init__(self, office):
        super().__init__()
        self.undo = transaction.savepoint()
        self.office, self.keys = office, map(str, itertools.count())
        self.model = Model([office.hire(name) for name in ("ann", "ben", "cat")])
        self.repeats, self.questions = [], []
        self.call(who=0, others=[0], body="yes")
        self.call(who=1, others=[0, 1], body=None)

    def teardown(self):
        transaction.savepoint_rollback(self.undo)

    def agent(self, who):
        return pick(self.model.living, who)

    def peers(self, agent):
        return [other for other in self.model.living if other is not agent]

    def some_id(self, choice):
        return pick([0, BEYOND, *numbers(self.model.letters)], choice)

    def expect(self, agent, messages, letters, *, shows=True):
        """These messages are these letters, exactly as written."""
        assert [essence(message) for message in messages] == [letter.as_seen_by(agent) for letter in letters]
        if shows:
            self.model.show(agent, letters)

    def keyed(self, agent, verb, **fields):
        request = partial(getattr(agent, verb), key=next(self.keys), **fields)
        reply = request()
        if verb != "ask":
            self.repeats.append((agent, request, reply))
        return request, reply

    def store(self, message_id, call, sender, body, **rest):
        assert all(message_id > letter.id for letter in self.model.letters)
        return self.model.store(message_id, call, sender, body, self.office.now, **rest)

    def open_call(self, thread_id, members):
        assert thread_id not in [call.id for call in self.model.calls]
        self.model.calls.append(Call(thread_id, members, self.office.now))
        return self.model.calls[-1]

    @rule(who=CHOICE, others=st.lists(st.integers(0, 1), min_size=1, unique=True), body=st.none() | BODIES)
    def call(self, who, others, body):
        agent = self.agent(who)
        to, *also = [self.peers(agent)[other] for other in others]
        content = {} if body is None else {"body": body}
        _, reply = self.keyed(agent, "call", to=to.name, also=[it.name for it in also], subject="s", **content)
        call = self.open_call(reply["thread"]["id"], [agent, to, *also])
        if body is not None:
            self.store(reply["message"]["id"], call, agent, body)

    def target(self, agent, by, which):
        """The field that names a thread, and the calls that it could mean."""
        if by == "replyTo" and (letters := self.model.unacked(agent) or self.model.readable(agent)):
            return {by: pick(letters, which).id}, [pick(letters, which).call]
        if by == "threadId" and (calls := self.model.calls_of(agent)):
            return {by: pick(calls, which).id}, [pick(calls, which)]
        peer = pick(self.peers(agent), which)
        return {"to": peer.name}, self.model.calls_by_name(agent, peer)

    def write(self, verb, agent, by, which, body, ack_through, if_current, files):
        """A send or a question. Unless it is refused: the request, its reply and the letter."""
        model, (target, calls) = self.model, self.target(agent, by, which)
        through = 0 if ack_through is None else self.some_id(ack_through)
        uploads = [(agent.put_file(content), content) for content in files]
        fields = {"body": body, "ackThrough": through, "ifCurrent": if_current, "attachments": [u for u, _ in uploads]}
        attempt = partial(self.keyed, agent, verb, **target, **fields)
        if len(calls) > 1 or (not calls and verb == "send"):
            with refused("AMBIGUOUS_THREAD" if calls else "NOT_FOUND"):
                attempt()
            return None
        call = calls[0] if calls else None
        in_call = model.unacked(agent, call) if call else []
        covered = {it for it in model.unacked(agent) if it.id <= through}
        covered |= {it for it in in_call if it.id <= target.get("replyTo", 0)}
        if if_current and (left := [it for it in in_call if it not in covered or it.state[agent] == "queued"]):
            with refused("NOT_CURRENT") as refusal:
                attempt()
            return self.expect(agent, refusal.value.details["messages"], left)
        if call and not model.readers(call, agent):
            with refused("NOT_FOUND"):
                attempt()
            return None
        request, reply = attempt()
        if call is None:
            call = self.open_call(reply["message"]["threadId"], [agent, pick(self.peers(agent), which)])
        assert (reply["message"]["threadId"], reply["skipped"]) == (call.id, model.ack(agent, covered))
        links = {"reply_to": target.get("replyTo"), "asks": verb == "ask"}
        return request, reply, self.store(reply["message"]["id"], call, agent, body, files=uploads, **links)

    @rule(who=CHOICE, how=SENDS)
    def send(self, who, how):
        agent = self.agent(who)
        if written := self.write("send", agent, **how):
            _, reply, letter = written
            assert reply["unseen"] == len(self.model.mail(agent, "queued", call=letter.call))

    @rule(who=CHOICE, how=SENDS)
    def ask(self, who, how):
        agent = self.agent(who)
        known = self.model.mail(agent, "shown")
        if written := self.write("ask", agent, **how):
            request, reply, question = written
            self.questions.append((request, question, known))
            self.expect_outcome(reply, question, known)

    @precondition(lambda self: self.questions)
    @rule(which=CHOICE, answerer=st.none() | CHOICE, reads_first=st.booleans())
    def wait_on(self, which, answerer, reads_first):
        request, question, known = pick(self.questions, which)
        if answerer is not None and (readers := self.model.readers(question.call, question.sender)):
            reader = pick(readers, answerer)
            if reads_first:
                self.expect(reader, [reader.read(messageId=question.id)["message"]], [question])
            sent = reader.send(replyTo=question.id, body="yes")["message"]
            self.model.ack(reader, [it for it in self.model.unacked(reader, question.call) if it.id <= question.id])
            self.store(sent["id"], question.call, reader, "yes", reply_to=question.id)
        self.expect_outcome(request(), question, known)

    def expect_outcome(self, reply, question, known):
        asker, answers = question.sender, [*filter(None, [self.model.answer(question)])]
        assert reply["message"]["id"] == question.id
        self.expect(asker, [*filter(None, [reply["answer"]])], answers)
        self.expect(asker, reply["messages"], self.model.interruptions(question, known))
        self.model.ack(asker, answers)

    @precondition(lambda self: self.repeats)
    @rule(which=CHOICE)
    def retry(self, which):
        _, request, first_reply = pick(self.repeats, which)
        assert request() == first_reply

    @rule(who=CHOICE, which=CHOICE, note=st.sampled_from(["", "bye"]))
    def hang_up(self, who, which, note):
        agent, call = self.agent(who), pick(self.model.calls, which)
        if agent not in call.members:
            with refused("NOT_FOUND"):
                agent.hangup(threadId=call.id, note=note)
            return
        self.keyed(agent, "hangup", threadId=call.id, note=note)
        stored = agent.history(threadId=call.id, afterId=self.model.letters[-1].id, peeking=True)["messages"]
        noted = (
            note
            and self.model.readers(call, agent)
            and self.store(stored.pop()["id"], call, agent, note, kind="system")
        )
        closing = [letter for letter in self.model.readable(agent, call) if letter.owing]
        told = {}
        for notice in stored:
            asker = next(letter.sender for letter in closing if letter.id == notice["questionId"])
            told[asker] = self.model.notify(notice["id"], call, asker, notice["body"])
        others = {letter.sender for letter in closing} & set(self.model.readers(call, agent))
        assert (len(stored), set(told)) == ((0, set()) if noted else (len(others), others))
        for question in closing:
            question.owing.clear()
            question.endings += filter(None, [noted or told.get(question.sender)])
        call.ended, call.active_at = True, self.office.now

    @rule(who=CHOICE, verb=st.sampled_from(["listen", "snapshot"]), page=PAGES)
    def read_inbox(self, who, verb, page):
        agent = self.agent(who)
        reply, unacked = getattr(agent, verb)(**page), self.model.unacked(agent)
        letters = unacked[:1] if page else unacked
        self.expect(agent, reply["messages"], letters)
        assert reply["cursor"] == (letters[-1].id if letters else self.model.cursor(agent))
        assert reply["more"] == len(unacked) - len(letters)

    @rule(who=CHOICE, which=CHOICE, page=PAGES)
    def read_history(self, who, which, page):
        call = pick(self.model.calls, which)
        if (agent := pick(call.members, who)) in self.model.living:
            letters = self.model.readable(agent, call)
            reply = agent.history(threadId=call.id, newest=True, **page)
            self.expect(agent, reply["messages"], letters[-1:] if page else letters)

    @rule(who=CHOICE, which=CHOICE)
    def read_one_with_its_files(self, who, which):
        agent, letter = self.agent(who), pick(self.model.letters, which)
        if agent in letter.call.members:
            self.expect(agent, [agent.read(messageId=letter.id)["message"]], [letter])
            assert [
                (upload, agent.download(attachmentId=upload)["content"]) for upload, _ in letter.files
            ] == letter.files
            return
        with refused("NOT_FOUND"):
            agent.read(messageId=letter.id)
        for upload, _ in letter.files:
            with refused("NOT_FOUND"):
                agent.download(attachmentId=upload)

    @rule(who=CHOICE, text=st.sampled_from(["YES", "0%", "É", "_", "語"]))
    def search(self, who, text):
        agent = self.agent(who)
        hits = [letter for letter in self.model.readable(agent) if text.lower() in letter.body.lower()]
        self.expect(agent, agent.search(text=text)["messages"], hits[::-1][:20], shows=False)

    @rule(who=CHOICE, which=CHOICE, discard=st.sampled_from([False, False, True]))
    def ack_through(self, who, which, discard):
        agent, through = self.agent(who), self.some_id(which)
        covered = [letter for letter in self.model.unacked(agent) if letter.id <= through]
        self.model.show(agent, covered if discard else [])
        self.expect_ack(agent, covered, agent.ack(throughMessageId=through, discard=discard))

    @rule(who=CHOICE, choices=st.lists(CHOICE, min_size=1, max_size=3))
    def ack_by_id(self, who, choices):
        agent = self.agent(who)
        if received := self.model.mail(agent, "queued", "shown", "acked"):
            named = [pick(received, choice) for choice in choices]
            self.expect_ack(agent, set(named), agent.ack(messageIds=numbers(named)))

    def expect_ack(self, agent, letters, reply):
        skipped = self.model.ack(agent, letters)
        assert reply == {"ackedThroughMessageId": self.model.cursor(agent), "skipped": skipped}

    @rule(who=CHOICE, revoke=st.booleans())
    def rotate_or_revoke(self, who, revoke):
        agent = self.agent(who)
        old = Member(agent.name, agent.token)
        if revoke:
            self.office.revoke(name=agent.name)
            self.model.living[self.model.living.index(agent)] = self.office.hire(agent.name)
            self.repeats = [repeat for repeat in self.repeats if repeat[0] is not agent]
            self.questions = [asked for asked in self.questions if asked[1].sender is not agent]
        else:
            agent.token = self.office.rotate(name=agent.name)["token"]
        with refused("UNAUTHORIZED"):
            old.listen()

    @rule(who=CHOICE, claim=st.sampled_from([None, "run"]), seconds=st.sampled_from([2, 900, None]))
    def take_or_release_a_lease(self, who, claim, seconds):
        agent, held = self.agent(who), self.model.tenure("ci", self.office.now)
        verb = partial(agent.lease_take, ttlSeconds=seconds) if seconds else agent.lease_release
        attempt = partial(verb, name="ci", **({"claim": claim} if claim else {}))
        if held and (held.holder, held.claim) != (agent, claim):
            with refused("LEASE_HELD"):
                attempt()
        elif seconds:
            last = self.model.tenures.get("ci")
            fence = attempt()["lease"]["fence"]
            assert fence == held.fence if held else fence > (last.fence if last else 0)
            self.model.tenures["ci"] = Tenure(agent, claim, self.office.now + seconds * 1000, fence)
        else:
            assert attempt()["released"] == bool(held)
            if held:
                held.ends_at = 0

    @rule(milliseconds=st.sampled_from([1, 1999, 2000]))
    def let_time_pass(self, milliseconds):
        self.office.later(milliseconds)

    @invariant()
    def all_unacked_mail_is_there_and_only_what_was_in_a_reply_is_shown(self):
        for agent in self.model.living:
            self.expect(agent, agent.mail(peeking=True), self.model.unacked(agent), shows=False)
            assert agent.summary()["unseen"] == len(self.model.mail(agent, "queued"))

    @invariant()
    def each_agent_owes_what_the_model_says(self):
        for agent in self.model.living:
            assert [row["messageId"] for row in agent.pending()["owed"]] == numbers(self.model.owed(agent))

    @precondition(lambda self: self.model.tenures)
    @invariant()
    def the_lease_has_the_holder_that_the_model_has(self):
        held = self.model.tenure("ci", self.office.now)
        listed = [(lease["holder"], lease["expiresAt"]) for lease in self.agent(0).lease_list()["leases"]]
        assert listed == ([(held.holder.name, held.ends_at)] if held else [])


def test_the_server_keeps_to_the_model_of_the_guarantee(office):
    run_state_machine_as_test(seed(4747)(lambda: Phones(office)), settings=SETTINGS)
