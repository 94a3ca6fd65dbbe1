import json
import sys

import pytest

from tests.proxy import html_page
from tests.rig import free_port


def failures(machine, **options):
    done = machine.run("doctor", "--json", **options)
    report = json.loads(done.stdout)
    failed = {check["check"]: check["message"] for check in report["checks"] if check["status"] == "fail"}
    assert (done.returncode, report["ok"]) == ((1, False) if failed else (0, True))
    return failed


def test_steps_left_to_the_person_and_missing_harnesses_are_notes(bobs_machine):
    for harness in ("claude", "codex", "gemini", "cursor"):
        bobs_machine.ok("setup", harness)

    report = bobs_machine.ok("doctor", cwd=bobs_machine.folder("project/src"), PATH=str(bobs_machine.home))

    assert "ok   token: accepted as bob" in report
    assert "lists 15 tools" in report
    assert "ok   codex: .codex/hooks.json has the hooks" in report
    assert "note codex: codex is not installed" in report
    assert "trust the hooks" in report
    assert "tl_" not in report


def test_no_profile(machine):
    assert "trunkline join" in failures(machine)["profile"]


def test_a_server_that_is_down(machine):
    failed = failures(machine, TRUNKLINE_URL=f"http://127.0.0.1:{free_port()}", TRUNKLINE_TOKEN="tl_x")
    assert list(failed) == ["server"]
    assert "trunkline serve" in failed["server"]


def test_a_refused_token(machine, server):
    assert "admin rotate" in failures(machine, TRUNKLINE_URL=server.url, TRUNKLINE_TOKEN="tl_x")["token"]


def test_a_proxy_that_passes_on_no_mcp(bobs_machine, proxy):
    proxy.choose = lambda request: html_page(404) if request.target == "/mcp" else None
    assert list(failures(bobs_machine)) == ["mcp"]


def test_a_proxy_variable_that_diverts_the_traffic_is_sent_no_token(machine, bob, proxy):
    assert failures(machine, HTTP_PROXY=proxy.url, **bob.env) == {}
    failed = failures(machine, HTTP_PROXY=proxy.url, TRUNKLINE_URL="http://phone.invalid", TRUNKLINE_TOKEN=bob.token)
    assert "add phone.invalid to NO_PROXY" in failed["proxy"]
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda settings: settings["hooks"].pop("AfterAgent"), "a hook is missing for AfterAgent"),
        (lambda settings: settings.pop("mcpServers"), "the MCP entry is missing"),
        (lambda settings: settings["mcpServers"]["trunkline"].update(command="/old/trunkline"), "which is gone"),
        (lambda s: s["hooks"]["AfterTool"][0]["hooks"][0].update(command="/old/trunkline hook gemini"), "is gone"),
        (lambda s: s["hooks"]["AfterTool"][0]["hooks"][0].update(command="/o'neil/trunkline hook gemini"), "quote"),
    ],
)
def test_a_spoiled_setup_is_cured_by_what_doctor_says(bobs_machine, spoil, fault):
    bobs_machine.ok("setup", "gemini")
    settings = bobs_machine.settings(".gemini/settings.json")
    spoil(settings)
    bobs_machine.write(".gemini/settings.json", json.dumps(settings))

    message = failures(bobs_machine)["gemini"]

    assert fault in message
    bobs_machine.ok(*message.split("run: trunkline ")[1].split())
    assert failures(bobs_machine) == {}


def test_comments_that_gemini_allows_are_no_failure(bobs_machine):
    bobs_machine.ok("setup", "gemini")
    bobs_machine.write(".gemini/settings.json", b"// mine\n" + bobs_machine.project_files()[".gemini/settings.json"])
    assert "has comments, so it was not checked" in bobs_machine.ok("doctor")


def test_a_bad_wake_limit(bobs_machine):
    assert "whole number" in failures(bobs_machine, TRUNKLINE_WAKES_PER_HOUR="many")["wakes"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs file modes")
def test_tokens_that_others_can_read(bobs_machine):
    bobs_machine.profiles_file().chmod(0o644)
    assert "chmod 600" in failures(bobs_machine)["profile"]
