from typing import Any

from daphne.management.commands import runserver
from django.conf import settings

from trunkline_admin.storage.opening import open_database


class Command(runserver.Command):  # type: ignore[misc]
    """Daphne's runserver. As an installed app, daphne would load Twisted into every other command too."""

    default_addr, default_port = settings.BIND, str(settings.PORT)

    def handle(self, *args: Any, **options: Any) -> None:
        open_database()
        super().handle(*args, **options)

    def log_action(self, protocol: str, action: str, details: dict[str, Any]) -> None:
        """Leaves out the query, which may hold what an agent searches for."""
        super().log_action(protocol, action, {**details, "path": details["path"].partition("?")[0]})
