"""Which seat a session gets, and what it is called."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonebook import names, seat_names
from phonebook.models import Agent, Conversation
from tests.in_process import bodies, refused
from trunkline_core import clock, limits


def leave_mail(sender, seat, body="for tomorrow"):
    sender.call(to=seat.name, subject="job", body=body)


def test_a_seat_is_named_after_its_repository_and_harness(laptop):
    sessions = [laptop.session(), laptop.session(), laptop.session(harness="codex")]
    sessions.append(laptop.session("/tmp/fix", repository="/work/shop"))
    assert [session.name for session in sessions] == ["shop-claude", "shop-claude-2", "shop-codex", "shop-claude-3"]
    assert [session.seated["roles"] for session in sessions] == [["shop"]] * 4


def test_a_session_is_one_agent_wherever_it_asks_from(laptop):
    session = laptop.session()
    assert session.seated["fresh"]
    assert session.again(folder="/elsewhere", conversation="after /clear") == session.seated | {"fresh": False}


@pytest.mark.parametrize(
    ("folder", "name", "role"),
    [
        ("/work/My Shop (old)", "my-shop-old-claude", "my-shop-old"),
        ("/work/Café_v2.js/", "cafe-v2-js-claude", "cafe_v2.js"),
        ("/work/.dotfiles", "dotfiles-claude", "dotfiles"),
        ("/work/商店", "repo-claude", "repo"),
        ("/work/x", "x-claude", "x"),
        ("/", "repo-claude", "repo"),
        ("C:\\Users\\me\\Shop", "shop-claude", "shop"),
        ("/work/" + "a" * 200, "a" * 24 + "-claude", "a" * 40),
    ],
)
def test_any_folder_gives_a_name(laptop, folder, name, role):
    seated = laptop.session(folder).seated
    assert (seated["name"], seated["roles"]) == (name, [role])


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(st.sampled_from("/\\-._ aZ9é商\n") | st.characters(), max_size=120), st.text(max_size=40))
def test_all_made_names_are_valid(path, host):
    machine = seat_names.machine_name(host, taken={"local"})
    names.require_usable(machine)
    for label, _ in zip(seat_names.labels(path), range(4), strict=False):
        assert names.ROLE.fullmatch(label)
        for name, _ in zip(seat_names.seat_names(label, "h" * 10, machine), range(11), strict=False):
            names.require_usable(name)


def test_repositories_of_one_name_get_different_names_and_roles(laptop):
    seated = [laptop.session(path).end().seated for path in ("/work/shop", "/client/shop", "/old/client/shop")]
    assert [(seat["name"], *seat["roles"]) for seat in seated] == [
        ("shop-claude", "shop"),
        ("client-shop-claude", "client-shop"),
        ("shop-2-claude", "shop-2"),
    ]
    assert laptop.session("/client/shop").name == "client-shop-claude"


def test_a_repository_keeps_its_seats_when_it_is_moved_or_cloned_afresh(laptop):
    laptop.session(repositoryId="first").end()
    assert laptop.session("/new/store", repositoryId="first").end().name == "shop-claude"
    assert laptop.session("/new/store", repositoryId="second").name == "shop-claude"


def test_a_hundred_sessions_in_a_row_make_one_agent(laptop):
    for number in range(110):
        laptop.session(conversation=str(number)).end()
    assert [agent.name for agent in Agent.objects.all()] == ["shop-claude"]
    assert Conversation.objects.count() == 100


def test_the_next_session_takes_the_seat_with_mail_first(laptop, ann):
    _, second = [session.end() for session in (laptop.session(), laptop.session())]
    leave_mail(ann, second)
    assert bodies(laptop.session().mail()) == ["for tomorrow"]
    assert laptop.session().name == "shop-claude"


def test_another_worktree_gets_a_free_seat_but_not_its_mail(laptop, ann):
    laptop.session().end()
    moved = laptop.session("/tmp/fix", repository="/work/shop").end()
    assert (moved.name, moved.seen_by(ann)["folder"]) == ("shop-claude", "/tmp/fix")
    leave_mail(ann, moved)
    assert laptop.session().end().name == "shop-claude-2"
    assert laptop.session("/tmp/fix", repository="/work/shop").name == "shop-claude"


def test_a_headless_run_gets_waiting_mail_only_by_name(laptop, ann):
    assert laptop.session().end().name == laptop.session(headless=True).end().name
    ann.call(to="shop-claude", subject="job", body="for a person's session")
    assert laptop.session(headless=True).mail() == []
    assert len(laptop.session(headless=True, name="shop-claude").mail()) == 1


def test_a_resumed_session_gets_its_own_seat_if_that_is_free(laptop, ann):
    first, _ = [session.end() for session in (laptop.session(), laptop.session(conversation="mine"))]
    leave_mail(ann, first)
    laptop.session(name="shop-claude-2", conversation="another's, in between").end()
    assert laptop.session(conversation="mine").name == "shop-claude-2"
    assert laptop.session(conversation="mine").name == "shop-claude"


def test_a_resumed_session_gives_back_the_seat_that_its_relay_took_first(laptop, ann):
    for session in (laptop.session(), laptop.session(conversation="mine")):
        session.end()
    relay = laptop.session()
    assert (relay.name, relay.again(conversation="mine")["name"]) == ("shop-claude", "shop-claude-2")
    assert relay.again()["name"] == "shop-claude-2"
    assert relay.seen_by(ann)["presence"] == "away"
    with refused("UNAUTHORIZED"):
        relay.keep()


def test_status_and_roles_last_through_a_resume_but_not_into_another_session(laptop, ann):
    first = laptop.session(conversation="mine")
    first.checkin(status="reviewing", roles=["reviewer"])
    first.end()
    for conversation, expected in (("mine", ("reviewing", ["reviewer", "shop"])), ("new", (None, ["shop"]))):
        entry = laptop.session(conversation=conversation).end().seen_by(ann)
        assert (entry["status"], entry["roles"]) == expected


def test_a_checkin_keeps_the_repositorys_role_until_it_clears_all(laptop):
    session = laptop.session()
    steps = [session.checkin(roles=roles).get("roles") for roles in (["a"], ["b"], [], ["c"])]
    assert steps == [["a", "shop"], ["b", "shop"], None, ["c"]]


def test_a_name_and_roles_can_be_chosen(laptop):
    lead = laptop.session(name=" Lead ", role="@Reviewer, tester").end()
    assert (lead.name, lead.seated["roles"]) == ("lead", ["reviewer", "tester"])
    assert laptop.session().name == "shop-claude"
    assert laptop.session(harness="codex", name="lead").seated["roles"] == ["shop"]


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("shop-claude", "NAME_TAKEN", "held by a live session"),
        ("blog-claude", "NAME_TAKEN", '"/work/blog"'),
        ("theirs", "NAME_TAKEN", "another machine's"),
        ("ann", "NAME_TAKEN", "invited agent's"),
        ("shop-shell", "NAME_TAKEN", "plain terminals"),
        ("operator", "NAME_TAKEN", "the person"),
        ("no spaces", "VALIDATION_ERROR", "TRUNKLINE_NAME"),
    ],
)
def test_a_name_that_is_not_to_be_had_is_refused(laptop, desktop, ann, name, code, words):
    laptop.session()
    laptop.session(harness="shell")
    laptop.session("/work/blog").end()
    desktop.session(name="theirs").end()
    with refused(code, words):
        laptop.session(name=name)


def test_plain_terminals_share_a_seat_with_no_role_and_no_presence(laptop, ann):
    one, other = laptop.session(harness="shell"), laptop.session("/tmp/fix", "shell", repository="/work/shop")
    assert (one.name, one.token, one.seated["holdSeconds"]) == ("shop-shell", other.token, 0)
    assert not one.end().keep()
    assert one.seen_by(ann)["roles"] == [] and "presence" not in one.seen_by(ann)


def test_a_terminal_acts_as_a_named_seat_only_while_no_session_holds_it(laptop):
    terminal = laptop.session(harness="shell", name="lead")
    session = laptop.session(name="lead")
    with refused("UNAUTHORIZED"):
        terminal.post("/leases", name="ci")
    with refused("NAME_TAKEN", "live session"):
        terminal.again()
    session.end()
    assert laptop.session(harness="shell", name="lead").post("/leases", name="ci")["lease"]["holder"] == "lead"


def test_a_strangers_name_gets_the_machines_added(office, laptop, desktop):
    office.hire("blog-claude")
    laptop.session().end()
    sessions = [desktop.session(), desktop.session(), desktop.session("/work/blog")]
    assert [session.name for session in sessions] == [
        "shop-claude-desktop",
        "shop-claude-desktop-2",
        "blog-claude-desktop",
    ]
    assert sessions[0].seated["roles"] == ["shop"]


@pytest.mark.parametrize(("origin", "role"), [("host/ours/shop", "shop"), ("host/theirs/shop", "work-shop")])
def test_two_machines_share_a_role_unless_their_origins_differ(laptop, desktop, origin, role):
    laptop.session(origin="host/ours/shop")
    assert desktop.session(origin=origin).seated["roles"] == [role]


def test_a_machines_seats_are_limited(office, laptop, desktop, monkeypatch):
    monkeypatch.setattr(limits, "SEATS_PER_MACHINE", 10)
    sessions = [laptop.session() for _ in range(limits.SEATS_PER_MACHINE)]
    with refused("FORBIDDEN", "10 seats", "admin revoke"):
        laptop.session()
    desktop.session()
    assert sessions[7].end().name == laptop.session().name
    office.revoke(name=sessions[9].name)
    assert laptop.session().name == sessions[9].name


def test_at_the_limit_a_long_unused_seat_without_mail_makes_room(office, laptop, ann, monkeypatch):
    monkeypatch.setattr(limits, "SEATS_PER_MACHINE", 3)
    for folder in ("mail", "old"):
        laptop.session(f"/work/{folder}").end()
    ann.call(to="mail-claude", subject="job", body="keep this")
    office.later(6 * clock.DAY)
    laptop.session("/work/recent").end()
    with refused("FORBIDDEN", "3 seats"):
        laptop.session("/work/new")

    office.later(2 * clock.DAY)

    assert laptop.session("/work/new").name == "new-claude"
    assert {each["name"] for each in ann.phonebook()["agents"]} >= {"mail-claude", "recent-claude", "new-claude"}
    with refused("FORBIDDEN", "3 seats"):
        laptop.session("/work/old")
