"""What follows from changes in the phonebook, inside their transactions."""

from typing import Any

from django.db.models.signals import post_save
from django.dispatch import receiver

from calls.models import Cursor, Question, Trouble
from phonebook.models import Agent
from phonebook.signals import went_away


@receiver(post_save, sender=Agent)
def give_cursor(instance: Agent, created: bool, using: str, **_: Any) -> None:
    if created:
        Cursor.objects.using(using).create(agent=instance)


@receiver(went_away)
def note_absence(agent_id: int, **_: Any) -> None:
    """The watcher then moves its questions on, or tells those who wait."""
    owed = Question.objects.open().filter(peer_id=agent_id)
    owed.exclude(trouble__in=[Trouble.DECLINED, Trouble.LEFT]).update(trouble=Trouble.AWAY, due_at=0)
