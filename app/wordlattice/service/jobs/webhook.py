"""Tells the operator's address of each job that ends, signed as the Standard Webhooks specification says."""

import base64
import hmac
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import httpx2
import orjson

from wordlattice.jobs.outbox import Outbox
from wordlattice.jobs.store import Job
from wordlattice.service.jobs.records import job_info

log = logging.getLogger(__name__)
_AT_ONCE, _TIMEOUT_SECONDS = 8, 10


class Webhook:
    """Posts ended jobs to one URL, each at least once."""

    def __init__(self, outbox: Outbox, url: str, key: bytes) -> None:
        self._outbox, self._url, self._key = outbox, url, key
        self._client = httpx2.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False)

    def send_due(self) -> bool:
        """Post a few of the jobs that are due, and return whether there were any."""
        if due := self._outbox.take(_AT_ONCE, 1.5 * _TIMEOUT_SECONDS):
            with ThreadPoolExecutor(len(due), "webhook") as pool:
                list(pool.map(self._send, due))
        return bool(due)

    def _send(self, job: Job) -> None:
        body, now = orjson.dumps(job_info(job)), str(int(time.time()))
        signature = base64.b64encode(hmac.digest(self._key, f"{job.id}.{now}.".encode() + body, "sha256")).decode()
        headers = {
            "content-type": "application/json",
            "webhook-id": job.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{signature}",
        }
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as reply:
                failure = None if reply.is_success else f"it answered {reply.status_code}"
        except httpx2.HTTPError as error:
            failure = type(error).__name__  # its text may hold the URL, and that a secret
        again = self._outbox.settle(job, delivered=failure is None)
        if failure:
            outlook = "it will be tried again" if again else "that was the last try"
            log.warning("the webhook wasn't told of job %s (%s); %s", job.id, failure, outlook)
