"""The parser, the help and the start-up of the command."""

import shlex
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import pytest

import trunkline
from tests.cli import reference
from tests.cli.support import in_a_process, out, refusal, reply
from trunkline import TrunklineError
from trunkline.commands import SERVER_VERBS, VERBS, parser_for
from trunkline.version import __version__


def parse(line):
    verb, *rest = shlex.split(line)
    return parser_for(verb).parse_args(rest, Namespace(as_name=None, json=False))


def test_the_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run: python -m tests.cli.reference"


@pytest.mark.parametrize("parser", list(reference.parsers()), ids=lambda parser: parser.prog)
def test_every_help_has_examples_that_parse(parser):
    lines = [line for line in reference.examples(parser) if parser.prog in line]
    assert lines and all(line in parser.format_help() for line in lines)
    for line in lines:
        words = shlex.split(line[line.index(parser.prog) :], comments=True)[1:]
        end = next((at for at, word in enumerate(words) if word in ("|", "<", ">")), None)
        assert parse(shlex.join(words[:end])).run


def test_the_overview_names_every_verb_and_the_version(ann):
    overview = ann.cli("--help").out
    assert all(f"\n  {verb} " in overview for verb in [*VERBS, *SERVER_VERBS])
    assert out(ann.cli("--version")) == [f"trunkline {__version__}"]
    assert "did you mean `listen`" in refusal(ann.cli("lisen"))


def test_a_module_in_commands_is_a_verb_and_the_overview_does_without_httpx(tmp_path):
    shutil.copytree(Path(trunkline.__file__).parent, tmp_path / "trunkline")
    (tmp_path / "trunkline/commands/dance.py").write_text(
        'SUMMARY, EXAMPLES = "take a step", "trunkline dance"\ndef define(parser): pass\ndef run(args): return 7\n'
    )
    command = [sys.executable, "-S", "-m", "trunkline"]  # -S: no library can be imported
    overview = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "\n  dance      take a step\n" in overview and "support" not in overview
    assert subprocess.run([*command, "dance"], cwd=tmp_path).returncode == 7


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("send --to bob --to carol -m x", "--to was given twice"),
        ("send --to bob --reply-to 3 -m x", "not allowed with"),
        ("send --to bob -m x --file y", "not allowed with"),
        ("send -m --to bob", "expected one argument"),
        ("send --to bob 'Is it free?'", "give the text as -m"),
        ("ask bob --batch jobs", "not allowed with"),
        ("ask bob --deadline 0", "at least 1 second"),
        ("ask bob --deadline 2w", "10m or 2h"),
        ("send --reply-to 1 --progress --decline", "not allowed with"),
        ("checkin --role a --no-roles", "not allowed with"),
        ("lease run x --conflict-exit-code 256 -- make", "0 to 255"),
        ("send --to bob -m '--file=x is wrong'", "OPTION=VALUE"),
        ("send --thread=-- -m x", "not an id"),
        ("ask bob --thread 3", "not allowed with"),
        ("ack 3 --all", "not allowed with"),
        ("history 3.5", "not an id"),
        (f"history {2**63}", "not an id"),
        ("listen --wait nan", "seconds"),
        ("listen --wait -1", "seconds"),
        ("listen --ack --exec x", "not allowed with"),
        ("lease take x --ttl 0", "whole number"),
        ("lease run x make", "after --"),
    ],
)
def test_a_mistake_is_named(line, cause):
    with pytest.raises(TrunklineError, match=cause):
        parse(line)


def test_input_is_taken_as_people_type_it():
    assert parse("history '#3' --after ' 7 '").thread == 3
    assert [parse(f"wait --wait '{text}'").wait for text in ("90", "1.5m", "2H", "1 d")] == [90, 90, 7200, 86400]
    assert parse("send --to bob -m --force").message == "--force"
    assert parse("send --to bob -m -").message == "-"
    assert parse("send --to bob --message=--").message == "--"
    assert parse("send --to bob -m-- --attach=--").attach == ["--"]
    assert parse("lease --json run x --wait 5s -- git diff --json -- a").command == ["git", "diff", "--json", "--", "a"]
    assert parse("lease --as bob --json list").as_name == "bob"


def test_a_pasted_url_and_token_work(office, ann):
    done = ann.cli("--json", "checkin", TRUNKLINE_URL=f" {office.url}/ ", TRUNKLINE_TOKEN=f" {ann.token}\r\n")
    assert reply(done)["name"] == "ann"


@pytest.mark.parametrize("url", ["127.0.0.1:4747", "ftp://127.0.0.1", "http://127.0.0.1:99999", "http://[::1"])
def test_a_bad_url_is_named(ann, url):
    assert "not a server's URL" in refusal(ann.cli("inbox", TRUNKLINE_URL=url))


def test_a_mangled_token_is_refused_and_not_repeated(ann):
    line = refusal(ann.cli("inbox", TRUNKLINE_TOKEN=f"{ann.token}é"))
    assert "token" in line and ann.token not in line


def test_the_url_of_the_mcp_endpoint_is_recognised(office, ann):
    assert f"probably {office.url}," in refusal(ann.cli("inbox", TRUNKLINE_URL=f"{office.url}/mcp"))


def test_with_json_an_error_is_json_on_stderr(ann):
    assert refusal(ann.cli("history", 999_999_999, "--json")).startswith('{"error":{"code":"NOT_FOUND"')


@pytest.mark.parametrize("line", ["inbox", "send --to bob -m hi", "phonebook", "threads", "lease list"])
def test_a_piped_verb_imports_neither_django_nor_rich(alice, bob, line):
    bob.call(alice, body="so that there is mail to print")
    done = in_a_process(alice, *line.split(), PYTHONVERBOSE="1")
    packages = {row.split("'")[1].partition(".")[0] for row in done.err.splitlines() if row.startswith("import '")}
    assert out(done) and "httpx" in packages
    assert not packages & {"django", "trunkline_site", "mcp", "rich", "click", "psutil", "tomlkit"}
    assert not packages & {"anyio", "certifi", "linecache"}  # what httpx imports, and an http:// request can do without


def test_serve_without_the_server_says_what_to_install(tmp_path):
    client_only = {"PYTHONPATH": str(Path(trunkline.__file__).parents[1])}
    if Path(client_only["PYTHONPATH"], "django").exists():
        pytest.skip("the client shares its folder with Django")
    command = [sys.executable, "-S", "-m", "trunkline", "serve"]
    done = subprocess.run(command, env=client_only, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "pip install ." in done.stderr


def test_an_admin_verb_takes_no_agent(office):
    done = office.cli("--as", "ann", "admin", "list")
    assert done.returncode == 1 and "leave out --as" in done.err
