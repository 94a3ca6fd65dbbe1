"""Prometheus metrics, on a port of their own."""

import asyncio
from collections.abc import Iterator

from django.conf import settings
from django.db import Error
from django.db.models import Count, Min
from prometheus_client import REGISTRY, Counter, Histogram, disable_created_metrics, start_http_server
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector

from calls.models import Delivery, Message
from trunkline_core import clock, events, workers
from trunkline_core.wakeups import switchboard

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
# Half of Prometheus's default time-out, so that a database that hangs is reported, and the scrape is not lost.
DATABASE_SECONDS = 5

operations = Counter(
    "trunkline_operations", "Operations, by outcome: ok or an error code.", ["op", "surface", "outcome"]
)
latency = Histogram("trunkline_operation_seconds", "Time to the reply, less the time parked.", ["op"], buckets=SECONDS)


def observe(event: events.Event) -> None:
    operations.labels(event["op"], event["surface"], event.get("errorCode", "ok")).inc()
    latency.labels(event["op"]).observe(max(0, event["durationMs"] - event.get("waitedMs", 0)) / clock.SECOND)


class Gauges(Collector):
    def collect(self) -> Iterator[Gauge]:
        yield Gauge("trunkline_parked_polls", "Requests waiting on this server.", switchboard.parked_count)
        if settings.REDIS_URL:
            yield Gauge("trunkline_redis_up", "Whether rings get through Redis.", switchboard.ring_others is not None)
        loop = switchboard.loop
        backlog = asyncio.run_coroutine_threadsafe(_ask_readers(), loop).result() if loop else None
        yield Gauge("trunkline_database_up", "Whether the database answered.", backlog is not None)
        if backlog is not None:
            yield Gauge("trunkline_backlog_messages", "Unacked mail of living agents.", backlog[0])
            yield Gauge("trunkline_oldest_unacked_seconds", "Age of the oldest of it, or 0.", backlog[1])


async def _ask_readers() -> tuple[int, float] | None:
    """Each scrape has a thread of its own, which must not open one more connection."""
    try:
        return await asyncio.wait_for(workers.readers().submit(_backlog), DATABASE_SECONDS)
    except (Error, TimeoutError):
        return None


def _backlog() -> tuple[int, float]:
    unacked = Delivery.objects.filter(acked_at=None, agent__revoked_at=None)
    totals = unacked.aggregate(count=Count("*"), oldest=Min("message_id"))
    oldest = Message.objects.filter(id=totals["oldest"] or 0).values_list("created_at", flat=True).first()
    return totals["count"], 0 if oldest is None else max(0, clock.now() - oldest) / clock.SECOND


def serve(address: str, port: int) -> None:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    REGISTRY.register(Gauges())
    events.observers.append(observe)
    start_http_server(port, address)
