"""What must hold after a run, whatever was killed. A subclass supplies the fixture `run`."""

from collections import Counter, defaultdict

from tests.crash.crew import LEAD
from tests.crash.load import CAREFUL, RIVALS
from tests.crash.run import QUOTA


class Guarantee:
    def test_every_verb_and_fault_really_happened(self, run):
        assert run.counts >= QUOTA
        assert any(tapped.reply.get("skipped") for tapped in run.tapped if tapped.reply), "no ack met unseen mail"

    def test_what_was_accepted_is_stored_once_and_exactly_and_nothing_else_is(self, run):
        accepted = Counter(written for written, _ in run.load.accepted)
        stored = Counter(message.written for message in run.stored.values())
        assert _briefly(accepted - stored) == [], "lost or changed"
        assert _briefly(stored - accepted) == [], "stored twice, or although it was refused"

    def test_a_message_keeps_the_id_that_its_sender_was_told(self, run):
        told = {message_id: written for written, message_id in run.load.accepted if message_id}
        assert [message_id for message_id in told if run.stored[message_id].written != told[message_id]] == []

    def test_every_member_got_its_delivery_and_could_ack_it(self, run):
        due = {(reader, message_id) for message_id, message in run.stored.items() for reader in message.readers}
        assert {delivery for delivery, at in run.acked_at.items() if at} == due

    def test_a_listener_that_acks_only_what_it_read_received_everything(self, run):
        for name in CAREFUL:
            due = {key: message.written.content for key, message in run.stored.items() if name in message.readers}
            assert run.load.received[name] == due

    def test_mail_was_in_a_reply_to_its_reader_before_it_was_acked(self, run):
        """The wiretap has the replies that the proxy lost. Of one that a kill lost, nobody knows the content, so it
        excuses the mail that was waiting for that reader while the request ran, and no other.
        """
        first_shown, doubts = {}, defaultdict(list)
        for tapped in sorted(run.tapped, key=lambda tapped: tapped.began):
            for message_id in tapped.shown_ids:
                first_shown.setdefault((tapped.agent, message_id), tapped.began)
            if tapped.in_doubt and tapped.can_show_mail:
                doubts[tapped.agent].append(tapped)
        swallowed = [
            (reader, message_id)
            for (reader, message_id), acked_at in run.acked_at.items()
            if first_shown.get((reader, message_id), acked_at + 1) > acked_at
            and not any(run.stored[message_id].created_at <= t.ended and t.began <= acked_at for t in doubts[reader])
        ]
        assert swallowed == []

    def test_no_inbox_showed_a_message_ahead_of_an_earlier_one(self, run):
        mailboxes = defaultdict(list)
        for (reader, message_id), acked_at in sorted(run.acked_at.items()):
            mailboxes[reader].append((message_id, acked_at))
        overtaken = []
        for tapped in run.tapped:
            if tapped.reads_inbox and (shown := tapped.shown_ids):
                assert shown == sorted(set(shown))
                overtaken += [
                    (tapped.agent, message_id)
                    for message_id, acked_at in mailboxes[tapped.agent]
                    if message_id < shown[-1] and message_id not in shown and acked_at > tapped.ended
                ]
        assert overtaken == []

    def test_every_question_got_its_own_answer(self, run):
        assert [question[:40] for question, answer in run.load.answers if answer != f"re: {question}"] == []

    def test_each_question_ends_exactly_once_in_the_database(self, run):
        """A role's question has a further row for each holder that it passed."""
        ends = Counter(number for number, _, outcome in run.question_rows if outcome not in (None, "passed"))
        assert ends == dict.fromkeys((number for number, _, _ in run.question_rows), 1)
        assert [number for number, _, outcome in run.question_rows if outcome is None] == []

    def test_a_batch_is_stored_once_and_whole(self, run):
        assert {number for number, asker, _ in run.question_rows if asker == LEAD} == run.load.crew.asked.keys()

    def test_the_lead_was_always_told_of_the_same_ending_and_the_right_answer(self, run):
        outcomes = {number: outcome for number, _, outcome in run.question_rows if outcome != "passed"}
        for number, question in run.load.crew.asked.items():
            ((state, _, answer),) = run.load.crew.endings[number]
            assert state == outcomes[number]
            assert answer == (f"re: {question['body']}" if state == "answered" else None)

    def test_the_leads_mail_holds_one_answer_or_one_notice_for_each_question(self, run):
        """It needs no word of its own cancel, and a late decline looks like the one that closed a question."""
        told = Counter(
            message["questionId"]
            for message in run.leads_mail
            if "questionId" in message and (message["body"].startswith("re: ") or "closed, " in message["body"])
        )
        due = [row[0] for row in run.question_rows if row[1] == LEAD and row[2] in ("answered", "expired", "unclaimed")]
        assert told == dict.fromkeys(due, 1)

    def test_no_if_current_send_was_stored_behind_mail_that_its_writer_had_not_read(self, run):
        latest = dict.fromkeys(RIVALS, 0)
        for message_id, message in run.stored.items():
            if message.thread == run.load.rivals_thread:
                (rival,) = message.readers
                assert int(message.written.content.split()[0]) == latest[rival]
                latest[message.written.sender] = message_id

    def test_the_lease_had_one_holder_at_a_time_and_each_the_next_fence(self, run):
        fences = range(1, len(run.load.lease_log) // 2 + 1)
        assert run.load.lease_log == [(step, fence) for fence in fences for step in ("took", "leaving")]

    def test_no_request_met_a_bug(self, run):
        assert [tapped.request.target for tapped in run.tapped if tapped.status == 500] == []


def _briefly(messages):
    return [written.content[:40] for written in messages]
