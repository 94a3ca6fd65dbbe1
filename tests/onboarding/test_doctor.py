import json
import sys

import pytest

from tests.proxy import html_page
from tests.rig import free_port
from trunkline.harness.offline import offer


@pytest.fixture
def machine(in_process_machine):
    return in_process_machine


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
    assert f"lists {len(offer()['tools'])} tools" in report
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


def test_hooks_that_cannot_keep_their_state(bobs_machine):
    blocked = str(bobs_machine.write("../a-file", ""))
    assert failures(bobs_machine, XDG_STATE_HOME=blocked) == {}  # there are no hooks yet
    bobs_machine.ok("setup", "claude")
    assert f"cannot keep their state in {blocked}" in failures(bobs_machine, XDG_STATE_HOME=blocked)["state"]


def test_a_paused_agent(machine, server):
    agent = server.agent()
    server.run("admin", "pause", agent.name, "--reason", "too chatty").check_returncode()

    message = failures(machine, **agent.env)["paused"]

    assert "too chatty" in message
    server.run(*message.split("run: trunkline ")[1].split()).check_returncode()
    assert failures(machine, **agent.env) == {}


def test_a_server_that_cannot_say_who_is_paused(bobs_machine, proxy):
    proxy.choose = lambda r: html_page(404) if (r.method, r.target) == ("GET", "/api/agents/me") else None
    assert failures(bobs_machine) == {}
    assert any(b" 404 " in request.reply for request in proxy.requests)


@pytest.mark.parametrize(
    ("harness", "name", "content", "setting"),
    [
        ("claude", "../.claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("claude", "../.claude/settings.json", '{"disabledMcpjsonServers": ["trunkline"]}', "disabledMcpjson"),
        ("claude", ".claude/settings.json", '{"deniedMcpServers": [{"serverName": "trunkline"}]}', "deniedMcp"),
        ("claude", ".claude/settings.json", '{"permissions": {"deny": ["mcp__trunkline"]}}', "permissions.deny"),
        ("claude", "../.claude.json", '{"projects": {"HERE": {"disabledMcpServers": ["trunkline"]}}}', "projects"),
        ("codex", "../.codex/config.toml", "features.hooks = false", "features.hooks"),
        ("codex", "../.codex/config.toml", "mcp_servers.trunkline.enabled = false", "mcp_servers.trunkline"),
        ("codex", "../.codex/config.toml", 'projects."HERE".trust_level = "untrusted"', "projects"),
        ("codex", "../.codex/config.toml", 'hooks.state."HERE/.codex/hooks.json:stop:0:1".enabled = false', "hooks"),
        ("gemini", "../.gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ("gemini", "../.gemini/settings.json", '{"hooksConfig": {"disabled": ["trunkline"]}}', "hooksConfig.dis"),
        ("gemini", "../.gemini/settings.json", '{"mcp": {"excluded": ["trunkline"]}}', "mcp.excluded"),
        ("gemini", "../.gemini/settings.json", '{"mcp": {"allowed": ["db"]}}', "mcp.allowed"),
        ("gemini", "../.gemini/mcp-server-enablement.json", '{"trunkline": {"enabled": false}}', "trunkline.enabled"),
    ],
)
def test_a_setting_that_switches_the_phone_off_is_named_with_its_file(bobs_machine, harness, name, content, setting):
    bobs_machine.ok("setup", harness)
    path = bobs_machine.write(name, content.replace("HERE", bobs_machine.project.as_posix()))
    message = failures(bobs_machine)[harness]
    assert message.startswith(setting)
    assert f" in {path.resolve()} switches " in message


def test_the_project_outranks_the_users_settings_wherever_those_are(bobs_machine):
    bobs_machine.ok("setup", "claude")
    moved = str(bobs_machine.write("../moved/settings.json", '{"disableAllHooks": true}').resolve().parent)
    assert list(failures(bobs_machine, CLAUDE_CONFIG_DIR=moved)) == ["claude"]
    bobs_machine.write(".claude/settings.json", '{"disableAllHooks": false, "disabledMcpjsonServers": ["db"]}')
    assert failures(bobs_machine, CLAUDE_CONFIG_DIR=moved) == {}


def test_settings_that_cannot_be_read_are_a_note(bobs_machine):
    bobs_machine.ok("setup", "codex")
    bobs_machine.write("../.codex/config.toml", "model = big")
    assert "config.toml was not checked: it is not valid TOML" in bobs_machine.ok("doctor")


def test_a_wrapped_hook_is_healthy_until_its_command_is_gone(bobs_machine):
    bobs_machine.ok("setup", "gemini")
    settings = bobs_machine.settings(".gemini/settings.json")
    hook = settings["hooks"]["AfterTool"][0]["hooks"][0]
    hook["command"] = f"A=1 {hook['command']} 2>>log"
    bobs_machine.write(".gemini/settings.json", json.dumps(settings))
    assert failures(bobs_machine) == {}

    hook["command"] = "A=1 /old/trunkline hook gemini 2>>log"
    bobs_machine.write(".gemini/settings.json", json.dumps(settings))
    assert "/old/trunkline, which is gone; correct it by hand" in failures(bobs_machine)["gemini"]


def test_an_older_entry_that_withholds_a_variable_in_use(bobs_machine):
    bobs_machine.ok("setup", "gemini")
    assert "does not pass on" not in bobs_machine.ok("doctor", SSL_CERT_FILE="ca.pem")
    settings = bobs_machine.settings(".gemini/settings.json")
    del settings["mcpServers"]["trunkline"]["env"]
    bobs_machine.write(".gemini/settings.json", json.dumps(settings))
    assert "does not pass on SSL_CERT_FILE;" in bobs_machine.ok("doctor", SSL_CERT_FILE="ca.pem")
