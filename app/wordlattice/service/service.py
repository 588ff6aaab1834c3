"""A running service: its settings, its models once they have loaded, and the threads that decode."""

import gc
from concurrent.futures import ThreadPoolExecutor

from wordlattice.core.errors import Unavailable
from wordlattice.core.text import blame
from wordlattice.service.catalog import Catalog, load_catalog
from wordlattice.service.settings import Settings


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pool = ThreadPoolExecutor(settings.threads, "decode")
        self._catalog: Catalog | None = None

    def load(self) -> None:
        """Blocks until the service is ready. Raises `ModelError`."""
        with blame(self.settings.data):
            self.settings.data.mkdir(parents=True, exist_ok=True)
        catalog = load_catalog(self.settings)
        gc.collect()
        gc.freeze()  # or every full collection would walk the vocabularies and numba's own objects
        self._catalog = catalog

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            raise Unavailable("the models are still loading; try again when /readyz answers 200")
        return self._catalog
