from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from phonebook import agents, operations
from trunkline_site.core.errors import Refusal
from trunkline_site.core.runner import run_as_operator
from trunkline_site.storage.opening import open_database


class Command(BaseCommand):
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        for verb in ("add", "rotate", "revoke", "pause", "resume"):
            verbs.add_parser(verb).add_argument("name")
        invite = verbs.add_parser("invite")
        invite.add_argument("--name")
        invite.add_argument("--ttl-hours", dest="ttlHours", default=24)
        verbs.add_parser("list")

    def handle(self, *args: Any, verb: str, **options: Any) -> None:
        open_database()
        if verb == "list":
            for agent in agents.entries():
                print(f"{agent['name']}  lastSeen={agent['lastSeenAt']}")
            return
        given = {name: value for name, value in options.items() if value is not None}
        try:
            reply = run_as_operator(getattr(operations, verb.upper()), given)
        except Refusal as refusal:
            raise CommandError(refusal.message) from None
        print(reply.get("token") or reply.get("code") or f'agent "{reply["name"]}" {verb.removesuffix("e")}ed')
