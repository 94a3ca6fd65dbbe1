import json
import sys
import tomllib
from codecs import BOM_UTF8
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.onboarding.machine import Machine
from tests.rig import INSTALLED
from trunkline.harness import command
from trunkline.harness.kinds import HARNESSES
from trunkline.setup.documents import Document
from trunkline.setup.layout import Layout

THEIR_SERVER = '{"mcpServers": {"db": {"command": "db", "args": ["--key", "s3cret"]}}, "note": "naïve"}'
THEIR_HOOKS = '{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make lint"}]}], "Other": []}}'
THEIRS = {
    "claude": {".mcp.json": THEIR_SERVER, ".claude/settings.local.json": THEIR_HOOKS},
    "codex": {
        ".codex/config.toml": '# ours\nmodel = "big"  # for now\n\n[mcp_servers.db]\ncommand = "db"\n',
        ".codex/hooks.json": THEIR_HOOKS,
        "AGENTS.md": "# Rules\n\nBe kind.",
    },
    "gemini": {".gemini/settings.json": THEIR_SERVER, "GEMINI.md": "Be kind.\n"},
    "cursor": {
        ".cursor/mcp.json": THEIR_SERVER,
        ".cursor/hooks.json": '{"version":1,"hooks":{"stop":[{"command":"x"}]}}',
    },
    "opencode": {".opencode/opencode.json": '{"mcp": {"db": {"command": ["db", "s3cret"]}}, "instructions": ["a.md"]}'},
}
each_harness = pytest.mark.parametrize("harness", THEIRS)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links and file modes")


@pytest.fixture
def machine(in_process_machine):
    return in_process_machine


def parsed(name, content):
    text = content.decode("utf-8-sig") if isinstance(content, bytes) else content
    return {".json": json.loads, ".toml": tomllib.loads}.get(Path(name).suffix, str.splitlines)(text)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole[: len(part)] == part if isinstance(part, list) else whole == part


@each_harness
def test_setup_keeps_the_rest_repeats_nothing_and_is_undone_byte_for_byte(machine, harness):
    for name, content in THEIRS[harness].items():
        machine.write(name, content)
    before = machine.project_files()

    shown = machine.ok("setup", harness, "--dry-run")
    assert machine.project_files() == before
    assert f"hook {harness}" in shown.replace('", "', " ")
    assert "s3cret" not in shown

    assert "to do:" in machine.ok("setup", harness)
    after = machine.project_files()
    for name, content in THEIRS[harness].items():
        assert after[name] != before[name]
        assert holds(parsed(name, after[name]), parsed(name, content))

    machine.ok("setup", harness)
    machine.ok("setup", harness, "--remove", "--dry-run")
    assert machine.project_files() == after

    machine.ok("setup", harness, "--remove")
    assert machine.project_files() == before


@each_harness
def test_remove_leaves_an_empty_folder_empty(machine, harness):
    machine.ok("setup", harness)
    machine.ok("setup", harness, "--remove")
    assert machine.project_files() == {}


@each_harness
def test_remove_takes_only_ours_from_files_that_were_edited_since(machine, harness):
    for name, content in THEIRS[harness].items():
        machine.write(name, content)
    machine.ok("setup", harness)
    for name in THEIRS[harness]:
        machine.write(name, b"\n" + machine.project_files()[name])

    machine.ok("setup", harness, "--remove")

    for name, content in THEIRS[harness].items():
        assert parsed(name, machine.project_files()[name]) == parsed(name, f"\n{content}")


def test_entries_name_the_command_by_its_absolute_path(tmp_path):
    machine = Machine(tmp_path / "real")  # only a real start shows what the command takes for its own path
    machine.ok("setup", "claude")
    entry = machine.settings(".mcp.json")["mcpServers"]["trunkline"]
    stop = machine.settings(".claude/settings.local.json")["hooks"]["Stop"][0]["hooks"][0]
    assert Path(entry["command"]) == Path(INSTALLED)
    assert entry["args"] == ["mcp", "--harness", "claude"]
    assert Path(INSTALLED).as_posix().lower() in stop["command"].lower()


def test_a_command_that_moved_is_replaced_and_the_persons_options_stay(machine):
    machine.ok("setup", "gemini")
    wanted = machine.settings(".gemini/settings.json")
    wanted["mcpServers"]["trunkline"] |= {"trust": False, "timeout": 5}
    moved = json.loads(json.dumps(wanted))
    moved["mcpServers"]["trunkline"]["command"] = "/old place/trunkline"
    moved["hooks"]["AfterAgent"][0]["hooks"][0]["command"] = "'/old place/trunkline' hook gemini"
    machine.write(".gemini/settings.json", json.dumps(moved))

    machine.ok("setup", "gemini")

    assert machine.settings(".gemini/settings.json") == wanted


def test_a_guide_is_added_to_a_file_with_old_mac_line_ends(machine):
    path = machine.write("AGENTS.md", "Be kind.\r")
    machine.ok("setup", "codex")
    assert path.read_text().split("\n")[:2] == ["Be kind.", "<!-- trunkline: start -->"]


def test_a_file_saved_on_windows_keeps_its_mark_line_ends_and_tabs(machine):
    path = machine.write(".mcp.json", BOM_UTF8 + '{\r\n\t"note": "é \\ud83d"\r\n}\r\n'.encode())
    machine.ok("setup", "claude")
    content = path.read_bytes()
    assert content.startswith(BOM_UTF8 + '{\r\n\t"note": "é \\ud83d",\r\n\t"mcpServers"'.encode())
    assert content.count(b"\n") == content.count(b"\r\n")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        'mcp_servers = { db = { command = "db" } }\n',
        'mcp_servers.db.command = "db"\nmodel = "big"\n',
        '[mcp_servers]\ndb = { command = "db" }\n',
        '[mcp_servers.a]\ncommand = "a"\n[tui]\nx = 1\n[mcp_servers.b]\ncommand = "b"',
    ],
)
def test_every_way_to_write_a_toml_table_is_kept(machine, text):
    path = machine.write(".codex/config.toml", text)
    machine.ok("setup", "codex")
    settings = tomllib.loads(path.read_text())
    assert settings["mcp_servers"].pop("trunkline")["args"] == ["mcp", "--harness", "codex"]
    assert settings == {"mcp_servers": {}} | tomllib.loads(text)


@pytest.mark.parametrize(
    ("harness", "name", "content", "reason"),
    [
        ("claude", ".claude/settings.local.json", '{"a": 1,}', "line 1 column"),
        ("claude", ".claude/settings.local.json", '{"hooks": {"Stop": {}}}', "'Stop' is not a list"),
        ("claude", ".mcp.json", "[]", "JSON object"),
        ("claude", ".mcp.json", '{"mcpServers": {"trunkline": {"url": "http://old"}}}', "did not write"),
        ("gemini", ".gemini/settings.json", '{\n// why\n"a": 1}', "comments"),
        ("gemini", ".gemini/settings.json", '{"a": 1, "a": 2}', "'a' twice"),
        ("cursor", ".cursor/hooks.json", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", ".codex/config.toml", "model = big", "not valid TOML"),
        ("opencode", ".opencode/plugins/trunkline.js", "// mine", "did not write"),
        ("codex", "AGENTS.md", "<!-- trunkline: start -->\nmine", "trunkline: end"),
    ],
)
def test_a_file_that_cannot_be_edited_stops_everything_with_the_reason(machine, harness, name, content, reason):
    machine.write(name, content)
    before = machine.project_files()
    error = machine.refused("setup", harness)
    assert name in error
    assert reason in error
    assert machine.project_files() == before


@posix_only
def test_links_inside_the_folder_and_file_modes_are_kept(machine):
    shared = machine.write("CLAUDE.md", "Be kind.\n")
    shared.chmod(0o640)
    (machine.project / "AGENTS.md").symlink_to("CLAUDE.md")
    machine.ok("setup", "codex")
    assert (machine.project / "AGENTS.md").is_symlink()
    assert "## Trunkline" in shared.read_text()
    assert shared.stat().st_mode & 0o777 == 0o640


@posix_only
def test_a_link_out_of_the_folder_is_not_followed(machine):
    (machine.project / "AGENTS.md").symlink_to(machine.home / "notes")
    assert "outside this folder" in machine.refused("setup", "codex")
    assert not (machine.home / "notes").exists()


def test_setup_warns_of_a_shared_mailbox(machine, alice, bob):
    machine.join(alice)
    machine.join(bob)
    assert "share a mailbox" not in machine.ok("setup", "claude")
    assert "share a mailbox" in machine.ok("setup", "codex")
    assert "share a mailbox" not in machine.ok("setup", "codex", "--as", "bob")


def test_a_later_join_does_not_take_a_harness_off_the_phone(machine, alice, bob):
    machine.join(alice, cwd=machine.folder("first"))
    machine.ok("setup", "claude")
    machine.join(bob, cwd=machine.folder("second"))
    assert machine.whoami(CLAUDECODE="1") == "alice"
    assert "--as alice or --as bob" in machine.refused("setup", "codex")


def stop_hooks(machine):
    groups = machine.settings(".codex/hooks.json")["hooks"]["Stop"]
    return [hook["command"] for group in groups for hook in group["hooks"]]


@pytest.mark.parametrize(
    "wrapper",
    [
        "{} 2>>hooks.log",
        "{} || true",
        "{} --as bob",
        "TRUNKLINE_WAKES_PER_HOUR=5 {}",
        "/usr/bin/nice {}",
        "/bin/lint;{}",
        "'/my lint' && {}",
        'sh -c "{}"',
    ],
)
def test_a_wrapped_hook_is_neither_doubled_nor_stripped_and_remove_names_it(machine, wrapper):
    machine.ok("setup", "codex")
    settings = machine.settings(".codex/hooks.json")
    for hook in settings["hooks"]["Stop"][0]["hooks"]:
        hook["command"] = wrapper.format(hook["command"])
    machine.write(".codex/hooks.json", json.dumps(settings))
    wrapped = stop_hooks(machine)

    assert "keeps the hooks that you changed (Stop)" in machine.ok("setup", "codex")
    assert machine.settings(".codex/hooks.json") == settings

    assert "(Stop); take trunkline out of them by hand" in machine.ok("setup", "codex", "--remove")
    assert list(machine.settings(".codex/hooks.json")["hooks"]) == ["Stop"]
    assert stop_hooks(machine) == wrapped


@pytest.mark.parametrize(
    "wrapped",
    [
        "uvx trunkline hook codex",
        "uvx trunkline@0.4 hook codex",
        '"$HOME/bin/trunkline" hook codex',
        '"${PHONE:-trunkline}" hook codex',
        "$(command -v trunkline) hook codex",
        "/opt/trunkline-logged.sh hook codex",
        "trunkline --as bob hook codex",
    ],
)
def test_beside_a_wrapped_hook_a_double_goes_and_a_missing_one_comes(machine, wrapped):
    lines = ["/old/trunkline hook codex", wrapped, "trunkline hook claude"]
    machine.write(".codex/hooks.json", json.dumps({"hooks": {"Stop": [{"hooks": [{"command": c}]} for c in lines]}}))
    machine.ok("setup", "codex")
    assert stop_hooks(machine) == [
        *lines[1:],
        command.shell_line([INSTALLED, "hook", "codex", "--wait"], powershell=True),
    ]


def test_a_hook_that_moved_keeps_its_place_and_its_options(machine):
    groups = [{"hooks": [{"command": "/old/trunkline hook codex", "timeout": 3}]}, {"hooks": [{"command": "lint"}]}]
    machine.write(".codex/hooks.json", json.dumps({"hooks": {"PostToolUse": groups}}))
    machine.ok("setup", "codex")
    groups[0]["hooks"][0]["command"] = stop_hooks(machine)[0]
    assert machine.settings(".codex/hooks.json")["hooks"]["PostToolUse"] == groups


def test_a_wrapped_mcp_command_stays(machine):
    entry = {"command": "env", "args": ["A=1", "/bin/trunkline", "mcp", "--harness", "claude"]}
    machine.write(".mcp.json", json.dumps({"mcpServers": {"trunkline": entry}}))
    assert "keeps the MCP command that you changed" in machine.ok("setup", "claude")
    assert machine.settings(".mcp.json")["mcpServers"]["trunkline"] == entry


@posix_only
@pytest.mark.parametrize("first", ["codex", "claude"])
def test_a_guide_that_two_harnesses_reach_goes_with_the_last(machine, first):
    guide = machine.write("AGENTS.md", "Be kind.\n")
    (machine.folder("project/.claude/rules") / "trunkline.md").symlink_to("../../AGENTS.md")
    (last,) = {"codex", "claude"} - {first}
    machine.ok("setup", "codex")
    machine.ok("setup", "claude")

    assert f"keeps the guide, since {last} reads the same file" in machine.ok("setup", first, "--remove")
    assert "## Trunkline" in guide.read_text()

    machine.ok("setup", last, "--remove")
    assert guide.read_text() == "Be kind.\n"


def test_a_command_that_lives_in_a_cache_gets_a_warning(machine):
    for name in ("uv/archive/env/CACHEDIR.TAG", "uv/archive/env/pyvenv.cfg"):
        machine.write(f"../{name}", "")
    machine.program = machine.home / "uv/archive/env/bin/trunkline"
    assert "cache" not in machine.ok("setup", "claude").replace(str(machine.home), "")

    machine.write("../uv/CACHEDIR.TAG", "")
    assert f"runs from the cache {machine.home / 'uv'}," in machine.ok("setup", "claude")


@pytest.mark.parametrize("cache", [".cache", "Library/Caches", "scratch"])
def test_so_does_one_in_a_cache_without_the_mark(machine, cache):
    machine.program = machine.home / cache / "pipx/1f/bin/trunkline"
    printed = machine.ok("setup", "claude", UV_CACHE_DIR=str(machine.home / "scratch"))
    assert f"runs from the cache {machine.home / cache}," in printed


def test_an_older_entry_gets_the_variables_that_it_lacks_and_gemini_never_the_token(machine):
    start = '"command": "/old/trunkline", "args": ["mcp", "--harness", "gemini"]'
    machine.write(
        ".gemini/settings.json", f'{{"mcpServers": {{"trunkline": {{{start}, "env": {{"NO_PROXY": "*"}}}}}}}}'
    )
    machine.write(".codex/config.toml", '[mcp_servers.trunkline]\ncommand = "t"\nargs = ["mcp"]\nenv_vars = ["MINE"]\n')

    assert "keeps TRUNKLINE_TOKEN from its MCP servers" in machine.ok("setup", "gemini", TRUNKLINE_TOKEN="tl_x")
    machine.ok("setup", "codex")

    passed = machine.settings(".gemini/settings.json")["mcpServers"]["trunkline"]["env"]
    assert holds(passed, {"NO_PROXY": "*", "SSL_CERT_FILE": "$SSL_CERT_FILE", "https_proxy": "$https_proxy"})
    assert "TRUNKLINE_TOKEN" not in passed
    codex = parsed("config.toml", machine.project_files()[".codex/config.toml"])
    assert codex["mcp_servers"]["trunkline"]["env_vars"] == ["MINE", *command.PASSED_VARIABLES]


@pytest.mark.parametrize(
    ("harness", "folder", "start"),
    [
        ("codex", "bin", "C:/bin/trunkline.exe"),
        ("codex", "My Tools", "& 'C:/My Tools/trunkline.exe'"),
        ("gemini", "O'Neil’s $x", "& 'C:/O''Neil’’s $x/trunkline.exe'"),
        ("claude", "My Tools", '"C:/My Tools/trunkline.exe"'),
        ("claude", "O'Neil(2)", '"C:/O\'Neil(2)/trunkline.exe"'),
    ],
)
def test_on_windows_a_hook_is_written_for_the_shell_that_runs_it_and_read_back(monkeypatch, harness, folder, start):
    monkeypatch.setattr(command, "sys", SimpleNamespace(platform="win32"))
    files = Layout(HARNESSES[harness], command=[f"C:\\{folder}\\trunkline.exe"]).files
    (hooks,) = (part for parts in files.values() for part in parts if part.what == "hooks")
    hooks.add(document := Document(Path("hooks.json"), None))

    found = {(hook.command.removesuffix(" --wait"), hook.program, hook.is_wrapped) for hook in hooks.find(document)}

    assert found == {(f"{start} hook {harness}", f"C:/{folder}/trunkline.exe", False)}
