"""The service's Prometheus metrics."""

from collections.abc import Callable
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from wordlattice.core.progress import Stopwatch
from wordlattice.service.problems import status_of
from wordlattice.service.scheduler import Scheduler

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)


class Metrics:
    """The counters and histograms of one process."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        ours: dict[str, Any] = {"namespace": "wordlattice", "registry": registry}
        self._requests = Histogram("request_seconds", "Whole requests.", ["route"], buckets=_SECONDS, **ours)
        self._stages = Histogram("stage_seconds", "Each request's stages.", ["stage"], buckets=_SECONDS, **ours)
        self._errors = Counter("errors", "Replies of 400 and above.", ["route", "status"], **ours)
        self._audio = Counter("audio_seconds", "Audio and scores that were decoded.", **ours)
        self.streams = Gauge("streams", "Open streams.", **ours)
        waiting = Gauge("queue_depth", "Requests that are uploading, or waiting for a core.", **ours)
        waiting.set_function(lambda: max(scheduler.places - scheduler.running, 0))
        Gauge("running", "Pieces of work that have a core.", **ours).set_function(lambda: scheduler.running)

    def count_jobs(self, waiting: Callable[[], int]) -> None:
        """Report the number of waiting jobs, from this function."""
        Gauge("wordlattice_jobs", "Jobs that are queued or running.", registry=self.registry).set_function(waiting)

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
