"""A running service: its settings, its models once they have loaded, and the threads that decode."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

from wordlattice.core.errors import Unavailable
from wordlattice.core.lazy import lazy
from wordlattice.core.text import blame
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.catalog import Catalog, load_catalog
from wordlattice.service.grammars import GrammarCache
from wordlattice.service.scheduler import Scheduler
from wordlattice.service.settings import Settings, read_settings

if TYPE_CHECKING:
    from wordlattice.store.jobs import JobStore
    from wordlattice.store.keywords import KeywordStore


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.scheduler = Scheduler(settings.threads, settings.max_queue)
        self.grammars = GrammarCache()
        self.streams = 0  # that are open
        self._catalog: Catalog | None = None
        self._store: KeywordStore | None = None

    @classmethod
    def with_model(cls, model: str | None, *, data: Path | None = None) -> "Service":
        """For a command: ready at once, with a model folder or a bundled model as its default, or with none."""
        service = cls(read_settings(data=data))
        loaded = [Recognizer.load(model, limits=service.settings.limits)] if model else []
        recognizers = {str(recognizer.model.name): recognizer for recognizer in loaded}
        service._catalog = Catalog(recognizers, next(iter(recognizers), None), 0)
        return service

    def load(self) -> None:
        """Blocks until the service is ready. Raises `ModelError`."""
        from wordlattice.service.warming import warming_up  # it imports the operations, which import this

        with blame(self.settings.data):
            self.settings.data.mkdir(parents=True, exist_ok=True)
        self._store = open_store(self.settings)
        with warming_up():
            catalog = load_catalog(self.settings)
        gc.collect()
        gc.freeze()  # or every full collection would walk the vocabularies and numba's own objects
        gc.collect()  # so that the frozen objects no longer put off full collections
        gc.set_threshold(700)  # Python's own. Resamplers and sockets leave cycles that hold large buffers
        self._catalog = catalog

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            raise Unavailable("the models are still loading; try again when /readyz answers 200")
        return self._catalog

    @property
    def store(self) -> "KeywordStore":
        """A command opens it only if it needs it."""
        self.catalog  # noqa: B018 (refuses while the service starts)
        self._store = self._store or open_store(self.settings)
        return self._store

    @lazy
    def job_store(self) -> "JobStore":
        from wordlattice.store.jobs import JobStore

        settings = self.settings
        return JobStore(self.store.database, settings.max_jobs, settings.max_job_bytes, settings.keep_jobs_seconds)


def open_store(settings: Settings) -> "KeywordStore":
    from wordlattice.store.keywords import KeywordStore  # SQLAlchemy is slow to import, and most commands do without it

    return KeywordStore(settings.database_url.get_secret_value() if settings.database_url else settings.data)
