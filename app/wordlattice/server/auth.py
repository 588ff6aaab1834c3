"""Who may do what. With keys, a request needs one. Without, it must not come from a page of another site."""

import hashlib
import hmac
import ipaddress
import re
from contextlib import suppress
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.types import Scope

from wordlattice.service.settings import Settings

PUBLIC = re.compile(r"/(healthz|readyz|docs|static/.*)?")
_PRIVATE_NAME = re.compile(r"[^.]+|.+\.(localhost|local|internal|svc)")
"""Nobody can register one of these, and so point it at this service to make their page its own origin."""
_OTHER_ORIGIN = "a page of another origin may use this service only if WORDLATTICE_ALLOWED_ORIGINS lists that origin"


class Authorizer:
    """Checks each request's key, or with no keys its origin and host."""

    def __init__(self, settings: Settings) -> None:
        self._keys = [(key.get_secret_value().encode(), True) for key in settings.api_keys]
        self._keys += [(key.get_secret_value().encode(), False) for key in settings.read_only_keys]
        self._hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = set(settings.allowed_origins)

    def lists_origin(self, headers: dict[bytes, bytes]) -> bool:
        """Whether the request is from a page of an origin that the operator allows."""
        origin = headers.get(b"origin")
        return bool(origin and self._origins & {"*", origin.decode("latin-1").lower()})

    def check(self, scope: Scope, headers: dict[bytes, bytes]) -> str | None:
        """Raise `HTTPException` unless the request is allowed. For a read-only key, return a digest of it."""
        path, reads = scope["path"], scope.get("method") in ("GET", "HEAD")
        if reads and PUBLIC.fullmatch(path):
            return None
        if b"access-control-request-method" in headers:  # a listed origin's preflight doesn't get this far
            raise HTTPException(403, _OTHER_ORIGIN)
        if not self._keys:
            self._check_site(headers)
            return None
        given = _given_key(scope, headers)
        rights = [writes for key, writes in self._keys if hmac.compare_digest(key, given)]
        if not rights:
            raise HTTPException(401, "send a valid key as `Authorization: Bearer KEY`", {"WWW-Authenticate": "Bearer"})
        if not (reads or any(rights)) and path.startswith("/v1/indexes"):
            raise HTTPException(403, "this key is read-only, so it can't change an index")
        return None if any(rights) else hashlib.sha256(given).hexdigest()[:32]

    def _check_site(self, headers: dict[bytes, bytes]) -> None:
        host = headers.get(b"host", b"localhost").decode("latin-1").lower()
        origin = headers.get(b"origin", b"").decode("latin-1").lower()
        if origin and origin.partition("://")[2] != host and not self.lists_origin(headers):
            raise HTTPException(403, _OTHER_ORIGIN)
        name = re.sub(r":\d*$", "", host).strip("[]").removesuffix(".")
        if name in self._hosts or _PRIVATE_NAME.fullmatch(name):
            return
        with suppress(ValueError):
            ipaddress.ip_address(name)
            return
        raise HTTPException(
            403, "a service with no key answers only to local names; add this one to WORDLATTICE_ALLOWED_HOSTS"
        )


def _given_key(scope: Scope, headers: dict[bytes, bytes]) -> bytes:
    """A browser can't set a WebSocket's headers, so there the query string will do."""
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"bearer":
        return key.strip()
    query = scope["query_string"].decode("latin-1") if scope["type"] == "websocket" else ""
    return parse_qs(query).get("api_key", [""])[0].encode()
