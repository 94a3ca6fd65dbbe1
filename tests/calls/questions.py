"""What the tests of questions share."""

from django.db import transaction

from calls import handover
from tests.in_process import bodies


def ask(asker, to=None, body="ready?", **fields):
    """The question's id."""
    return asker.ask(body=body, **({"to": to} if to else {}), **fields)["message"]["id"]


def answers(waited):
    return {answer["questionId"]: answer["body"] for answer in waited["answers"]}


def waiting_for(agent):
    return [row["messageId"] for row in agent.pending()["waitingFor"]]


def owed(agent):
    return [row["messageId"] for row in agent.pending()["owed"]]


def notices(agent):
    return bodies(message for message in agent.mail() if message["kind"] == "system")


def sweep():
    while transaction.atomic(handover.sweep)():
        pass


def goes_on(agent, **fields):
    """Whether a wait would stay parked. One that ends has its effects."""
    return agent.stays_parked("wait", **fields)
