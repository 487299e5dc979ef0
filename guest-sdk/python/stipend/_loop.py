"""Waiting on the host, from plain code and from asyncio.

I/O is written once, as `Steps`: a generator that yields each thing it has to wait for.
`block` drives it in plain code and `wait` on the event loop.
"""

import asyncio
import math
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from typing import Any, TypeVar, cast

from stipend_bindings.imports import monotonic_clock
from stipend_bindings.imports.poll import Pollable, poll

T = TypeVar("T")
Steps = Generator[Pollable, None, T]

# Longer waits would overflow the host's clock, and no attempt lasts a year.
_LONGEST_WAIT_SECONDS = 365 * 24 * 3600


def block(steps: Steps[T], timeout: float | None) -> T:
    """Run `steps` to their end. Raises TimeoutError if one wait passes `timeout` seconds."""
    with closing(steps):
        while True:
            try:
                pollable = next(steps)
            except StopIteration as end:
                return cast("T", end.value)
            if not _ready([pollable], timeout):
                raise TimeoutError(f"no reply for {timeout} s")


async def wait(steps: Steps[T], timeout: float | None) -> T:
    """Like `block`, but other coroutines run meanwhile."""
    loop = cast("EventLoop", asyncio.get_running_loop())
    with closing(steps):
        while True:
            try:
                pollable = next(steps)
            except StopIteration as end:
                return cast("T", end.value)
            try:
                async with asyncio.timeout(timeout):
                    await loop.until_ready(pollable)
            except TimeoutError:
                raise TimeoutError(f"no reply for {timeout} s") from None


def _ready(pollables: list[Pollable], timeout: float | None) -> list[int]:
    """The indexes of the pollables that are ready, waiting up to `timeout` for one."""
    with ExitStack() as stack:
        timer = []
        if timeout is not None:
            nanoseconds = math.ceil(min(max(timeout, 0), _LONGEST_WAIT_SECONDS) * 1e9)
            timer.append(stack.enter_context(monotonic_clock.subscribe_duration(nanoseconds)))
        return [index for index in poll(pollables + timer) if index < len(pollables)]


class _Selector:
    def __init__(self) -> None:
        self.waiting: dict[asyncio.Future[None], Pollable] = {}

    def select(self, timeout: float | None) -> list[asyncio.Future[None]]:
        if not self.waiting and timeout is None:
            raise RuntimeError("deadlock: every coroutine waits, and nothing can wake one")
        if not self.waiting and timeout == 0:
            return []
        futures = list(self.waiting)
        return [futures[index] for index in _ready(list(self.waiting.values()), timeout)]


class EventLoop(asyncio.BaseEventLoop):
    """asyncio's own scheduler over `wasi:io/poll`. The usual loop needs a socket pair."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()

    async def until_ready(self, pollable: Pollable) -> None:
        future: asyncio.Future[None] = self.create_future()
        self._selector.waiting[future] = pollable
        try:
            await future
        finally:
            del self._selector.waiting[future]

    def run_in_executor(  # type: ignore[override]
        self, executor: object, func: Callable[..., T], *args: Any
    ) -> asyncio.Future[T]:
        """A component has one thread, so `asyncio.to_thread` runs its function in place."""
        future: asyncio.Future[T] = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future

    def _process_events(self, ready: list[asyncio.Future[None]]) -> None:
        for future in ready:
            if not future.done():
                future.set_result(None)

    def _write_to_self(self) -> None:
        """No other thread exists that could need to wake the loop."""
