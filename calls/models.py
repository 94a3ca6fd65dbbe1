"""Foreign keys have no index of their own: every index is a page to sync with each send."""

from django.db import models
from django.db.models import F, Q

from phonebook.models import Agent
from trunkline_core.stored_text import ExactText


class Thread(models.Model):
    subject = ExactText()
    # Also of a pair that has had a member added or leave.
    is_group = models.BooleanField(default=False)
    opened_at = models.BigIntegerField()
    last_activity_at = models.BigIntegerField()
    # Set by a hangup and cleared by a send. An idle thread reads as ended without it.
    ended_at = models.BigIntegerField(null=True)
    ended_by = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    end_note = ExactText(null=True)

    def __str__(self) -> str:
        return f"#{self.pk} {self.subject}"


class Participant(models.Model):
    """`peer` and `open_hour` repeat what other rows say, so that finding open threads does not grow with history."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="participants", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    # 0 opened the thread.
    position = models.SmallIntegerField()
    # The other member; null in a group.
    peer = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    # The thread's last activity in hours since the epoch, so it is rewritten once an hour; null after a hangup.
    open_hour = models.IntegerField(null=True)
    # The thread's newest message id when this member was added, and when it left.
    joined_after = models.BigIntegerField(null=True)
    left_after = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "agent"], name="member_once")]
        indexes = [
            models.Index(fields=["agent", "open_hour"], name="open_threads"),
            models.Index(fields=["agent", "peer", "open_hour"], name="threads_with_peer"),
        ]


class Effect(models.TextChoices):
    """What a message does to a question."""

    ANSWER = "answer"
    PROGRESS = "progress"
    DECLINE = "decline"
    # Declines without ending a wait, as a role's question moves on.
    PASS = "pass"
    # The server's word on a question, which only one member gets.
    NOTICE = "notice"


class Message(models.Model):
    class Kind(models.TextChoices):
        MESSAGE = "message"
        SYSTEM = "system"

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="messages", db_index=False)
    # Null is the operator.
    sender = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    kind = models.CharField(max_length=7, choices=Kind)
    created_at = models.BigIntegerField()
    has_files = models.BooleanField(default=False)
    # After the columns that lists and counts read, so that those never walk through a long body.
    body = ExactText()
    # Plain ids, because the message that they name may be pruned.
    reply_to = models.BigIntegerField(null=True)
    question_id = models.BigIntegerField(null=True)
    effect = models.CharField(max_length=8, choices=Effect, null=True)
    # Null if release 0.3.0 stored it.
    is_question = models.BooleanField(null=True)
    # The answers that its writer offers, one on each line.
    choices = ExactText(null=True)

    class Meta:
        indexes = [models.Index(fields=["thread", "id"], name="history")]
        constraints = [
            models.CheckConstraint(condition=Q(sender__isnull=False) | Q(kind="system"), name="operator_is_system")
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"


class Delivery(models.Model):
    """One message in one reader's mailbox. `thread` and `sender` repeat the message's, for the indexes."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="deliveries", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    thread = models.ForeignKey(Thread, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    sender = models.ForeignKey(
        Agent, models.DO_NOTHING, null=True, related_name="+", db_index=False, db_constraint=False
    )
    # The id of the reader's oldest message in the thread that the writer had not acked.
    crossed = models.BigIntegerField(null=True)
    shown_at = models.BigIntegerField(null=True)
    acked_at = models.BigIntegerField(null=True)
    # The newest message id at the moment of the ack: what the reader wrote above it, it wrote having acked this.
    acked_after = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["message", "agent"], name="delivered_once"),
            models.CheckConstraint(condition=Q(acked_at=None) | Q(shown_at__isnull=False), name="acked_implies_shown"),
            models.CheckConstraint(condition=Q(crossed=None) | Q(crossed__lt=F("message")), name="crossed_is_earlier"),
        ]
        indexes = [
            models.Index(fields=["agent", "message"], condition=Q(acked_at=None), name="unacked"),
            models.Index(
                fields=["agent", "thread", "sender", "message", "shown_at"],
                condition=Q(acked_at=None),
                name="unacked_by_thread",
            ),
        ]


class Trouble(models.TextChoices):
    """Why a peer may not answer."""

    DECLINED = "declined"
    LEFT = "left"
    REVOKED = "revoked"
    SLOW = "slow"
    AWAY = "away"
    TOLD_AWAY = "told-away"


class QuestionQuerySet(models.QuerySet["Question"]):
    def open(self) -> "QuestionQuerySet":
        return self.filter(outcome=None)


class Question(models.Model):
    """What one peer owes one asker. A question to a group has a row for each member, one to a role for each try."""

    # The asker's id for the question, and the peer's. They differ once it has moved to another holder.
    message_id = models.BigIntegerField()
    posed_id = models.BigIntegerField()
    thread = models.ForeignKey(Thread, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    asker = models.ForeignKey(Agent, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    peer = models.ForeignKey(Agent, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False)
    asked_at = models.BigIntegerField()
    deadline_at = models.BigIntegerField(null=True)
    # For a role: how long each holder has to ack, and the subject if each is to get a new thread.
    role = models.TextField(null=True)
    pickup_ms = models.BigIntegerField(null=True)
    subject = ExactText(null=True)
    progress_id = models.BigIntegerField(null=True)
    # It has had progress, or a later one was answered first, so a plain message does not answer it.
    needs_reply_to = models.BooleanField(default=False)
    trouble = models.CharField(max_length=9, choices=Trouble, null=True)
    # When the watcher is to look at it, by the database's clock.
    due_at = models.BigIntegerField(null=True)
    # Null while it is open. `ending_id` is the answer, or the message that told the asker why there is none.
    outcome = models.CharField(max_length=9, null=True)
    ending_id = models.BigIntegerField(null=True)

    objects = QuestionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["posed_id", "peer"], name="posed_once")]
        indexes = [
            models.Index(fields=["message_id"], name="question_by_id"),
            models.Index(fields=["ending_id"], condition=Q(ending_id__isnull=False), name="question_by_ending"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_questions"),
            models.Index(fields=["asker", "message_id"], condition=Q(outcome=None), name="waiting_for"),
            models.Index(
                fields=["peer", "thread", "needs_reply_to", "posed_id"], condition=Q(outcome=None), name="owed"
            ),
        ]

    def __str__(self) -> str:
        return f"question #{self.message_id}"


class Cursor(models.Model):
    """An agent's highest acked id. On PostgreSQL its row is also the lock on that agent's mailbox."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="cursor")
    acked_through = models.BigIntegerField(default=0)
    # The times between which the agent is flagged as being in a loop (loops.py).
    looping_since = models.BigIntegerField(null=True)
    looping_until = models.BigIntegerField(null=True)
    # When its model's latest wait began; null once it has gone on to read mail in another way.
    waiting_since = models.BigIntegerField(null=True)


class RetryKey(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    key = models.TextField()
    fingerprint = models.CharField(max_length=64)
    created_at = models.BigIntegerField()
    # The first reply, as JSON.
    reply = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "key"], name="key_once_per_agent")]


class Attachment(models.Model):
    owner = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    # Null until a message uses the upload.
    message = models.ForeignKey(Message, models.CASCADE, null=True, related_name="attachments")
    # The file stands in for the message's body.
    is_body = models.BooleanField(default=False)
    name = models.TextField()
    size = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)
    created_at = models.BigIntegerField()

    def __str__(self) -> str:
        return self.name


class Blob(models.Model):
    """Apart from its attachment, because SQLite rewrites a whole row when one column changes."""

    attachment = models.OneToOneField(Attachment, models.CASCADE, primary_key=True, related_name="blob")
    content = models.BinaryField()


class BlobPart(models.Model):
    """A large file is its parts, by id, and then its `Blob`. That is written last: without it, it is still arriving."""

    attachment = models.ForeignKey(Attachment, models.CASCADE, related_name="parts")
    content = models.BinaryField()
