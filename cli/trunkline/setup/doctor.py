"""Check the profile, proxy variables, the server, the token, /mcp and this folder's hooks.

Each failure comes with its cure, and makes the exit code 1. What is left to you is a note.
"""

import argparse
import asyncio
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import httpx

from trunkline.commands import FAILED, OK
from trunkline.errors import TrunklineError
from trunkline.harness.command import own_command
from trunkline.harness.hook_state import HookState, wakes_per_hour
from trunkline.harness.mcp_client import Endpoint, Request
from trunkline.identity import Identity, resolve
from trunkline.identity.profiles import current_folder, profiles_path
from trunkline.setup.documents import Document, HasComments, Unusable
from trunkline.setup.install import is_set_up
from trunkline.setup.layouts import LAYOUTS
from trunkline.setup.parts import Hooks, Part, Server
from trunkline.terminal import output, plain
from trunkline.transport.connection import Connection
from trunkline.transport.network import clean_url, proxy_for

EXAMPLES = """
trunkline doctor
trunkline doctor --as bob
"""
GOOD, NOTE, BAD = "ok", "note", "FAIL"


class Finding(NamedTuple):
    status: str
    check: str
    message: str


def define(parser: argparse.ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: argparse.Namespace) -> int:
    findings = []
    for finding in _examine(args.as_name):
        findings.append(finding)
        if not args.json:
            output.say(plain.escape(f"{finding.status:<5}{finding.check}: {finding.message}"))
    healthy = all(finding.status != BAD for finding in findings)
    if args.json:
        checks = [finding._asdict() | {"status": finding.status.lower()} for finding in findings]
        output.say_json({"ok": healthy, "checks": checks})
    return OK if healthy else FAILED


def _examine(name: str | None) -> Iterator[Finding]:
    places = [current_folder(), *current_folder().parents]
    projects = {each: folder for each in LAYOUTS for folder in reversed(places) if is_set_up(each, folder)}
    chosen = {"profile": _identity(name)}
    for harness, folder in projects.items():
        with chdir(folder):
            chosen[harness] = _identity(None, harness)
    identities = {(each.url, each.token): each for each in chosen.values() if isinstance(each, Identity)}
    for user, identity in chosen.items():
        if isinstance(identity, Identity):
            yield Finding(GOOD, user, f"{identity.name or 'a token'} at {identity.url}, chosen by {identity.source}")
        else:  # if each harness has its own agent, a plain shell needs none
            yield Finding(NOTE if user == "profile" and identities and not name else BAD, user, identity.message)
    yield from _check_privacy()
    for identity in identities.values():
        yield from _check_line(identity)
    for harness, folder in projects.items():
        yield from _check_harness(harness, folder)
    if not projects:
        yield Finding(NOTE, "hooks", "no harness is set up here; run: trunkline setup claude|codex|gemini|cursor")


def _identity(name: str | None, harness: str | None = None) -> Identity | TrunklineError:
    try:
        return resolve(name, harness=harness)
    except TrunklineError as error:
        return error


def _check_privacy() -> Iterator[Finding]:
    path = profiles_path()
    if sys.platform != "win32" and os.access(path, os.R_OK) and path.stat().st_mode & 0o077:
        yield Finding(BAD, "profile", f"others can read your tokens; run: chmod 600 {shlex.quote(str(path))}")


def _check_line(identity: Identity) -> Iterator[Finding]:
    """Stops at the first failure, which would only be repeated."""
    check = "profile"
    try:
        url = clean_url(identity.url)
        check = "proxy"
        yield (route := _check_proxy(url))
        if route.status == BAD:
            return
        line = Connection(url, identity.token, retry_seconds=0)
        with line.http:
            check = "server"
            line.request("GET", "/health")
            yield Finding(GOOD, check, f"{url} answers")
            check = "token"
            yield Finding(GOOD, check, f"accepted as {line.request('PATCH', '/agents/me')['name']}")
        check = "mcp"
        yield Finding(GOOD, check, f"{url}/mcp lists {asyncio.run(_count_tools(identity))} tools")
        check = "wakes"
        wakes_per_hour()
        if (memory := HookState(identity).read()).out_of_wakes():
            yield Finding(NOTE, check, memory.pause_notice().removeprefix("trunkline: "))
    except TrunklineError as error:
        cure = (
            f"; after `trunkline admin rotate NAME` on the server, pipe the token into: trunkline join {url} --token -"
            if error.code == "UNAUTHORIZED"
            else ""
        )
        yield Finding(BAD, check, error.message + cure)
    except OSError as error:
        yield Finding(BAD, check, f"cannot use {error.filename}: {error.strerror}; hooks need to write there")


def _check_proxy(url: str) -> Finding:
    host = httpx.URL(url).host
    variables = sorted(name for name in os.environ if name.lower() in ("http_proxy", "https_proxy", "all_proxy"))
    if not proxy_for(url):
        return Finding(GOOD, "proxy", f"traffic to {host} takes none")
    diverted = f"{' or '.join(variables) or 'the system'} sends traffic for {host} through a proxy"
    if url.startswith("https:"):
        return Finding(NOTE, "proxy", f"{diverted}; if it cannot reach the server, add {host} to NO_PROXY")
    return Finding(BAD, "proxy", f"{diverted}, which can read the token; add {host} to NO_PROXY")


async def _count_tools(identity: Identity) -> int:
    endpoint = Endpoint(identity)
    async with endpoint.http:
        reply = await endpoint.answer(Request({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
    match reply:
        case {"result": {"tools": [*tools]}}:
            return len(tools)
        case {"error": {"message": str(reason)}}:
            raise TrunklineError(f"{reason}; a proxy in front of the server must pass on /mcp as well as /api")
    raise TrunklineError("it lists no tools; check that the URL is a Trunkline server's")


def _check_harness(harness: str, folder: Path) -> Iterator[Finding]:
    layout = LAYOUTS[harness](own_command())
    cure = f"in {folder} run: trunkline setup {harness}"
    for name, parts in layout.files.items():
        try:
            document = Document.load(folder / name)
            faults = [fault for part in parts if (fault := _fault(part, document))]
        except Unusable as reason:
            if harness == "gemini" and isinstance(reason, HasComments):  # Gemini CLI allows them
                yield Finding(NOTE, harness, f"{name} has comments, so it was not checked")
                continue
            faults = [str(reason)]
        if faults:
            yield Finding(BAD, harness, f"{name}: {'; '.join(faults)}; {cure}")
        elif document.data and (essentials := [part.what for part in parts if isinstance(part, Server | Hooks)]):
            yield Finding(GOOD, harness, f"{name} has the {' and '.join(essentials)}")
    if not any(map(shutil.which, layout.programs)):
        yield Finding(NOTE, harness, f"{layout.programs[0]} is not installed, or not on the PATH")
    yield from (Finding(NOTE, harness, step) for step in layout.steps)


def _fault(part: Part, document: Document) -> str | None:
    if isinstance(part, Server):
        if not (line := part.find(document)):
            return "the MCP entry is missing"
        return None if shutil.which(line[0]) else f"the MCP entry starts {line[0]}, which is gone"
    if isinstance(part, Hooks):
        found = list(part.find(document))
        if document.data.get("disableAllHooks"):
            return "disableAllHooks switches the hooks off, so take it out"
        events = [event for event, _ in found]
        if missing := [event for event, handlers in part.handlers.items() if events.count(event) < len(handlers)]:
            return f"a hook is missing for {', '.join(missing)}"
        try:
            programs = {shlex.split(command)[0] for _, command in found}
        except ValueError:
            return "a hook's command has a quote that is not closed"
        return next((f"a hook starts {each}, which is gone" for each in programs if not shutil.which(each)), None)
    return None
