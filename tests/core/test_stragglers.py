import asyncio
from unittest.mock import Mock

from trunkline_site.core import limits
from trunkline_site.servers.stragglers import Stragglers


def test_only_a_connection_that_outlasts_its_drop_is_aborted(monkeypatch, settings):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", -1)
    settings.MAX_FILE_BYTES = 1
    stragglers, stalled, closed = Stragglers(), Mock(), Mock()

    async def sweep():
        stragglers.expect_request(stalled)
        stragglers.expect_request(closed)
        stragglers.sweep()
        stragglers.forget(closed)
        await asyncio.sleep(0.05)

    asyncio.run(sweep())
    assert stalled.drop.called and stalled.abort.called
    assert closed.drop.called and not closed.abort.called
