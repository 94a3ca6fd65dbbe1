import asyncio
from unittest.mock import Mock

from trunkline_core import limits
from trunkline_site.server.slow_clients import SlowClients


def test_only_a_connection_that_outlasts_its_drop_is_aborted(monkeypatch, settings):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", -1)
    settings.MAX_FILE_BYTES = 1
    slow_clients, stalled, closed = SlowClients(), Mock(), Mock()

    async def sweep():
        slow_clients.expect_request(stalled)
        slow_clients.expect_request(closed)
        slow_clients.sweep()
        slow_clients.forget(closed)
        await asyncio.sleep(0.05)

    asyncio.run(sweep())
    assert stalled.drop.called and stalled.abort.called
    assert closed.drop.called and not closed.abort.called
