"""The further processes of a server with several workers. All accept connections from the first one's socket.

They are spawned and not forked, since inference runtimes don't survive a fork. Graphs are shared through their maps.
"""

import logging
import multiprocessing
import os
import shutil
import socket
import threading
from collections.abc import Callable, MutableSequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import mkdtemp

from wordlattice.core.errors import Unavailable
from wordlattice.service.occupancy import Occupancy
from wordlattice.service.settings import Settings

log = logging.getLogger(__name__)
_SPAWN, _RESTART_SECONDS = multiprocessing.get_context("spawn"), 1


@dataclass(frozen=True, slots=True)
class Assignment:
    """What a further process is given."""

    number: int  # from 1
    settings: Settings
    listener: socket.socket
    cells: MutableSequence[float]  # of the shared `Occupancy`
    folder: Path  # where the processes offer each other their metrics
    ready: Connection  # on which it says that it has loaded

    def die_with_parent(self) -> None:
        """Take signals only from the first process, and end at once if that is killed."""

        def watch() -> None:
            parent = multiprocessing.parent_process()
            assert parent is not None
            parent.join()
            shutil.rmtree(self.folder, ignore_errors=True)
            os._exit(1)

        os.setpgid(0, 0)
        threading.Thread(target=watch, name="parent", daemon=True).start()


class Processes:
    """Starts processes that run `main`, and starts again any that dies."""

    def __init__(
        self,
        main: Callable[[Assignment], None],
        settings: Settings,
        listener: socket.socket,
        cells: MutableSequence[float],
    ) -> None:
        self.folder = Path(mkdtemp(prefix="wordlattice-"))
        self._main, self._shared = main, (settings, listener, cells, self.folder)
        self._processes: dict[int, BaseProcess] = {}
        self._lock, self._stopping = threading.Lock(), threading.Event()

    def start(self, count: int) -> None:
        """Start so many, and wait until they have loaded. Raises `Unavailable` if one can't."""
        numbers = range(1, count + 1)
        with ThreadPoolExecutor(count) as pool:
            if not all(list(pool.map(self._launch, numbers))):
                raise Unavailable("a worker process ended while it loaded; memory may be short, so try --workers 1")
        for number in numbers:
            threading.Thread(target=self._keep_alive, args=[number], name="processes", daemon=True).start()

    def stop(self, is_urgent: Callable[[], bool] = bool) -> None:
        """Have them drain, and wait for that, unless it becomes urgent."""
        with self._lock:
            self._stopping.set()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            while process.is_alive() and not is_urgent():
                process.join(0.1)
            process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _launch(self, number: int) -> bool:
        heard, ready = _SPAWN.Pipe(duplex=False)
        with self._lock, ready:
            if self._stopping.is_set():
                return False
            process = _SPAWN.Process(target=self._main, args=[Assignment(number, *self._shared, ready)], daemon=True)
            process.start()
            self._processes[number] = process
        with heard, suppress(EOFError):
            return heard.recv()
        return False

    def _keep_alive(self, number: int) -> None:
        while True:
            multiprocessing.connection.wait([self._processes[number].sentinel])
            Occupancy(self._shared[2], number).clear()
            if self._stopping.wait(_RESTART_SECONDS):
                return
            log.warning("worker %d ended with %s, and is started again", number, self._processes[number].exitcode)
            self._launch(number)
