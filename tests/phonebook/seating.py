"""Machines and sessions for the in-process tests. They use the routes, since the runner checks a seat's token."""

from django.db import transaction
from django.test import Client

from phonebook import seats
from tests.in_process import Member
from trunkline_core.errors import Refusal


def request(method, path, token=None, **fields):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    if method == "GET":
        reply = Client().get(f"/api{path}", fields, headers=headers).json()
    else:
        reply = Client().post(f"/api{path}", fields, "application/json", headers=headers).json()
    if "error" in reply:
        raise Refusal(reply["error"]["code"], reply["error"]["message"])
    return reply


def let_pass(office, seconds):
    office.later(seconds * 1000)
    with transaction.atomic():
        while seats.vacate_one_due():
            pass


class Machine:
    def __init__(self, office, name):
        self.office, self.name, self._sessions = office, name, 0
        self.key = request("POST", "/machines", inviteCode=office.invite_machine(name=name)["code"])["key"]

    def session(self, folder="/work/shop", harness="claude", **fields):
        self._sessions += 1
        return Session(self, {"folder": folder, "harness": harness, "session": f"pid {self._sessions}", **fields})


class Session(Member):
    def __init__(self, machine, wish):
        self.machine, self.wish = machine, wish
        self.seated = self.again()
        super().__init__(self.seated["name"], self.seated["token"], machine.office)

    def again(self, **fields):
        return request("POST", "/seats", key=self.machine.key, **self.wish | fields)

    def post(self, path, **fields):
        return request("POST", path, self.token, **fields)

    def keep(self, **fields):
        return self.post("/seats/renew", **fields)["held"]

    def end(self):
        self.post("/seats/leave")
        return self

    def seen_by(self, other):
        return next(agent for agent in other.phonebook()["agents"] if agent["name"] == self.name)
