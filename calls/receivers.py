"""What follows from changes in the phonebook, inside their transactions."""

from typing import Any

from django.db.models import Max
from django.db.models.signals import post_save
from django.dispatch import receiver

from calls.models import Cursor, Delivery, Question, Trouble
from phonebook.models import Agent
from phonebook.signals import mail_wanted, went_away


@receiver(post_save, sender=Agent)
def give_cursor(instance: Agent, created: bool, using: str, **_: Any) -> None:
    if created:
        Cursor.objects.using(using).create(agent=instance)


@receiver(went_away)
def note_absence(agent_id: int, **_: Any) -> None:
    """The watcher then moves its questions on, or tells those who wait."""
    owed = Question.objects.open().filter(peer_id=agent_id)
    owed.exclude(trouble__in=[Trouble.DECLINED, Trouble.LEFT]).update(trouble=Trouble.AWAY, due_at=0)


@receiver(mail_wanted)
def with_mail(agent_ids: list[int], **_: Any) -> list[int]:
    """Those with unacked mail, the latest first so that mail which nobody acks hides none, and then those that owe."""
    unacked = Delivery.objects.filter(agent_id__in=agent_ids, acked_at=None).values("agent_id")
    latest_first = unacked.annotate(latest=Max("message_id")).order_by("-latest").values_list("agent_id", flat=True)
    owing = Question.objects.open().filter(peer_id__in=agent_ids).values_list("peer_id", flat=True).distinct()
    return [*latest_first, *sorted(owing)]
