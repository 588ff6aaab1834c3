"""The service's Prometheus metrics."""

import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from wordlattice.core.progress import Stopwatch
from wordlattice.service.problems import status_of
from wordlattice.service.service import Service

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_NOT_ADDED = ("process_start_time_seconds", "process_max_fds", "_created")


class Metrics:
    """The counters and histograms of one process, and the sum over a server's processes."""

    def __init__(self, service: Service) -> None:
        scheduler, occupancy = service.scheduler, service.occupancy
        self._own_socket: Path | None = None
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "wordlattice", "registry": registry}
        self._requests = Histogram("request_seconds", "Whole requests.", ["route"], buckets=_SECONDS, **ours)
        self._stages = Histogram("stage_seconds", "Each request's stages.", ["stage"], buckets=_SECONDS, **ours)
        self._errors = Counter("errors", "Replies of 400 and above.", ["route", "status"], **ours)
        self._audio = Counter("audio_seconds", "Audio and scores that were decoded.", **ours)
        self.streams = Gauge("streams", "Open streams.", **ours)
        waiting = Gauge("queue_depth", "Requests that are uploading, or waiting for a core.", **ours)
        waiting.set_function(lambda: max(occupancy.own("requests") - scheduler.running, 0))
        Gauge("running", "Pieces of work that have a core.", **ours).set_function(lambda: scheduler.running)

    def count_jobs(self, waiting: Callable[[], int]) -> None:
        """Report the number of waiting jobs, from this function."""
        Gauge("wordlattice_jobs", "Jobs that are queued or running.", registry=self._registry).set_function(waiting)

    def share(self, folder: Path, number: int) -> None:
        """Offer this process's metrics to the others of its server, at a socket in their private folder."""
        self._own_socket = folder / f"{number}.metrics"
        self._own_socket.unlink(missing_ok=True)
        listener = socket.create_server(str(self._own_socket), family=socket.AF_UNIX)

        def offer() -> None:
            while True:
                with suppress(OSError), listener.accept()[0] as asker:
                    asker.sendall(generate_latest(self._registry))

        threading.Thread(target=offer, name="metrics", daemon=True).start()

    def text(self) -> bytes:
        """The whole server's metrics, in Prometheus's text format."""
        texts = [generate_latest(self._registry)]
        if not self._own_socket:
            return texts[0]
        for path in set(self._own_socket.parent.iterdir()) - {self._own_socket}:
            with suppress(ConnectionError, FileNotFoundError), socket.socket(socket.AF_UNIX) as other:  # it has died
                other.settimeout(10)
                other.connect(str(path))
                texts.append(other.makefile("rb").read())
        return generate_latest(_Sum(texts))

    def record(self, route: str, status: int, seconds: float, stopwatch: Stopwatch) -> None:
        """Count one request, with its time in each stage."""
        self._requests.labels(route).observe(seconds)
        self._audio.inc(stopwatch.audio_seconds)
        for stage, spent in list(stopwatch.seconds.items()):
            self._stages.labels(stage).observe(spent)
        if status >= 400:
            self._errors.labels(route, status).inc()

    def record_job(self, operation: str, error: Exception | None, seconds: float, stopwatch: Stopwatch) -> None:
        """Count one run of a job, under the status that the request would have had."""
        self.record(f"{operation}_job", status_of(error) if error else 200, seconds, stopwatch)


class _Sum:
    """The metrics of several processes as one collector."""

    def __init__(self, texts: list[bytes]) -> None:
        self._texts = texts

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        samples: dict[tuple[str, str, str], Sample] = {}
        for text in self._texts:
            for family in text_string_to_metric_families(text.decode()):
                families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    if earlier := samples.get(key := (family.name, sample.name, str(sample.labels))):
                        values = (earlier.value, sample.value)
                        sample = sample._replace(value=min(values) if sample.name.endswith(_NOT_ADDED) else sum(values))
                    samples[key] = sample
        for (name, _, _), sample in samples.items():
            families[name].samples.append(sample)
        return families.values()
