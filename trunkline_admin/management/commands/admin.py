import sys
from argparse import REMAINDER
from typing import Any

from django.core.management import BaseCommand, CommandParser

from trunkline_admin.commands.main import main


class Command(BaseCommand):
    """Hands over to a parser of our own: Django's exits 2 on a mistake, which means "not yet" here."""

    help = "Run the phone: invites, agents, threads and the data."
    requires_system_checks = []

    def run_from_argv(self, argv: list[str]) -> None:
        sys.exit(main(_program(argv[0]), argv[2:]))

    def print_help(self, prog_name: str, subcommand: str) -> None:
        main(_program(prog_name), ["--help"])

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("args", nargs=REMAINDER)

    def handle(self, *args: str, **options: Any) -> None:
        """For `call_command`."""
        if code := main(_program("trunkline"), list(args)):
            sys.exit(code)


def _program(name: str) -> str:
    return "python manage.py admin" if name.endswith("manage.py") else "trunkline admin"
