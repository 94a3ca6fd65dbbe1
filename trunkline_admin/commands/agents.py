"""The verbs on agents, machines, invites and leases."""

import shlex
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from phonebook import agents, leases, machines
from phonebook.models import Agent
from phonebook.serializers import Named, Registered
from trunkline.common import escape, iso, output, quoted
from trunkline_admin import invitation
from trunkline_admin.commands.printing import counted, say, say_json, say_secret
from trunkline_core.runner import run_as_operator


def invite(args: Namespace) -> None:
    name = args.name if args.machine is None else args.machine
    pin = {} if name is None else {"name": name_meant(name)}
    made = run_as_operator(
        agents.invite if args.machine is None else machines.invite_machine, {"ttlHours": args.ttl_hours, **pin}
    )
    join = invitation.join_line(made["code"])
    trust = {"pin": key} if (key := invitation.server_pin()) else {}
    line = f"invite (single-use, expires {iso(made['expiresAt'])}): {made['code']}"
    say_secret(
        output.as_json({**made, **trust, "join": join}) if args.json else line,
        if_lost=f"invite #{made['id']} is lost: make another",
    )
    if args.machine is not None:
        output.warn("on that machine, run this and then `trunkline setup`:")
    else:
        output.warn(f"in the agent's folder, run{'' if made['name'] else ' this, and add --name with a name for it'}:")
    output.warn(join)
    if warning := invitation.join_warning():
        output.warn(f"warning: {warning}")


def invites(args: Namespace) -> None:
    listed: list[dict[str, Any]] = [
        {"id": invite.id, "name": invite.pinned_name, "createdAt": invite.created_at, "expiresAt": invite.expires_at}
        | ({"machine": True} if invite.for_machine else {})
        for invite in agents.open_invites()
    ]
    if args.json:
        say_json({"invites": listed})
    elif listed:
        say(*map(_invite_line, listed))
    else:
        output.warn("no open invites: make one with `trunkline admin invite`")


def _invite_line(invite: dict[str, Any]) -> str:
    pin = "" if invite["name"] is None else f"  {'machine' if 'machine' in invite else 'name'}={escape(invite['name'])}"
    return f"#{invite['id']}  expires={iso(invite['expiresAt'])}{pin}"


def cancel_invite(args: Namespace) -> None:
    run_as_operator(agents.cancel_invite, {"inviteId": args.id})
    say(f"invite #{args.id} cancelled")


def add(args: Namespace) -> None:
    _issue_token(agents.add, args, "added")


def rotate(args: Namespace) -> None:
    _issue_token(agents.rotate, args, "has a new token; the old one no longer works")


def _issue_token(service: Callable[..., Registered], args: Namespace, outcome: str) -> None:
    issued = run_as_operator(service, {"name": name_meant(args.name)})
    name = issued["name"]
    lines = [f"agent {quoted(name)} {outcome}", f"token (shown only now): {issued['token']}"]
    lost = f"the new token of {quoted(name)} is lost: get another with `trunkline admin rotate {shlex.quote(name)}`"
    say_secret(*([output.as_json(issued)] if args.json else lines), if_lost=lost)


def list_agents(args: Namespace) -> None:
    entries = agents.entries()
    if args.json:
        say_json({"agents": entries})
    elif entries:
        say(*(f"{escape(agent['name'])}  lastSeen={iso(agent['lastSeenAt'])}" for agent in entries))
    else:
        output.warn("no agents: invite one with `trunkline admin invite`")


def list_machines(args: Namespace) -> None:
    listed = run_as_operator(machines.list_machines, {})
    if args.json:
        say_json(listed)
    elif rows := listed["machines"]:
        say(
            *(f"{row['name']}  joined={iso(row['joinedAt'])}  seats={row['seats']}  live={row['live']}" for row in rows)
        )
    else:
        output.warn("no machines: invite one with `trunkline admin invite --machine NAME`")


def revoke(args: Namespace) -> None:
    if args.machine is None:
        _change(agents.revoke, args.name, "revoked")
    else:
        ended = run_as_operator(machines.revoke_machine, {"name": args.machine.strip().lower()})
        say(f"machine {quoted(ended['name'])} revoked, with {counted(len(ended['seats']), 'seat')}")


def pause(args: Namespace) -> None:
    _change(agents.pause, args.name, "paused", reason=args.reason)


def resume(args: Namespace) -> None:
    _change(agents.resume, args.name, "resumed")


def _change(service: Callable[..., Named], typed: str, outcome: str, **more: str) -> None:
    changed = run_as_operator(service, {"name": name_meant(typed), **more})
    say(f"agent {quoted(changed['name'])} {outcome}")


def release(args: Namespace) -> None:
    run_as_operator(leases.force_release, {"name": args.lease})
    say(f"lease {quoted(args.lease.strip())} released")


def name_meant(typed: str) -> str:
    """An existing name as it is, since 0.2 allowed any; otherwise in lower case."""
    is_text = typed.encode(errors="replace").decode() == typed
    return typed if is_text and Agent.objects.living().filter(name=typed).exists() else typed.strip().lower()
