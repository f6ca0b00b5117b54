"""Prometheus metrics."""

from collections.abc import Iterator

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from quart import Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import OPERATOR
from posthouse.actors.services import GatewayCounts
from posthouse.routes.http.endpoints import Media, Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.http.traffic import Traffic
from posthouse.runtime.system import ActorSystem
from posthouse.storage import letters
from posthouse.storage.store import Store
from posthouse.storage.tasks import tasks

routes = Routes(API, tag="metrics")

_BY_KIND: dict[str, tuple[type[GaugeMetricFamily | CounterMetricFamily], str]] = {
    "active": (GaugeMetricFamily, "Actors in memory."),
    "mailbox_depth": (GaugeMetricFamily, "Messages waiting in memory."),
    "handled": (CounterMetricFamily, "Messages handled."),
    "refused": (CounterMetricFamily, "Messages that a handler refused."),
    "shed": (CounterMetricFamily, "Messages turned away by a full mailbox or a paused actor."),
    "restarts": (CounterMetricFamily, "Restarts after a crash."),
}


class NodeMetrics(Collector):
    def __init__(self, traffic: Traffic, system: ActorSystem, store: Store, gateway: GatewayCounts) -> None:
        self._gateway = gateway
        self._system, self._store, self.registry = system, store, traffic.registry
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        statistics, db = self._system.statistics(), self._store.reader
        for name, (family_type, description) in _BY_KIND.items():
            family = family_type(f"posthouse_actor_{name}", description, labels=["kind"])
            for kind, counts in statistics.kinds.items():
                family.add_metric([kind], getattr(counts, name))
            yield family
        yield CounterMetricFamily("posthouse_commits", "Group commits.", statistics.commits)
        yield CounterMetricFamily("posthouse_commit_changes", "Changes in those.", statistics.changes_committed)
        yield CounterMetricFamily("posthouse_commit_seconds", "Time spent in those.", statistics.commit_seconds)
        yield CounterMetricFamily("posthouse_commit_failures", "Commits that failed.", statistics.failed_commits)
        yield GaugeMetricFamily("posthouse_queued_tasks", "Tasks waiting for a worker.", tasks.queued_in_all(db))
        yield GaugeMetricFamily("posthouse_set_aside", "Durable messages set aside.", len(letters.set_aside(db)))
        for name, size in msgspec.structs.asdict(self._store.sizes()).items():
            yield GaugeMetricFamily(f"posthouse_store_{name}", f"The store's {name.replace('_', ' ')}.", size)
        yield from self._of_gateway()

    def _of_gateway(self) -> Iterator[Metric]:
        counts = self._gateway
        cost = {(service,): amount_uc for service, amount_uc in counts.cost_uc.items()}
        for name, description, labels, values in (
            ("calls", "Calls of added services.", ["service", "outcome"], counts.calls.items()),
            ("tokens", "Tokens of those calls.", ["service", "direction"], counts.tokens.items()),
            ("cost_microcredits", "What those calls cost.", ["service"], cost.items()),
        ):
            family = CounterMetricFamily(f"posthouse_service_{name}", description, labels=labels)
            for label_values, value in values:
                family.add_metric(label_values, value)
            yield family


@routes.get("/metrics", allow=OPERATOR, reply=Media("text/plain"))
async def metrics(node: NodeMetrics) -> Response:
    """Requests, actors, commits and the store, in Prometheus's text format."""
    return TrioResponse(generate_latest(node.registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)
