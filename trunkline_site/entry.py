"""The way into Django, for manage.py and for `trunkline serve` and `trunkline admin`."""

import os
import re
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line

from trunkline_site import lean_imports
from trunkline_site.local import adopt_database

OUR_SETTINGS = "trunkline_site.settings"
NAMED_SETTINGS = os.environ.get("DJANGO_SETTINGS_MODULE", "").strip() or OUR_SETTINGS


def main(argv: list[str], program: str = "trunkline") -> int:
    # Only the console pays for loading the Django admin.
    words = [word for word in argv if word != "--json"]
    is_console = words[:2] == ["admin", "console"]
    if words[:1] == ["admin"] and chosen_settings() == OUR_SETTINGS:
        adopt_database()
    try:
        _load(chosen_settings())
        os.environ["DJANGO_SETTINGS_MODULE"] = "trunkline_site.console_settings" if is_console else chosen_settings()
        if words[:1] in (["serve"], ["admin"]):
            lean_imports.before_django()
        execute_from_command_line([program, *argv])
    except ImproperlyConfigured as problem:
        print(f"error: {problem}", file=sys.stderr)
        return 1
    return 0


@cache
def chosen_settings() -> str:
    """The module in DJANGO_SETTINGS_MODULE if it extends ours. A developer's shell may name another project's."""
    os.environ["DJANGO_SETTINGS_MODULE"] = OUR_SETTINGS  # finding a module runs its package, which may read settings
    return NAMED_SETTINGS if _extends_ours(NAMED_SETTINGS, set()) else OUR_SETTINGS


def _extends_ours(name: str, seen: set[str]) -> bool:
    """Reads the source, through its star imports, so that another project's settings are never run."""
    try:
        spec = find_spec(name)
        source = Path(spec.origin or "").read_text(errors="replace") if spec and name not in seen else ""
        stars = re.findall(r"^\s*from\s+([\w.]+)\s+import\s+\*", source, re.MULTILINE)
        bases = [resolve_name(base, spec.parent if spec else None) for base in stars]
    except Exception:  # whatever another project's package raises
        return False
    imports_ours = re.search(r"^\s*(from|import)\s+trunkline_site\b", source, re.MULTILINE)
    return bool(imports_ours) or any(_extends_ours(base, {*seen, name}) for base in bases)


def _load(name: str) -> None:
    try:
        import_module(name)
    except ImproperlyConfigured:
        raise
    except Exception as error:
        raise ImproperlyConfigured(f"{name} fails ({error!r}): mend it, or unset DJANGO_SETTINGS_MODULE") from None
