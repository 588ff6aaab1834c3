"""A running service: its settings, its models once they have loaded, and the threads that decode."""

import gc
from concurrent.futures import ThreadPoolExecutor

from wordlattice.core.errors import Unavailable
from wordlattice.core.text import blame
from wordlattice.recognizer.recognizer import Recognizer
from wordlattice.service.catalog import Catalog, load_catalog
from wordlattice.service.settings import Settings, read_settings


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pool = ThreadPoolExecutor(settings.threads, "decode")
        self._catalog: Catalog | None = None

    @classmethod
    def with_model(cls, model: str | None) -> "Service":
        """For a command: ready at once, with a model folder or a bundled model as its default, or with none."""
        service = cls(read_settings())
        loaded = [Recognizer.load(model, limits=service.settings.limits)] if model else []
        recognizers = {str(recognizer.model.name): recognizer for recognizer in loaded}
        service._catalog = Catalog(recognizers, next(iter(recognizers), None), 0)
        return service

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
