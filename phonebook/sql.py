"""Hand-written SQL, for what every request runs: the ORM takes far longer to build these than SQLite to run them."""

from collections.abc import Collection, Mapping

from django.db import connection

from phonebook.models import OPERATOR
from trunkline_core.dialect import places, rows
from trunkline_core.operations import Caller


def caller_with(token_hash: str) -> Caller | None:
    found = rows("SELECT id, name, pause_reason FROM phonebook_agent WHERE token_hash = %s", [token_hash])
    return Caller(*found[0]) if found else None


def session_hash_of(agent_id: int) -> str:
    return str(rows("SELECT session_hash FROM phonebook_seat WHERE agent_id = %s", [agent_id])[0][0])


def living_agent_id(name: str) -> int | None:
    """Never the operator's mailbox."""
    found = rows("SELECT id, token_hash FROM phonebook_agent WHERE name = %s AND revoked_at IS NULL", [name])
    return int(found[0][0]) if found and (found[0][1] or name != OPERATOR) else None


def listening_elsewhere(server_id: int, alive_since: int, among: Collection[int] | None) -> set[int]:
    found = rows(
        "SELECT l.agent_id FROM phonebook_listening l JOIN phonebook_server s ON s.id = l.server_id"
        " WHERE s.id <> %s AND s.seen_at > %s" + (f" AND l.agent_id IN ({places(len(among))})" if among else ""),
        [server_id, alive_since, *(among or ())],
    )
    return {row[0] for row in found}


def save_last_seen(times: Mapping[int, int]) -> None:
    """In id order, so that two servers cannot deadlock."""
    with connection.cursor() as cursor:
        cursor.executemany(
            "UPDATE phonebook_agent SET last_seen_at = %s WHERE id = %s AND last_seen_at < %s",
            [(seen_at, agent_id, seen_at) for agent_id, seen_at in sorted(times.items())],
        )
