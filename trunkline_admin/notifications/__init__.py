"""Tells the person, through Apprise, of mail for the operator, of stuck agents and of loops."""

from trunkline_admin.notifications.schedule import Notifier, failures, note_success

__all__ = ["Notifier", "failures", "note_success"]
