"""`trunkline setup --notify`."""

import json
import os
from unittest.mock import patch

import pytest

from tests.admin.support import owner_only, refusal
from tests.operator_mail.conftest import SECRET
from tests.rig import INHERITED, Server, eventually
from trunkline import local
from trunkline.identity import machine

URL = f"json://127.0.0.1:4/{SECRET}"


@pytest.fixture
def setup(office, monkeypatch):
    """Runs it with no server behind it."""
    monkeypatch.setattr(local, "start", lambda: None)
    return lambda *args: office.cli("setup", *args, PATH="")


def saved(office):
    with patch.dict(os.environ, HOME=str(office.folder), clear=True):
        return local.variables()


def test_it_saves_replaces_and_ends_them_and_prints_no_url(office, setup):
    runs = [setup("--notify", URL, "--dry-run")]
    assert list(office.folder.iterdir()) == []
    runs.append(setup("--notify", f" {URL} ", "--notify", f"{URL}2", "--notify-excerpt"))
    assert saved(office) == {"TRUNKLINE_NOTIFY": f"{URL} {URL}2", "TRUNKLINE_NOTIFY_EXCERPT": "1"}
    runs += [setup("--notify", URL), setup()]
    assert saved(office) == {"TRUNKLINE_NOTIFY": URL}
    runs.append(setup("--notify", "OFF"))
    assert saved(office) == {}
    assert [(run.returncode, SECRET in run.out + run.err) for run in runs] == [(0, False)] * len(runs)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--notify", URL, "--notify", f"nonesuch://{SECRET}"], "cannot use URL 2"),
        (["--notify", SECRET], "ntfy://TOPIC"),
        (["--notify", ""], "ntfy://TOPIC"),
        (["--notify", URL, "--remove"], "--notify off"),
        (["--notify-excerpt"], "give both"),
    ],
)
def test_a_mistake_changes_nothing(office, setup, args, cause):
    line = refusal(setup(*args))
    assert cause in line and SECRET not in line
    assert list(office.folder.iterdir()) == []


def test_a_machine_that_has_joined_is_sent_to_its_server(office, setup):
    with patch.dict(os.environ, HOME=str(office.folder), clear=True):
        machine.save(machine.Machine("laptop", office.url, "tlm_key"))
    assert "set TRUNKLINE_NOTIFY for that server" in refusal(setup("--notify", URL))


def test_the_local_server_then_tells_of_a_question_which_the_person_answers(tmp_path, receiver):
    shell = Server(tmp_path, TRUNKLINE_DB="")
    shell.env = {**INHERITED, "HOME": str(tmp_path)}
    try:
        assert "notifications are on" in shell.run("setup", "--user", "claude", "--notify", receiver.url).out
        assert shell.run("admin", "notify-test").returncode == 0 and len(receiver.told) == 1
        shell.env |= {"TRUNKLINE_URL": local.URL, "TRUNKLINE_TOKEN": shell.secret("add", "ann")}
        asked = shell.run("ask", "operator", "-m", "Deploy now?", "--choice", "yes", "--choice", "no", "--wait", 0)
        assert "sent #1" in asked.out, asked.err
        assert eventually(lambda: receiver.told[1:], 20) == ["1 message for you from ann. Run: trunkline admin inbox"]
        (question,) = json.loads(shell.run("admin", "inbox", "--json").out)["messages"]
        shell.run("admin", "reply", question["id"], "-m", question["choices"][0])
        assert "| yes\n" in shell.run("wait").out
    finally:
        shell.run("setup", "--remove")
    holders = [file for file in tmp_path.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]
    assert [(file.name, owner_only(file)) for file in holders] == [("local.json", True)]
