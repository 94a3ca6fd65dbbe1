"""Makes agents quickly: `admin add` would start a process for each."""

import hashlib
import secrets

from trunkline import Phone


def enrol(server, query, name):
    """The token of a new agent. `query(sql)` runs a statement in the server's database."""
    code = f"tl-invite-{secrets.token_urlsafe(12)}"
    digest = hashlib.sha256(code.encode()).hexdigest()
    query(f"INSERT INTO phonebook_invite (code_hash, created_at, expires_at) VALUES ('{digest}', 0, {2**50})")
    return Phone.register(server.url, name, code)["token"]
