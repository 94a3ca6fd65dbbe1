"""What release 0.3.0 stored, put back in place. `record.py` made the data."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from tests.rig import Agent

DATA = Path(__file__).with_name("data")
DAY_MS = 86_400_000


def recorded(name):
    return json.loads((DATA / f"{name}.json").read_text(encoding="utf-8"))


def load_database(address):
    """Fills an empty database, in the release's schema. Its keys, lease and invite are as fresh as when it was made."""
    now = int(time.time() * 1000)
    renewal = f"""
        UPDATE calls_retrykey SET created_at = {now};
        UPDATE phonebook_lease SET expires_at = {now + DAY_MS};
        UPDATE phonebook_invite SET expires_at = {now + DAY_MS};
    """
    if "://" in address:
        import psycopg

        with psycopg.connect(address) as database:
            database.execute((DATA / "postgresql.sql").read_text(encoding="utf-8"))
            database.execute(f"RESET search_path; {renewal}")
    else:
        with closing(sqlite3.connect(address)) as database:
            database.executescript((DATA / "sqlite.sql").read_text(encoding="utf-8") + renewal)


def load_home(home, command, address):
    """Writes Ben's profile, his hooks' state and his project's harness settings."""
    for name, lines in recorded("home").items():
        text = "".join(f"{line}\n" for line in lines)
        for mark, here in {"{COMMAND}": command, "{HOME}": str(home), "{ADDRESS}": address}.items():
            text = text.replace(mark, here)
        (home / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / name).touch(0o600)
        (home / name).write_text(text, encoding="utf-8")


def views(server, tokens):
    """All that each living agent can read, with its files and receipts. The inbox is last, as it marks mail shown."""
    agents = [Agent(server, name, token) for name, token in tokens.items() if name != "gone"]
    found = {}
    for agent in agents:
        threads = agent.threads("all")
        found[agent.name] = {
            "summary": agent.ok("GET", "/inbox/summary"),
            "threads": threads,
            "histories": [agent.history(thread["id"]) for thread in threads],
        }
    for agent in agents:
        found[agent.name]["inbox"] = agent.inbox()
    return found


def cut_to(earlier, reply):
    """The reply without the fields that were added since."""
    if isinstance(earlier, dict) and isinstance(reply, dict):
        return {name: cut_to(earlier[name], value) for name, value in reply.items() if name in earlier}
    if isinstance(earlier, list) and isinstance(reply, list) and len(earlier) == len(reply):
        return list(map(cut_to, earlier, reply))
    return reply


def cast(server):
    return [Agent(server, name, token) for name, token in server.known["tokens"].items()]
