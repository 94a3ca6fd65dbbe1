import pytest

from tests.rig import Server


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Alice and Bob on a server of their own, where thread, message and attachment 1 are theirs."""
    server = Server(tmp_path_factory.mktemp("town"), TRUNKLINE_RATE_LIMIT="1000000").start()
    try:
        alice, bob, carol = (server.agent(name) for name in ("alice", "bob", "carol"))
        bob.call(alice, body="the first message", files=[{"name": "notes.txt", "text": "some text"}])
        alice.call(bob, also=[carol.name], body="to the group")
        yield alice, bob
    finally:
        server.kill()
