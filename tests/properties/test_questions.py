"""Whatever happens to questions, in whatever order: each ends exactly once, and nobody waits for the dead."""

from collections import Counter
from contextlib import suppress

from django.db import connection, transaction
from hypothesis import seed
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from phonebook.models import Agent
from phonebook.signals import went_away
from tests.calls.questions import sweep
from tests.properties.test_guarantee import CHOICE, SETTINGS, pick
from trunkline_admin.storage.checking import RULES
from trunkline_core.errors import Refusal

NAMES = ("ann", "ben", "cat", "dan")
TERMS = st.sampled_from(
    [{}, {"deadlineSeconds": 10}, {"pickupSeconds": 5}, {"deadlineSeconds": 10, "pickupSeconds": 5}]
)
REPLIES = st.sampled_from([{}, {}, {"progress": True}, {"decline": True}])


class Questions(RuleBasedStateMachine):
    def __init__(self, office, seen):
        super().__init__()
        self.undo = transaction.savepoint()
        self.office, self.seen = office, seen
        self.agents = [self.hire(name) for name in NAMES]
        # By the asker's id: the asker, and how many owe an answer. And how each has ended so far.
        self.asked, self.ended = {}, {}
        self.ask(who=0, dialled=["@worker", "ben"], terms={"pickupSeconds": 5})

    def teardown(self):
        transaction.savepoint_rollback(self.undo)

    def hire(self, name):
        agent = self.office.hire(name)
        agent.checkin(roles=["worker"])
        return agent

    def thread_of(self, agent, which):
        """Where it owes something, if it does."""
        owed = [row["threadId"] for row in agent.pending()["owed"]]
        return pick(owed or [thread["id"] for thread in agent.threads(status="all")["threads"]] or [1], which)

    @rule(
        who=CHOICE, dialled=st.lists(st.sampled_from(["@worker"] * 4 + [*NAMES]), min_size=1, max_size=3), terms=TERMS
    )
    def ask(self, who, dialled, terms):
        agent = pick(self.agents, who)
        if jobs := [{"to": to, "body": "job"} for to in dialled if to != agent.name]:
            self.asked |= {sent["id"]: (agent, 1) for sent in agent.ask(questions=jobs, **terms)["questions"]}

    @rule(who=CHOICE, which=CHOICE, terms=TERMS)
    def ask_a_thread(self, who, which, terms):
        agent = pick(self.agents, who)
        with suppress(Refusal):
            sent = agent.ask(threadId=self.thread_of(agent, which), body="job", **terms)
            self.asked[sent["message"]["id"]] = (agent, len(sent["peers"]))

    @rule(who=CHOICE, which=CHOICE, how=REPLIES)
    def reply(self, who, which, how):
        agent = pick(self.agents, who)
        shown = [message["id"] for message in agent.mail() if message["question"]]
        if known := shown + [row["messageId"] for row in agent.pending()["owed"]]:
            with suppress(Refusal):
                agent.send(replyTo=pick(known, which), body="word", **how)

    @rule(who=CHOICE, which=CHOICE, verb=st.sampled_from(["send", "hangup", "leave", "add_members"]), other=CHOICE)
    def act_in_a_thread(self, who, which, verb, other):
        agent = pick(self.agents, who)
        with suppress(Refusal):
            getattr(agent, verb)(threadId=self.thread_of(agent, which), body="word", names=[pick(NAMES, other)])

    @rule(who=CHOICE, acks=st.booleans())
    def read(self, who, acks):
        agent = pick(self.agents, who)
        cursor = agent.listen()["cursor"]
        agent.ack(throughMessageId=cursor if acks else 0)

    @precondition(lambda self: self.asked)
    @rule(which=CHOICE)
    def cancel(self, which):
        question = pick(list(self.asked), which)
        self.asked[question][0].cancel(messageId=question)

    @rule(who=CHOICE, fate=st.sampled_from(["away", "away", "back", "revoked"]))
    def come_or_go(self, who, fate):
        agent = pick(self.agents, who)
        row = Agent.objects.living().filter(name=agent.name)
        row.update(away_since=self.office.now if fate == "away" else None)
        if fate == "away":
            went_away.send(sender=None, agent_id=row.get().id)
        elif fate == "revoked":
            self.office.revoke(name=agent.name)
            self.agents[self.agents.index(agent)] = self.hire(agent.name)
            self.asked = {question: it for question, it in self.asked.items() if it[0] is not agent}

    @rule(milliseconds=st.sampled_from([0, 5_000, 10_000, 300_000]))
    def let_the_watcher_look(self, milliseconds):
        self.office.later(milliseconds)
        sweep()
        lists = {agent.name: agent.pending() for agent in self.agents}
        waits = [(name, row) for name, pending in lists.items() for row in pending["waitingFor"]]
        debts = [(row["peer"], name, row["threadId"]) for name, pending in lists.items() for row in pending["owed"]]
        assert Counter((name, row["peer"], row["threadId"]) for name, row in waits) == Counter(debts)
        assert all((row["deadlineAt"] or 2**62) > self.office.now for _, row in waits)
        with connection.cursor() as cursor:
            assert {fault for fault, query in RULES.items() if (cursor.execute(query), cursor.fetchall())[1]} == set()

    @invariant()
    def each_question_ends_exactly_once(self):
        for agent in self.agents:
            own = {question: peers for question, (asker, peers) in self.asked.items() if asker is agent}
            waited = agent.wait(questionIds=list(own), peeking=True)
            endings = [(it["questionId"], it["sender"], it["id"]) for it in waited["answers"]]
            endings += [(it["messageId"], it["peer"], it["state"]) for it in waited["closed"]]
            still_open = [row["messageId"] for row in waited["waitingFor"]]
            assert Counter([question for question, *_ in endings] + still_open) == Counter(own)
            assert self.ended.get(agent, set()) <= set(endings)
            self.ended[agent] = set(endings)
            self.seen.update(how if isinstance(how, str) else "answered" for *_, how in endings)
            closings = [it for it in agent.mail(peeking=True) if "closed, unanswered" in it["body"]]
            notices = Counter(notice["questionId"] for notice in closings)
            assert notices <= Counter(it["messageId"] for it in waited["closed"])


def test_each_question_ends_exactly_once(office):
    seen = set()
    run_state_machine_as_test(seed(4747)(lambda: Questions(office, seen)), settings=SETTINGS)
    assert seen == {"answered", "cancelled", "expired", "revoked", "hungup", "left", "declined", "unclaimed"}
