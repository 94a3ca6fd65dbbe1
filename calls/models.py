"""Foreign keys have no index of their own: every index is a page to sync with each send."""

from typing import Any

from django.db import models
from django.db.models import F, Q
from django.db.models.signals import post_save
from django.dispatch import receiver

from phonebook.models import Agent
from trunkline_core.stored_text import ExactText


class Thread(models.Model):
    subject = ExactText()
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
    """`peer` and `open_hour` repeat what other rows say, so that finding open calls does not grow with history."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="participants", db_index=False)
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+", db_index=False)
    # 0 opened the call.
    position = models.SmallIntegerField()
    # The other member; null in a group.
    peer = models.ForeignKey(Agent, models.PROTECT, null=True, related_name="+", db_index=False)
    # The thread's last activity in hours since the epoch, so it is rewritten once an hour; null after a hangup.
    open_hour = models.IntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["thread", "agent"], name="member_once")]
        indexes = [
            models.Index(fields=["agent", "open_hour"], name="open_threads"),
            models.Index(fields=["agent", "peer", "open_hour"], name="threads_with_peer"),
        ]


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
    # Last, so that reading the other columns never walks through a long body.
    body = ExactText()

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


class Cursor(models.Model):
    """An agent's highest acked id. On PostgreSQL its row is also the lock on that agent's mailbox."""

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True, related_name="cursor")
    acked_through = models.BigIntegerField(default=0)
    # The times between which the agent is flagged as being in a loop (loops.py).
    looping_since = models.BigIntegerField(null=True)
    looping_until = models.BigIntegerField(null=True)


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


@receiver(post_save, sender=Agent)
def give_cursor(instance: Agent, created: bool, using: str, **_: Any) -> None:
    if created:
        Cursor.objects.using(using).create(agent=instance)
