import json
import sys

import pytest

from tests.proxy import Proxy
from tests.rig import free_port


def test_the_line_that_invite_prints_puts_an_agent_on_the_phone(machine, server, alice):
    invited = server.run("admin", "invite", "--name", "pinned")
    line = invited.err[invited.err.index("trunkline join") :].splitlines()[0].split()

    said = machine.ok(*line[1:])

    assert "tl_" not in said
    machine.ok("call", "alice", "--subject", "hello", "-m", "from below", cwd=machine.folder("project/src/deep"))
    assert [(m["sender"], m["body"]) for m in alice.inbox()["messages"]] == [("pinned", "from below")]
    assert machine.project_files() == {"src": False, "src/deep": False}
    if sys.platform != "win32":
        assert machine.profiles_file().stat().st_mode & 0o777 == 0o600


def test_a_pinned_invite_needs_no_name(machine, server):
    machine.ok("join", server.url, "--invite", server.secret("invite", "--name", "nameless"))
    assert machine.whoami() == "nameless"


def test_an_invite_is_not_spent_when_the_profile_cannot_be_saved(machine, server, tmp_path):
    line = ("join", server.url, "--invite", server.secret("invite"), "--name", "Patient")
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(("HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"), str(tmp_path / "file"))

    assert "cannot save" in machine.refused(*line, **nowhere)

    machine.ok(*line)
    assert machine.whoami() == "patient"


def test_a_pasted_token_and_url_are_cleaned(machine, server, bob):
    machine.ok("join", f" {server.url.upper()}/ ", "--token", "-", stdin=f"\ufeff {bob.token} \r\n")
    assert json.loads(machine.ok("whoami", "--json"))["url"] == server.url
    assert machine.ok("inbox") == "no voicemail\n"


@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["words", "json"])
def test_what_add_and_rotate_print_can_be_piped_in(machine, server, flags):
    first, second = (f"{name}{len(flags)}" for name in ("piped-a", "piped-b"))
    for verb, name in (("add", first), ("add", second), ("rotate", second)):
        machine.ok("join", server.url, "--token", "-", stdin=server.run("admin", verb, name, *flags).out)

    machine.ok("call", second, "--as", first, "--subject", "build 42", "-m", "Is the runner free?")

    assert "Is the runner free?" in machine.ok("listen", "--as", second)


def test_stdin_with_no_token_or_several_saves_nothing(machine, server):
    both = "".join(server.run("admin", "add", name).out for name in ("one-of-two", "two-of-two"))

    assert "no token came" in machine.refused("join", server.url, "--token", "-")
    assert "holds 2 tokens" in machine.refused("join", server.url, "--token", "-", stdin=both)
    assert "trunkline join" in machine.refused("whoami")


def test_a_wrong_token_saves_nothing(machine, server, bob):
    assert "UNAUTHORIZED" in machine.refused("join", server.url, "--token", "-", stdin="tl_wrong")
    assert "is bob's" in machine.refused("join", server.url, "--token", "-", "--name", "carol", stdin=bob.token)
    assert "trunkline join" in machine.refused("whoami")


@pytest.mark.parametrize("args", [[], ["URL"], ["--invite", "x"], ["URL", "--token", "tl_secret"]])
def test_an_incomplete_line_says_what_to_give(machine, args):
    error = machine.refused("join", *args)
    assert "--token -" in error
    assert "tl_secret" not in error


def test_a_second_join_leaves_the_folder_with_its_agent_until_asked(machine, alice, bob):
    machine.join(alice)

    said = machine.join(bob)

    assert "stays with alice" in said
    assert (machine.whoami(), machine.whoami("--as", "BOB")) == ("alice", "bob")
    assert "(it was alice)" in machine.ok("join", "--as", "bob")
    assert machine.whoami() == "bob"


def test_join_names_a_harness_that_keeps_another_agent(machine, alice, bob):
    machine.join(alice, cwd=machine.folder("first"))
    machine.ok("setup", "claude")  # before this folder's own join, so it gets the only profile

    said = machine.join(bob)

    assert "claude here stays with alice; to change that: trunkline setup claude --as bob" in said
    assert machine.whoami(CLAUDECODE="1") == "alice"
    machine.ok("setup", "claude", "--as", "bob")
    assert "stays" not in machine.join(bob)


def test_the_nearest_folder_wins_and_join_says_so(machine, alice, bob):
    inner = machine.folder("project/inner")
    machine.join(alice)
    assert "(it was alice)" in machine.join(bob, cwd=inner)
    assert machine.whoami(cwd=machine.folder("project/inner/most")) == "bob"
    assert machine.whoami(cwd=machine.folder("project/inner-too")) == "alice"


def test_the_order_is_flag_variables_folder_only_profile(machine, alice, bob, carol):
    elsewhere = machine.folder("elsewhere")
    machine.join(alice)
    assert machine.whoami(cwd=elsewhere) == "alice"
    machine.join(bob, cwd=machine.folder("other"))

    assert machine.whoami() == "alice"
    assert machine.whoami(**carol.env) == "carol"
    assert machine.whoami("--as", "bob", **carol.env) == "bob"
    assert "--as alice or --as bob" in machine.refused("inbox", cwd=elsewhere)
    assert "--as alice or --as bob" in machine.refused("inbox", "--as", "nobody")


def test_a_saved_token_goes_to_no_other_server(machine, server, bob, proxy):
    machine.join(bob)

    assert "TRUNKLINE_TOKEN is not" in machine.refused("inbox", TRUNKLINE_URL=proxy.url)
    machine.ok("inbox", "--as", "bob", TRUNKLINE_URL=proxy.url)
    machine.ok("inbox", TRUNKLINE_URL=f"{server.url}/")

    assert proxy.requests == []


def test_one_variable_alone_names_the_other(machine):
    assert "TRUNKLINE_URL is not" in machine.refused("inbox", TRUNKLINE_TOKEN="tl_x")
    assert "TRUNKLINE_TOKEN is not" in machine.refused("inbox", TRUNKLINE_URL=f"http://127.0.0.1:{free_port()}")


def test_one_name_on_two_servers_is_never_guessed(machine, server, bob):
    with Proxy(server.url) as second:
        machine.join(bob)
        machine.join(bob, second.url)
        full = f"bob@{second.url.removeprefix('http://')}"

        assert full in machine.refused("inbox", "--as", "bob")
        assert json.loads(machine.ok("whoami", "--json", "--as", full))["url"] == second.url


def test_each_harness_and_its_shell_have_their_own_agent(machine, alice, bob, carol):
    for agent in (alice, bob, carol):
        machine.join(agent)
    machine.ok("setup", "claude", "--as", "bob")
    machine.ok("setup", "codex", "--as", "carol")

    assert machine.whoami() == "alice"
    assert machine.whoami(CLAUDECODE="1", cwd=machine.folder("project/src")) == "bob"
    assert machine.whoami(CODEX_THREAD_ID="t") == "carol"
    assert machine.whoami(GEMINI_CLI="1") == "alice"
    assert "--as" in machine.refused("whoami", CLAUDECODE="1", CODEX_THREAD_ID="t")
    written = b"".join(content for content in machine.project_files().values() if content)
    assert not any(word in written for word in (b"bob", b"carol", b"tl_"))
    machine.ok("setup", "claude", "--remove")
    assert machine.whoami(CLAUDECODE="1") == "alice"


def test_joins_at_the_same_time_lose_no_token(machine, alice, bob, carol, pool):
    list(pool.map(machine.join, (alice, bob, carol)))
    assert [machine.whoami("--as", name) for name in ("alice", "bob", "carol")] == ["alice", "bob", "carol"]


def test_a_damaged_profile_file_is_named_and_kept(machine, bob):
    machine.join(bob)
    machine.profiles_file().write_text('{"profiles": [')

    assert "profiles.json is damaged" in machine.refused("inbox")
    assert "damaged" in machine.refused("join", bob.server.url, "--token", "-", stdin=bob.token)
    assert machine.profiles_file().read_text() == '{"profiles": ['
