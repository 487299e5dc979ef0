"""One HTTP exchange over `wasi:http`. The host does TLS and decides what may be reached."""

import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from componentize_py_types import Err, Ok
from stipend_bindings.imports import outgoing_handler, streams, types

from ._host import require_running
from ._loop import Steps

_READ_BYTES = 64 * 1024
_SCHEMES: dict[str, types.Scheme] = {"http": types.Scheme_Http(), "https": types.Scheme_Https()}
# These describe a connection, and the connection is the host's.
_HOST_HEADERS = frozenset(
    {
        "connection",
        "content-length",
        "host",
        "http2-settings",
        "keep-alive",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "transfer-encoding",
        "upgrade",
    }
)
_URL_PUNCTUATION = "!$%&'()*+,/:;=?@[]"


@dataclass
class Reply:
    status: int
    headers: list[tuple[str, str]]
    read: Callable[[], Steps[bytes]]
    """The next part of the body, empty at its end."""
    close: Callable[[], object]

    def read_all(self) -> Steps[bytes]:
        try:
            parts = []
            while part := (yield from self.read()):
                parts.append(part)
            return b"".join(parts)
        finally:
            self.close()


def send(method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes) -> Steps[Reply]:
    """Send a request and wait for the head of its reply. Raises ConnectionError."""
    require_running()
    request = _request(method, url, headers, len(body))
    outgoing = request.body()
    try:
        future = outgoing_handler.handle(request, None)
    except Err as error:
        raise _connection_error(url, error.value) from None
    with future:
        yield from _write(outgoing, body)
        with future.subscribe() as arrived:
            while (outcome := future.get()) is None:
                yield arrived
    if isinstance(outcome.value, Ok):
        return _reply(outcome.value.value)
    raise _connection_error(url, outcome.value and outcome.value.value)


def _request(
    method: str, url: str, headers: Iterable[tuple[str, str]], length: int
) -> types.OutgoingRequest:
    parts = urlsplit(url)
    if parts.scheme not in _SCHEMES or not parts.netloc:
        raise ValueError(f"{url!r} is not an http:// or https:// address")
    fields = [(k, v.encode("latin-1")) for k, v in headers if k.lower() not in _HOST_HEADERS]
    if length or method not in ("GET", "HEAD"):
        fields.append(("content-length", b"%d" % length))
    target = (parts.path or "/") + ("?" + parts.query if parts.query else "")
    try:
        request = types.OutgoingRequest(types.Fields.from_list(fields))
        request.set_method(types.Method_Other(method))
        request.set_scheme(_SCHEMES[parts.scheme])
        request.set_authority(parts.netloc)
        request.set_path_with_query(quote(target, safe=_URL_PUNCTUATION))
    except Err:
        raise ValueError(f"{method} {url} has an invalid method, address or header") from None
    return request


def _write(outgoing: types.OutgoingBody, body: bytes) -> Steps[None]:
    try:
        with outgoing.write() as stream, stream.subscribe() as writable:
            sent = 0
            while sent < len(body):
                if room := stream.check_write():
                    stream.write(body[sent : sent + room])
                    sent += room
                else:
                    yield writable
        types.OutgoingBody.finish(outgoing, None)
    except Err:
        pass  # The other side has stopped reading, and its reply says why.


def _reply(response: types.IncomingResponse) -> Reply:
    # The host traps if a resource is dropped before its children. The stack keeps the order,
    # even for a reply that is left to the garbage collector.
    resources = ExitStack()
    resources.enter_context(response)
    with response.headers() as fields:
        headers = [(name, value.decode("latin-1")) for name, value in fields.entries()]
    body = resources.enter_context(response.consume())
    stream = resources.enter_context(body.stream())
    readable = resources.enter_context(stream.subscribe())

    def read() -> Steps[bytes]:
        while close.alive:
            try:
                part = stream.read(_READ_BYTES)
            except Err as error:
                if isinstance(error.value, streams.StreamError_Closed):
                    break
                with error.value.value as cause:
                    detail = cause.to_debug_string()
                raise ConnectionError(f"the reply broke off: {detail}") from None
            if part:
                return part
            yield readable
        return b""

    close = weakref.finalize(read, resources.close)
    return Reply(response.status(), headers, read, close)


def _connection_error(url: str, code: object) -> ConnectionError:
    parts = urlsplit(url)
    origin = f"{parts.scheme}://{parts.netloc}"
    if isinstance(code, types.ErrorCode_HttpRequestDenied):
        return ConnectionError(
            f"the host denied the request to {origin}: see the task's `allow` and `providers`"
        )
    cause = repr(code).removeprefix("ErrorCode_").removesuffix("()")
    return ConnectionError(f"the request to {origin} failed: {cause}")
