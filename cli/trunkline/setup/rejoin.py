"""`join --as NAME` with a new pin, CA or address: the server has changed, and the saved tokens stay."""

import hashlib
import re
from pathlib import Path

from trunkline.atomic_write import replace_file
from trunkline.errors import TrunklineError
from trunkline.identity import machine, sessions
from trunkline.identity.machine import Machine
from trunkline.identity.profiles import Profile, Profiles, canonical_url, profiles_path
from trunkline.terminal import output, plain
from trunkline.transport.trust import USUAL, Trust

CA_BYTES = 2**20
CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def trust_to_save(pin: str | None, ca: str | None) -> Trust | None:
    """What `--pin` or `--ca` says, if either is given."""
    if ca is not None:
        return Trust(ca=str(_copy_of_ca(Path(ca).expanduser())))
    if pin is not None:
        return USUAL if pin.strip().lower() == "none" else Trust.given(pin, None)
    return None


def rejoin(name: str, url: str | None, trust: Trust | None, *, as_json: bool) -> None:
    """Changes all that is saved for the same server, once that has passed the new check."""
    with Profiles.editing() as saved:
        joined = machine.joined()
        old = _named(name, saved, joined)
        if trust is None and not old.trust.pin:
            raise TrunklineError(
                "--as picks a saved agent, which can follow its server to another address only with a pin:"
                " add --pin, or name a new agent with --name"
            )
        trust = old.trust if trust is None else trust
        url = canonical_url(url) if url else re.sub("^http:", "http:" if trust == USUAL else "https:", old.url)
        _check(url, trust)
        fellows = [each for each in saved.profiles.values() if (each.url, each.trust) == (old.url, old.trust)]
        keys = {each.key: saved.replace(each, each._replace(url=url, trust=trust)) for each in fellows}
        names = [each.name for each in fellows]
        if joined and (joined.url, joined.trust) == (old.url, old.trust):
            machine.save(joined._replace(url=url, trust=trust))
            names.append(joined.name)
    sessions.rekey(keys)
    if as_json:
        output.say_json({"name": old.name, "url": url, "updated": names, **trust.stored()})
    else:
        known_by = trust.pin or ("its CA" if trust.ca else "the usual checks")
        output.say(plain.escape(f"updated {', '.join(names)}: the server is {url}, known by {known_by}"))


def _named(name: str, saved: Profiles, joined: Machine | None) -> Profile | Machine:
    if joined and name.strip().lower() == joined.name:
        return joined
    servers = {(each.url, each.trust): each for each in (*saved.profiles.values(), joined) if each}
    if name == "NAME" and len(servers) == 1:  # the line of `admin rotate-tls`, pasted as it is
        return servers.popitem()[1]
    try:
        return saved.named(name)
    except TrunklineError as error:
        if joined is None:
            raise
        choices = " or ".join(filter(None, [f"--as {joined.name} for this machine's sessions", saved.choices()]))
        raise TrunklineError(f"nothing here is saved under just the name {name!r}: use {choices}") from error


def _check(url: str, trust: Trust) -> None:
    from trunkline.transport.connection import Connection

    server = Connection(url, None, trust=trust)
    with server.http:
        server.request("GET", "/health")


def _copy_of_ca(file: Path) -> Path:
    """Hooks need it long after the original has been moved or deleted. A key in the same file is left out."""
    try:
        with file.open("rb") as source:
            content = source.read(CA_BYTES + 1)
        if len(content) > CA_BYTES or not (certificates := b"\n".join(CERTIFICATE.findall(content))):
            raise TrunklineError(f"{file} is not a PEM file of at most 1 MiB with the CA's certificate; give that one")
        copy = profiles_path().with_name(f"ca-{hashlib.sha256(certificates).hexdigest()[:16]}.pem")
        copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(copy, certificates + b"\n", mode=0o600)
    except OSError as error:
        raise TrunklineError(f"cannot use {error.filename or file}: {error.strerror}; check that path") from None
    return copy
