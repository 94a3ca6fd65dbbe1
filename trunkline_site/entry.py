"""The way into Django, for manage.py and for `trunkline serve` and `trunkline admin`."""

import os
import sys
from importlib import import_module

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main(argv: list[str], program: str = "trunkline") -> int:
    # Only the console pays for loading the Django admin.
    is_console = [word for word in argv if word != "--json"][:2] == ["admin", "console"]
    settings = "trunkline_site.console_settings" if is_console else "trunkline_site.settings"
    # Not setdefault: a developer's shell may name the settings of their own Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = settings
    try:
        import_module(settings)
        execute_from_command_line([program, *argv])
    except ImproperlyConfigured as problem:
        print(f"error: {problem}", file=sys.stderr)
        return 1
    return 0
