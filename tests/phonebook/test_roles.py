import pytest

from tests.in_process import refused


def roles(agent):
    return {entry["name"]: entry["roles"] for entry in agent.phonebook()["agents"]}


def test_a_checkin_replaces_the_roles_only_if_it_names_them(ann, ben):
    assert ann.checkin(roles=["tester", " @Reviewer", "reviewer"])["roles"] == ["reviewer", "tester"]
    ann.checkin(status="busy")
    assert roles(ben) == {"ann": ["reviewer", "tester"], "ben": []}
    assert ann.checkin(roles=["shop.web"])["roles"] == ["shop.web"]
    assert ann.checkin(roles=[]) == {"name": "ann", "status": "busy"}


@pytest.mark.parametrize("given", [["code review"], ["@"], ["x" * 41], ["a\nb"], [f"r{n}" for n in range(17)]])
def test_a_role_that_cannot_be_dialled_is_refused(ann, given):
    with refused("VALIDATION_ERROR", "roles"):
        ann.checkin(roles=given)


def test_an_agent_can_see_that_it_is_paused(office, ann):
    office.pause(name="ann", reason="looping")
    assert ann.whoami() == {"name": "ann", "status": None, "paused": True, "pauseReason": "looping"}
