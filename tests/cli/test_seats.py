"""How sessions look to the command."""

import pytest

from tests.cli.support import out
from tests.phonebook.seating import Machine


@pytest.fixture
def laptop(office):
    return Machine(office, "laptop")


def test_the_phonebook_shows_role_presence_and_place(laptop, ann):
    laptop.session(branch="main", wakeable=True)
    laptop.session(harness="codex", presence="working")
    invited, idle, working = (line.split("  ")[3:] for line in out(ann.cli("phonebook")))
    place = ['machine="laptop"', 'folder="/work/shop"']
    assert idle == ["roles=shop", "presence=idle", "wakeable=true", *place, 'branch="main"']
    assert working == ["roles=shop", "presence=working", *place] and invited == []


def test_a_send_says_that_its_peer_is_away_and_who_is_live(laptop, ann):
    laptop.session().end()
    note = "note: shop-claude is away; its mail waits."
    assert out(ann.cli("call", "shop-claude", "--subject", "s", "-m", "hi"))[-1] == f"{note} Nobody in its role is live"
    live = laptop.session(harness="codex")
    assert out(ann.cli("send", "--to", "shop-claude", "-m", "hi"))[-1] == f"{note} Live in its role: shop-codex"
    assert "away" not in ann.cli("call", live.name, "--subject", "s", "-m", "hi").out
