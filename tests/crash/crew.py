"""A lead and its workers, whose questions end in many ways while answers race deadlines, cancels and kills."""

import itertools
from collections import defaultdict

LEAD, WORKERS, SLEEPER = "lead", ("worker-1", "worker-2"), "sleeper"  # the sleeper has the role, and never listens
CREW = (LEAD, *WORKERS, SLEEPER)
ENDINGS = ("answered", "expired", "cancelled", "declined", "unclaimed")
HANDED_OVER = "answered by another holder"
GOODBYE = "goodbye"


class Crew:
    def __init__(self, phones, counts, rounds, patience):
        self.asked = {}  # each question, by id
        self.endings = defaultdict(set)  # by id, all that the lead was told: (state, the answer's id, its body)
        self._lead, self._counts, self._rounds, self._patience = phones[LEAD], counts, rounds, patience
        self._serial = itertools.count(1)
        for name in (*WORKERS, SLEEPER):
            phones[name].checkin(roles=["worker"])

    def lead(self, name, phone, chance):
        for _ in self._rounds():
            named = [(chance.choice(WORKERS), order) for order in ("answer", "report", "decline", "ignore", "answer")]
            ids = self._ask([*named, (SLEEPER, "ignore")], deadline=2)
            for number in ids[-2:]:
                phone.cancel(number)
            shirked = [("@worker", f"decline-as-{worker}") for worker in WORKERS]
            self._wait(ids + self._ask([*shirked, ("@worker", "decline")], pickup=1))
        phone.call(WORKERS[0], "the end", GOODBYE, also=WORKERS[1:])

    def work(self, name, phone, chance):
        """A question's first word says what to do with it."""
        while (message := phone.listen(self._patience)["messages"][0])["body"] != GOODBYE:
            order = message["body"].split()[0]
            if not message["question"] or order == "ignore":
                phone.ack_messages([message["id"]])
            elif order in ("decline", f"decline-as-{name}"):
                phone.send(reply_to=message["id"], decline=True)
            else:
                if order == "report":
                    phone.send("half done", reply_to=message["id"], progress=True)
                phone.send(f"re: {message['body']}", reply_to=message["id"])

    def look_back(self):
        """Asks once more how each question ended, and gives all the mail that the lead can read."""
        for number in self.asked:
            self._note(self._lead.wait([number], wait=0))
        mail = []
        for thread in self._lead.threads("all")["threads"]:
            after = 0
            while page := self._lead.history(thread["id"], after=after, limit=500)["messages"]:
                mail, after = mail + page, page[-1]["id"]
        return mail

    def _ask(self, orders, **terms):
        questions = [{"to": to, "body": f"{order} {next(self._serial)}"} for to, order in orders]
        sent = self._lead.ask_many(questions, wait=0, ack=False, **terms)["questions"]
        self.asked |= {question["id"]: question for question in sent}
        return [question["id"] for question in sent]

    def _wait(self, ids):
        while True:
            waited = self._lead.wait(ids, wait=self._patience)
            self._note(waited)
            if waited["messages"]:
                self._lead.ack_messages([message["id"] for message in waited["messages"]])
            if not waited["waitingFor"]:
                break
        self._counts.update(f"question {row['state']}" for row in waited["closed"])
        for answer in waited["answers"]:
            by_another = answer["sender"] != self.asked[answer["questionId"]]["recipient"]
            self._counts[f"question {HANDED_OVER if by_another else 'answered'}"] += 1

    def _note(self, waited):
        for answer in waited["answers"]:
            self.endings[answer["questionId"]].add(("answered", answer["id"], answer["body"]))
        for row in waited["closed"]:
            self.endings[row["messageId"]].add((row["state"], None, None))
