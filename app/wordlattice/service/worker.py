"""A process that runs jobs, and listens on no port."""

import logging
import signal
import time

from wordlattice.audio.container import limit_decoder_memory
from wordlattice.core.errors import InvalidInput
from wordlattice.service.jobs.manager import Jobs
from wordlattice.service.logs import structure_logs
from wordlattice.service.service import Service
from wordlattice.service.settings import Settings
from wordlattice.service.warmup import load_service

log = logging.getLogger(__name__)
_STOPPING = (signal.SIGINT, signal.SIGTERM)


def work(settings: Settings) -> None:
    """Run jobs until a signal comes.

    Returns when it has been told to stop, and has drained. A second signal ends it at once.
    """
    if not settings.jobs_at_once:
        raise InvalidInput("WORDLATTICE_JOBS_AT_ONCE is 0, so this worker would run no job; set it to 1 or more")
    structure_logs()
    limit_decoder_memory()
    service = Service(settings)
    jobs = Jobs(service)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        load_service(service)
        jobs.start()
        log.info("ready for jobs")
        while True:
            time.sleep(3600)
    except KeyboardInterrupt:
        for number in _STOPPING:
            signal.signal(number, signal.SIG_DFL)
        log.info("stopping")
        jobs.stop()
        service.close()
