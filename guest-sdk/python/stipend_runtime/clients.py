"""Sends the requests of httpx, httpx2, requests and urllib through the host."""

import email.message
import importlib
import importlib.util
import io
import urllib.error
import urllib.request
import urllib.response
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from http.client import responses as reasons
from types import ModuleType
from typing import Any

from stipend import _wire
from stipend._loop import block, wait

_POOL_METHODS = {"__enter__", "__exit__", "close", "__aenter__", "__aexit__", "aclose"}


def adapt_installed() -> None:
    _adapt_urllib()
    for name, adapt in [
        ("httpx", _adapt_httpx),
        ("httpx2", _adapt_httpx),
        ("requests", _adapt_requests),
    ]:
        if importlib.util.find_spec(name):
            adapt(importlib.import_module(name))


@contextmanager
def _raising(timed_out: type[Exception], failed: type[Exception]) -> Iterator[None]:
    """Raise the errors that a library's callers expect of it."""
    try:
        yield
    except TimeoutError as error:
        raise timed_out(str(error)) from None
    except ConnectionError as error:
        raise failed(str(error)) from None


def _adapt_httpx(httpx: ModuleType) -> None:
    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[misc,name-defined]
        def __init__(self, reply: _wire.Reply, timeout: float | None) -> None:
            self.reply = reply
            self.timeout = timeout

        def __iter__(self) -> Iterator[bytes]:
            with _raising(httpx.ReadTimeout, httpx.ReadError):
                while part := block(self.reply.read(), self.timeout):
                    yield part

        async def __aiter__(self) -> AsyncIterator[bytes]:
            with _raising(httpx.ReadTimeout, httpx.ReadError):
                while part := await wait(self.reply.read(), self.timeout):
                    yield part

        def close(self) -> None:
            self.reply.close()

        async def aclose(self) -> None:
            self.reply.close()

    def start(request: Any, body: bytes) -> tuple[Any, float | None]:
        headers = [(k.decode(), v.decode("latin-1")) for k, v in request.headers.raw]
        url = request.url.copy_with(userinfo=b"") if request.url.userinfo else request.url
        steps = _wire.send(request.method, str(url), headers, body)
        return steps, request.extensions.get("timeout", {}).get("read")

    def response(reply: _wire.Reply, timeout: float | None) -> Any:
        headers = [(k, v.encode("latin-1")) for k, v in reply.headers]
        return httpx.Response(reply.status, headers=headers, stream=Body(reply, timeout))

    def handle(_transport: object, request: Any) -> Any:
        steps, timeout = start(request, request.read())
        with _raising(httpx.ReadTimeout, httpx.ConnectError):
            return response(block(steps, timeout), timeout)

    async def handle_async(_transport: object, request: Any) -> Any:
        steps, timeout = start(request, await request.aread())
        with _raising(httpx.ReadTimeout, httpx.ConnectError):
            return response(await wait(steps, timeout), timeout)

    def only_timeouts(value: object) -> object:
        if not isinstance(value, httpx.Timeout):
            raise TypeError("not a Timeout")
        return value

    # Without a validator, pydantic 1 rewrites this dataclass's `__init__` and loses `timeout=`.
    httpx.Timeout.__get_validators__ = staticmethod(lambda: [only_timeouts])
    # The classes are changed in place, because the SDKs construct them by name.
    for transport in (httpx.HTTPTransport, httpx.AsyncHTTPTransport):
        transport.__init__ = lambda *_, **__: None
        # With no connection pool to manage, what the base class does is enough.
        for name in _POOL_METHODS & vars(transport).keys():
            delattr(transport, name)
    httpx.HTTPTransport.handle_request = handle
    httpx.AsyncHTTPTransport.handle_async_request = handle_async


class _BodyFile(io.RawIOBase):
    def __init__(self, reply: _wire.Reply, timeout: float | None) -> None:
        self.reply = reply
        self.timeout = timeout
        self.unread = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.unread = self.unread or block(self.reply.read(), self.timeout)
        part, self.unread = self.unread[: len(buffer)], self.unread[len(buffer) :]
        buffer[: len(part)] = part
        return len(part)

    def close(self) -> None:
        self.reply.close()
        super().close()


def _whole(body: Any) -> bytes:
    """A request body, in any of the forms that urllib and requests allow."""
    if isinstance(body, str):
        return body.encode()
    if isinstance(body, bytes | bytearray | memoryview):
        return bytes(body)
    return b"".join(_whole(part) for part in body or ())


def _adapt_urllib() -> None:
    def open_url(_handler: object, request: urllib.request.Request) -> Any:
        timeout = request.timeout if isinstance(request.timeout, int | float) else None
        steps = _wire.send(
            request.get_method(), request.full_url, request.header_items(), _whole(request.data)
        )
        with _raising(TimeoutError, urllib.error.URLError):
            reply = block(steps, timeout)
        headers = email.message.Message()
        for name, value in reply.headers:
            headers[name] = value
        body = io.BufferedReader(_BodyFile(reply, timeout))
        response: Any = urllib.response.addinfourl(body, headers, request.full_url, reply.status)
        response.msg = response.reason = reasons.get(reply.status, "")
        return response

    handler: Any = urllib.request.HTTPHandler
    handler.http_open = handler.https_open = open_url
    handler.https_request = handler.http_request


def _adapt_requests(requests: ModuleType) -> None:
    urllib3 = importlib.import_module("urllib3")

    def send(adapter: Any, request: Any, timeout: Any = None, **_: object) -> Any:
        timeout = timeout[1] if isinstance(timeout, tuple) else timeout
        headers = [
            (k, v.decode("latin-1") if isinstance(v, bytes) else v)
            for k, v in request.headers.items()
        ]
        url = requests.utils.urldefragauth(request.url)
        with _raising(requests.ReadTimeout, requests.ConnectionError):
            reply = block(_wire.send(request.method, url, headers, _whole(request.body)), timeout)
        response = urllib3.HTTPResponse(
            _BodyFile(reply, timeout),
            headers=reply.headers,
            status=reply.status,
            reason=reasons.get(reply.status),
            preload_content=False,
            decode_content=False,
            request_method=request.method,
        )
        return adapter.build_response(request, response)

    requests.adapters.HTTPAdapter.send = send
