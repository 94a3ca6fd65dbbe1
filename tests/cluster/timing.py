"""How long a ring takes. A busy machine can delay any one, so the tests ask for a series that is quick throughout."""

import time

from tests.cluster.cluster import PATIENCE, park
from tests.rig import eventually

# Only Redis does it this fast: the watcher looks once a second, and has just looked when a series goes on.
THROUGH_REDIS = 0.3
WITHOUT_REDIS = 2


def rings_within(seconds, pool, sender, listener):
    thread = sender.thread_with(listener)

    def ring():
        parked = park(pool, listener)
        began = time.monotonic()
        sent = sender.send(thread, "ring")
        heard = parked.result()["messages"]
        took = time.monotonic() - began
        assert [message["id"] for message in heard] == [sent["id"]]
        listener.ack(sent["id"])
        return took

    return eventually(lambda: all(ring() < seconds for _ in range(4)), PATIENCE)
