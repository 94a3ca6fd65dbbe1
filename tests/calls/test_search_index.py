"""The index changes how much a search reads, and never what it finds. test_search.py's cases run with it too."""

import random
import sys

import pytest
from django.db import connection, transaction

from calls import search_index
from calls.models import Message
from calls.search_index import BODIES, SUBJECTS, Candidates, fold
from tests.calls.test_cost import instructions_for
from tests.calls.test_search import found, update_index
from tests.in_process import START
from trunkline_admin.console import search as console
from trunkline_admin.storage import indexing, pruning
from trunkline_core import dialect

sqlite_only = pytest.mark.skipif(dialect.POSTGRES, reason="PostgreSQL keeps its index itself")
PIECES = [*"abAB _%*\"'\n-.ßẞςΣσıİiIéÉ构建失败\uffff\ufffd0", "abc", "ABC", "\U0001f4de", " OR ", "NEAR("]


def fill(thread, sender, bodies):
    common = {"thread_id": thread, "sender_id": sender, "kind": "message", "created_at": START}
    Message.objects.bulk_create(Message(body=body, **common) for body in bodies)


@pytest.fixture
def writer(ann, thread):
    return Message.objects.get(id=ann.write(thread, "first")).sender_id


def test_every_case_of_a_letter_folds_to_one_form():
    letters = (letter for letter in map(chr, range(sys.maxunicode + 1)) if letter.lower() != letter.upper())
    assert [letter for letter in letters if len(set(map(fold, dialect._cases(letter)))) > 1] == []


@pytest.mark.parametrize("most", [5, 2000])
def test_it_finds_what_the_scan_finds(ann, ben, cat, thread, writer, monkeypatch, most):
    chance = random.Random(17)

    def text(longest):
        return "".join(chance.choices(PIECES, k=chance.randint(1, longest)))

    bodies = [text(25) for _ in range(150)]
    for body in bodies[:20]:
        ann.call(to=chance.choice(["ben", "cat"]), subject=body, body=text(9))
    fill(thread, writer, [*bodies[20:], "a\0b"])
    update_index()
    fill(thread, writer, bodies[:3])
    parts = [body[(start := chance.randrange(len(body))) : start + chance.randint(1, 6)] for body in bodies[::3]]
    searches = [(part.swapcase(), {"limit": 3}) for part in parts] + [(text(2), {"beforeId": 99}) for _ in range(20)]
    monkeypatch.setattr(search_index, "MOST_CANDIDATES", most)
    with_index = [found(ben, sought, **fields) for sought, fields in searches]
    assert any(BODIES.candidates(sought).ids for sought, _ in searches) and sum(map(bool, with_index)) > 40
    monkeypatch.setattr(type(BODIES), "candidates", lambda *_: Candidates())
    assert [found(ben, sought, **fields) for sought, fields in searches] == with_index


def in_console(query):
    terms, among = console.terms_of(query), range(1, 2**40)
    return list(console.matching_messages(console.narrowed(Message.objects.all(), terms, among.stop), among, terms))


@sqlite_only
@pytest.mark.parametrize("sought", ["not there", "失败", "z", "first"])
@pytest.mark.parametrize("where", ["agent", "console"])
def test_the_work_does_not_grow_with_messages_or_threads(ann, ben, thread, writer, where, sought):
    def search(_):
        assert len(found(ben, sought) if where == "agent" else in_console(sought)) == (sought == "first")

    update_index()
    young = instructions_for(search, None)
    fill(thread, writer, [f"build {number} is 成功" for number in range(2000)])
    for _ in range(30):
        ann.thread_with(ben)
    update_index()
    assert instructions_for(search, None) < young + 600


@sqlite_only
def test_the_watcher_adds_whole_batches_and_the_rest_is_found_all_the_same(ben, thread, writer):
    assert not search_index.keep_up()
    indexing.build()
    fill(thread, writer, ["hay"] * (2 * search_index.BATCH_ROWS) + ["needle"])
    assert [search_index.keep_up() for _ in range(3)] == [True, True, False]
    assert (BODIES.behind(), SUBJECTS.highest_id(), len(found(ben, "needle"))) == (2, 0, 1)


@sqlite_only
def test_building_shows_its_progress_and_is_done_once(thread, writer, monkeypatch, capsys):
    monkeypatch.setattr(indexing, "MANY_ROWS", 10)
    fill(thread, writer, ["hay"] * 39)
    indexing.build()
    indexing.build()
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["0%", "20%", "50%", "70%", "100%"]
    assert BODIES.behind() == 0


@sqlite_only
@pytest.mark.django_db(transaction=True)
def test_a_build_that_runs_out_of_room_leaves_the_rest_to_the_scan(ben, thread, writer, monkeypatch, capsys):
    indexing.build()
    monkeypatch.setattr(indexing, "MANY_ROWS", 100)
    fill(thread, writer, [*(random.Random(seed).randbytes(100).hex() for seed in range(1000)), "needle"])
    ((pages,),), ((most,),) = dialect.rows("PRAGMA page_count"), dialect.rows("PRAGMA max_page_count")
    try:
        dialect.rows(f"PRAGMA max_page_count = {pages}")
        indexing.build()
        assert "is full" in capsys.readouterr().err and BODIES.behind() > 0 and len(found(ben, "needle")) == 1
        dialect.rows(f"PRAGMA max_page_count = {most}")
        indexing.build()
        assert BODIES.behind() == 0 and len(found(ben, "needle")) == 1
    finally:
        dialect.rows(f"PRAGMA max_page_count = {most}")
        for index in (BODIES, SUBJECTS):
            dialect.rows(f"DROP TABLE {index.name}_terms")
            dialect.rows(f"DROP TABLE {index.name}")


@sqlite_only
def test_a_sqlite_without_the_tokenizer_scans(ben, thread, writer, monkeypatch):
    run = search_index.rows
    monkeypatch.setattr(search_index, "rows", lambda sql, *more: run(sql.replace("'trigram ", "'unknown "), *more))
    indexing.build()
    assert BODIES.highest_id() is None and not search_index.keep_up() and len(found(ben, "first")) == 1


@sqlite_only
def test_a_prune_leaves_no_trigram_of_what_it_removed(ann, ben, thread):
    secret = ann.write(thread, "秘密の合言葉")
    ben.ack(throughMessageId=secret, discard=True)
    kept = ann.write(thread, "kept")
    update_index()

    def is_stored():
        with transaction.atomic():  # FTS5 writes out at a savepoint
            return any("密の".encode() in block for (block,) in dialect.rows(f"SELECT block FROM {BODIES.name}_data"))

    assert is_stored()
    pruning.prune(days=0)
    assert not is_stored() and found(ben, "kept") == [kept]


@pytest.mark.skipif(not dialect.POSTGRES, reason="needs PostgreSQL")
@pytest.mark.django_db(transaction=True)
def test_postgres_builds_it_with_progress_and_scans_while_the_user_may_not(ben, thread, writer, monkeypatch, capsys):
    monkeypatch.setattr(indexing, "MANY_ROWS", 10)
    fill(thread, writer, ["hay"] * 39)
    try:
        dialect.rows("SET default_transaction_read_only = on")
        indexing.build()
        assert not BODIES.exists() and len(found(ben, "first")) == 1
        connection.close()
        indexing.build()
        assert capsys.readouterr().err.endswith("100%\n") and len(BODIES.candidates("FIRST").ids) == 1
    finally:
        connection.close()
        dialect.rows("DROP EXTENSION IF EXISTS pg_trgm CASCADE")
