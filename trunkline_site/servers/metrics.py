"""Prometheus metrics, on a port of their own."""

from collections.abc import Iterator

from django.db import Error, connection
from django.db.models import Count, Min
from prometheus_client import REGISTRY, Counter, Histogram, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from calls.models import Delivery, Message
from trunkline_site.core import clock, events
from trunkline_site.core.wakeups import switchboard

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

operations = Counter(
    "trunkline_operations", "Operations, by outcome: ok or an error code.", ["op", "surface", "outcome"]
)
latency = Histogram("trunkline_operation_seconds", "Time to the reply, less the time parked.", ["op"], buckets=SECONDS)


def observe(event: events.Event) -> None:
    operations.labels(event["op"], event["surface"], event.get("errorCode", "ok")).inc()
    latency.labels(event["op"]).observe(max(0, event["durationMs"] - event.get("waitedMs", 0)) / clock.SECOND)


class Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "trunkline_parked_polls", "Requests waiting on this server.", switchboard.parked_count()
        )
        backlog = _backlog()
        yield GaugeMetricFamily("trunkline_database_up", "Whether the database answered.", backlog is not None)
        if backlog is not None:
            yield GaugeMetricFamily("trunkline_backlog_messages", "Unacked mail of living agents.", backlog[0])
            yield GaugeMetricFamily("trunkline_oldest_unacked_seconds", "Age of the oldest of it, or 0.", backlog[1])


def _backlog() -> tuple[int, float] | None:
    try:
        unacked = Delivery.objects.filter(acked_at=None, agent__revoked_at=None)
        totals = unacked.aggregate(count=Count("*"), oldest=Min("message_id"))
        oldest = Message.objects.filter(id=totals["oldest"] or 0).values_list("created_at", flat=True).first()
    except Error:
        return None
    finally:
        connection.close()  # each scrape has a thread of its own
    return totals["count"], 0 if oldest is None else max(0, clock.now() - oldest) / clock.SECOND


def serve(address: str, port: int) -> None:
    REGISTRY.register(Gauges())
    events.observers.append(observe)
    start_http_server(port, address)
