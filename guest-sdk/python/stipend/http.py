"""Small HTTP requests with no dependency. For more, use httpx or requests as usual.

A task reaches only the origins in its `allow`, `credentials` and `providers`.
"""

import json as _json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _loop, _wire

__all__ = ["Response", "request", "request_async"]


@dataclass(frozen=True)
class Response:
    """A whole reply, of any status."""

    status: int
    headers: Mapping[str, str]
    """By lowercase name. Repeated headers are joined with commas."""
    body: bytes

    @property
    def text(self) -> str:
        """The body as UTF-8, with invalid bytes replaced."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body, parsed as JSON."""
        return _json.loads(self.body)


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | str | None = None,
    json: object = None,
    timeout: float | None = None,
) -> Response:
    """Send a request and read its reply. Redirects are returned, not followed.

    Give either `body`, or `json`, which is encoded and sets the content type.

    Raises:
        ConnectionError: The host denied the request, or it failed on the way.
        TimeoutError: Nothing came for `timeout` seconds.
    """
    return _loop.block(_exchange(method, url, headers, body, json), timeout)


async def request_async(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: bytes | str | None = None,
    json: object = None,
    timeout: float | None = None,
) -> Response:
    """Like `request`, but other coroutines run meanwhile."""
    return await _loop.wait(_exchange(method, url, headers, body, json), timeout)


def _exchange(
    method: str, url: str, headers: Mapping[str, str] | None, body: bytes | str | None, json: object
) -> _loop.Steps[Response]:
    sent = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        if body is not None:
            raise ValueError("give `body` or `json`, not both")
        body = _json.dumps(json, allow_nan=False)
        sent.setdefault("content-type", "application/json")
    content = body.encode() if isinstance(body, str) else bytes(body or b"")
    reply = yield from _wire.send(method.upper(), url, sent.items(), content)
    received: dict[str, str] = {}
    for name, value in reply.headers:
        received[name] = f"{received[name]}, {value}" if name in received else value
    return Response(reply.status, received, (yield from reply.read_all()))
