"""What only an old or a large database shows. Its rows are written by SQL, which is quicker than sending them."""

import sqlite3
import sys
from contextlib import closing

import pytest

from tests.console.support import Console, link_to, listed_messages, text_of
from tests.rig import Server
from trunkline_core import clock

MESSAGES = 5_000
# The console, with time for just one step of a search.
HASTY = """
import itertools, sys, time
from trunkline_site.entry import main
ticks = itertools.count()
time.monotonic = lambda: next(ticks) * 0.3
main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Ann wrote to Ben once a minute until now, and he has acked all but the last 90."""
    folder = tmp_path_factory.mktemp("archive")
    server = Server(folder, [sys.executable, "-c", HASTY], TRUNKLINE_DB=str(folder / "trunkline.db"))
    with Console(server) as console, closing(sqlite3.connect(server.env["TRUNKLINE_DB"])) as database:
        database.executescript(f"""
            INSERT INTO phonebook_agent (id, name, created_at, last_seen_at) VALUES (1, 'ann', 0, 0), (2, 'ben', 0, 0);
            INSERT INTO calls_thread (id, subject, is_group, opened_at, last_activity_at) VALUES (1, 'old', 0, 0, 0);
            INSERT INTO calls_participant (thread_id, agent_id, position) VALUES (1, 1, 0), (1, 2, 1);
            WITH RECURSIVE series(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM series WHERE id < {MESSAGES})
            INSERT INTO calls_message (id, thread_id, sender_id, kind, created_at, has_files, body)
            SELECT id, 1, 1, 'message', {clock.now()} - ({MESSAGES} - id) * {clock.MINUTE}, 0,
                CASE WHEN id % 500 IN (0, 1) THEN 'needle' ELSE 'hay' END FROM series;
            INSERT INTO calls_delivery (message_id, agent_id, thread_id, sender_id)
            SELECT id, 2, 1, 1 FROM calls_message WHERE id > {MESSAGES - 90};
        """)
        yield console.sign_in()


def test_the_front_page_names_who_is_stuck(archive):
    verdict = "ben looks stuck ben has left #4911 from ann unacked for 1h, and is not listening"
    assert verdict in text_of(archive.get("/"))


def test_a_search_that_runs_out_of_time_says_so_and_goes_on_without_a_gap(archive):
    pages = [archive.get("/messages/", q="needle")]
    while further := link_to(pages[-1], "Search further back"):
        assert "Searched back to" in pages[-1]
        pages.append(archive.get(f"/messages/{further}"))
    found = [message for page in pages for message in listed_messages(page)]
    assert len(pages) > 1 and found == [key for key in range(MESSAGES, 0, -1) if key % 500 in (0, 1)]


def test_a_period_ends_the_list(archive):
    page = archive.get("/messages/", hours=1, q="hay", before=4960)
    assert 4941 <= min(listed_messages(page)) < 4959 and not link_to(page, "Older")
