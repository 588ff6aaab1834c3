"""A running service: its settings, its models once they have loaded, and the threads that decode."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from wordlattice.core.errors import Unavailable
from wordlattice.core.lazy import lazy
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.catalog import Catalog
from wordlattice.service.grammars import GrammarCache
from wordlattice.service.occupancy import Occupancy
from wordlattice.service.scheduler import Scheduler
from wordlattice.service.settings import Settings, read_settings

if TYPE_CHECKING:
    from wordlattice.jobs.store import JobStore
    from wordlattice.kws.store import KeywordStore


class Service:
    """What operations run on: the settings, the models, the database and the scheduler."""

    def __init__(self, settings: Settings, occupancy: Occupancy | None = None) -> None:
        self.settings, self.occupancy = settings, occupancy or Occupancy()
        self.before_opening: Callable[[Catalog], None] = lambda _: None
        self.scheduler = Scheduler(settings.threads)
        self.grammars = GrammarCache()
        self._catalog: Catalog | None = None
        self._store: KeywordStore | None = None

    @classmethod
    def with_model(cls, model: str | None, *, data: Path | None = None) -> "Service":
        """Make a service for a command: ready at once, with one model as its default, or with none."""
        service = cls(read_settings(data=data))
        loaded = [Recognizer.load(model, limits=service.settings.limits)] if model else []
        recognizers = {str(recognizer.model.name): recognizer for recognizer in loaded}
        service.open(Catalog(recognizers, next(iter(recognizers), None), 0))
        return service

    def open(self, catalog: Catalog, store: "KeywordStore | None" = None) -> None:
        """Begin to answer, with these models."""
        self.before_opening(catalog)
        self._catalog, self._store = catalog, store
        self.occupancy.mark_active()

    @property
    def catalog(self) -> Catalog:
        """The loaded models. Raises `Unavailable` until they have loaded."""
        if self._catalog is None:
            raise Unavailable("the models are still loading; try again when /readyz answers 200")
        return self._catalog

    @property
    def store(self) -> "KeywordStore":
        """The keyword indexes. A command opens them only if it needs them."""
        self.catalog  # noqa: B018 (refuses while the service starts)
        self._store = self._store or open_store(self.settings)
        return self._store

    @lazy
    def job_store(self) -> "JobStore":
        """The tables of jobs."""
        from wordlattice.jobs.store import JobStore

        settings = self.settings
        limits = settings.max_jobs, settings.max_job_bytes, settings.keep_jobs_seconds
        return JobStore(self.store.database, *limits, has_webhook=settings.webhook_url is not None)

    def close(self) -> None:
        """Close the database, if it was opened."""
        if self._store:
            self._store.close()


def open_store(settings: Settings) -> "KeywordStore":
    """Open the database that the settings name."""
    from wordlattice.kws.store import KeywordStore

    return KeywordStore(settings.database_url.get_secret_value() if settings.database_url else settings.data)
