"""Every listing is one page, which says what is left and how to get it."""

import json
import re

import pytest

from phonebook.models import Agent
from tests.mcp_bridge.test_requests import tool

LONG = "x" * 190


def size(page):
    return len(json.dumps(page, separators=(",", ":"), ensure_ascii=False))


@pytest.fixture
def crowded(ann, ben):
    Agent.objects.bulk_create(
        Agent(name=f"agent-{number:03}", status=LONG, created_at=0, last_seen_at=number) for number in range(200)
    )
    for number in range(80):
        ann.ask(to="ben", subject=LONG, body=f"needle {LONG}")
        ann.lease_take(name=f"lease-{number:02}", note=LONG * 2)


@pytest.mark.parametrize(
    ("name", "arguments", "field", "whole"),
    [
        ("phonebook", {}, "agents", lambda ann: ann.phonebook()),
        ("threads", {"limit": 5000}, "threads", lambda ann: ann.threads()),
        ("lease", {"action": "list"}, "leases", lambda ann: ann.lease_list()),
        ("search", {"text": "needle", "limit": 100}, "messages", lambda ann: ann.search(text="needle", limit=100)),
    ],
)
def test_following_the_hints_gives_all_of_a_listing_once(ann, crowded, name, arguments, field, whole):
    pages = [tool(ann, name, **arguments)]
    while "more" in pages[-1]:
        argument, value = re.search(r"go on with (\w+):(\d+)", pages[-1]["hint"]).groups()
        pages.append(tool(ann, name, **arguments, **{argument: int(value)}))
    keys = [item.get("id") or item["name"] for page in pages for item in page[field]]
    assert keys == [item.get("id") or item["name"] for item in whole(ann)[field]]
    assert len(pages) > 1 and max(map(size, pages)) < 25_000
    assert pages[0]["more"] == len(keys) - len(pages[0][field])


def test_a_snapshot_is_one_page_and_counts_what_it_leaves_out(ann, ben, crowded):
    page = tool(ann, "snapshot")
    totals = [len(page[name]) + page[f"more{name[0].upper()}{name[1:]}"] for name in ("agents", "threads", "leases")]
    assert totals == [202, 80, 80] and len(page["waitingFor"]) + page["moreWaitingFor"] == 80
    assert 18_000 < size(page) < 25_000
    assert all(way in page["hint"] for way in ("`phonebook`", "`threads`", 'lease {action:"list"}', "pending"))
    assert [agent["name"] for agent in page["agents"][:3]] == ["ann", "ben", "agent-199"]
    assert size(tool(ben, "snapshot")) < 30_000 and len(ann.snapshot()["agents"]) == 202


def test_a_wait_lists_one_page_of_what_it_waits_for(ann, crowded):
    page = tool(ann, "wait", waitMs=0)
    assert size(page) < 25_000 and len(page["waitingFor"]) + page["moreWaitingFor"] == 80


@pytest.mark.parametrize("text", ["BEN", "@review", "Deploying"])
def test_the_phonebook_finds_a_name_a_role_or_a_status(ann, ben, text):
    ben.checkin(status="deploying now", roles=["reviewer"])
    assert [agent["name"] for agent in tool(ann, "phonebook", text=text)["agents"]] == ["ben"]
