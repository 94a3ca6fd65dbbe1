"""The key of TRUNKLINE_TLS=auto. It lives in the database, so that its pin goes wherever the data goes."""

from django.core.management import CommandError

from phonebook.models import TlsKey
from trunkline_admin.storage import sqlite_files
from trunkline_admin.storage.opening import database_file
from trunkline_core import dialect

THE_ONE = 1


def stored() -> TlsKey | None:
    return TlsKey.objects.filter(id=THE_ONE).first()


def obtain() -> TlsKey:
    """The key, which is made if there is none. Of several servers that start at once, all get the same."""
    keep_private()
    return stored() or TlsKey.objects.get_or_create(id=THE_ONE, defaults=_new())[0]


def note_start(*, serves_it: bool) -> None:
    """Lets an invite that is made while no server runs have the form that the last one needed."""
    TlsKey.objects.filter(served=not serves_it).update(served=serves_it)


def replace() -> str | None:
    """The new key's pin, or None if there was no key."""
    new = _new()
    return new["pin"] if TlsKey.objects.update(**new) else None


def keep_private() -> None:
    """Whoever reads the key can pose as the server. Backups are their owner's alone from the start."""
    if not dialect.POSTGRES:
        try:
            sqlite_files.make_private(database_file())
        except OSError as error:
            problem = f"others can read {error.filename}, which is to hold the TLS key ({error.strerror})"
            raise CommandError(f"{problem}: run as its owner, or have them run `chmod 600` on it") from None


def _new() -> dict[str, str]:
    from trunkline_admin import key_making

    private_key, pin = key_making.new_key()
    return {"private_key": private_key, "pin": pin}
