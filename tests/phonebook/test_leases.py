import time

import pytest

from tests.in_process import START, refused
from trunkline_core import clock, dialect
from trunkline_core.clock import SECOND


def take(agent, **fields):
    return agent.lease_take(**{"name": "ci/runner", **fields})["lease"]


def release(agent, **fields):
    return agent.lease_release(name="ci/runner", **fields)["released"]


def test_a_free_lease_is_taken_for_15_minutes(ann, ben):
    lease = take(ann, note="upgrading")
    assert lease == {
        "name": "ci/runner",
        "holder": "ann",
        "note": "upgrading",
        "expiresAt": START + 900_000,
        "fence": 1,
        "waiting": [],
    }
    assert ben.lease_list() == {"leases": [lease]}


@pytest.mark.parametrize("verb", [take, release])
def test_a_held_lease_names_its_holder_and_note(ann, ben, verb):
    lease = take(ann, note="upgrading", ttlSeconds=60)
    with refused("LEASE_HELD", "ann", "upgrading", "60 s") as refusal:
        verb(ben)
    assert refusal.value.details == {"lease": lease}
    assert ann.lease_list() == {"leases": [lease]}


def test_taking_ones_own_renews_it_and_keeps_fence_and_note(office, ann):
    lease = take(ann, note="upgrading")
    office.later(SECOND)
    assert take(ann, ttlSeconds=5) == {**lease, "expiresAt": START + 6 * SECOND}
    assert take(ann, note="nearly done")["note"] == "nearly done"


def test_a_lease_ends_at_its_time(office, ann, ben):
    take(ann, ttlSeconds=5)
    office.later(5 * SECOND - 1)
    with refused("LEASE_HELD", "1 s"):
        take(ben)
    office.later(1)
    assert ben.lease_list() == {"leases": []}
    assert take(ben)["holder"] == "ben"


ENDINGS = {
    "release": lambda office, ann: release(ann, claim="run"),
    "expiry": lambda office, ann: office.later(900 * SECOND),
    "revoke": lambda office, ann: office.revoke(name="ann"),
    "operator": lambda office, ann: office.force_release(name="ci/runner"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_next_holder_gets_a_higher_fence_and_nothing_of_the_last(office, ann, ben, ending):
    take(ann, note="upgrading", claim="run")
    ENDINGS[ending](office, ann)
    assert ben.lease_list() == {"leases": []}
    lease = take(ben)
    assert (lease["holder"], lease["fence"], lease["note"]) == ("ben", 2, None)
    assert release(ben)


@pytest.mark.parametrize("ending", ["release", "expiry", "operator"])
def test_a_fence_renews_only_its_own_tenure(office, ann, ending):
    fence = take(ann, claim="run")["fence"]
    assert take(ann, claim="run", fence=fence)["fence"] == fence
    ENDINGS[ending](office, ann)
    with refused("LEASE_LOST"):
        take(ann, claim="run", fence=fence)
    assert take(ann, claim="run")["fence"] == fence + 1
    with refused("LEASE_LOST"):
        take(ann, claim="run", fence=fence)


@pytest.mark.parametrize("verb", [take, release])
def test_a_claim_keeps_out_even_the_same_agent(ann, ben, verb):
    lease = take(ann, claim="run")
    for agent, claim in ((ann, {}), (ann, {"claim": "other"}), (ben, {"claim": "run"})):
        with refused("LEASE_HELD"):
            verb(agent, **claim)
    assert take(ann, claim="run") == lease


def test_releasing_a_free_lease_says_so(office, ann):
    assert not release(ann)
    take(ann)
    assert (release(ann), release(ann)) == (True, False)
    with refused("NOT_FOUND", "nobody holds"):
        office.force_release(name="ci/runner")


def test_names_are_exact_apart_from_spaces_around_them(ann, ben):
    names = ["CI", "ci", "ci/a b", "x" * 200, "构建机"]
    for name in reversed(names):
        take(ann, name=name)
    assert [lease["name"] for lease in ben.lease_list()["leases"]] == names
    with refused("LEASE_HELD"):
        take(ben, name=" ci\r\n")


@pytest.mark.parametrize("name", ["", " ", "x" * 201, "a\nb", "a\x1b[2J", "a\0", "a\u202eb"], ids=ascii)
def test_a_name_is_1_to_200_printable_characters(ann, name):
    with refused("VALIDATION_ERROR", "name"):
        take(ann, name=name)


@pytest.mark.skipif(not dialect.POSTGRES, reason="SQLite has no clock of its own")
def test_leases_run_on_the_databases_clock(ann, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(clock, "now", lambda: 0)
    before = time.time() * SECOND
    assert before - 1 <= take(ann)["expiresAt"] - 900 * SECOND <= time.time() * SECOND + 1


def test_an_agent_holds_only_so_many(ann, ben):
    for number in range(200):
        take(ann, name=f"file/{number}")
    with refused("VALIDATION_ERROR", "200", "release"):
        take(ann)
    assert take(ann, name="file/0")["fence"] == take(ben)["fence"] == 1
