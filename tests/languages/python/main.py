"""The conformance guest of ../README.md. The actions from `entropy` on are extra."""

import asyncio
import importlib
import os
import random
import secrets
import time
import urllib.request
import uuid
from collections.abc import Callable
from typing import Any

import stipend
from stipend import Dimension, Failure, Usage, http

ACTIONS: dict[str, Callable[..., object]] = {}


def action(function: Callable[..., object]) -> Callable[..., object]:
    ACTIONS[function.__name__.rstrip("_")] = function
    return function


@stipend.task
def run(input: dict[str, Any]) -> object:
    return ACTIONS[input.pop("action")](**input)


@action
def echo(value: object) -> object:
    return value


@action
def report(usage: dict[str, Any]) -> None:
    stipend.report_usage(Usage(**usage))


@action
def receipts(receipts: list[str], usage: dict[str, Any]) -> list[bool]:
    return [stipend.report_usage_once(receipt, Usage(**usage)) for receipt in receipts]


@action
def remaining(dimensions: list[str]) -> list[int | None]:
    return [stipend.remaining(Dimension[name.upper()]) for name in dimensions]


@action
def context() -> dict[str, object]:
    return {
        "run_id": stipend.run_id(),
        "task_key": stipend.task_key(),
        "attempt": stipend.attempt(),
        "idempotency_key": stipend.idempotency_key(),
    }


@action
def output_of(task: str) -> object:
    return stipend.output_of(task)


@action
def feedback() -> str | None:
    return stipend.feedback()


@action
async def progress(message: str, times: int, ms: int) -> None:
    for _ in range(times):
        stipend.progress(message)
        await asyncio.sleep(ms / 1000)


@action
def fail(message: str, code: str | None, retryable: bool, retry_after_ms: int | None) -> None:
    retry_after = None if retry_after_ms is None else retry_after_ms / 1000
    raise Failure(message, code=code, retryable=retryable, retry_after=retry_after)


def explode(message: str) -> None:
    raise RuntimeError(message)


@action
def crash(message: str) -> None:
    explode(message)


@action
def http_(method: str, url: str, headers: dict[str, str], body: str) -> dict[str, object]:
    try:
        reply = http.request(method, url, headers=headers, body=body)
    except ConnectionError as error:
        return {"error": str(error)}
    content_type = reply.headers.get("content-type")
    return {"status": reply.status, "content_type": content_type, "body": reply.text}


@action
def random_() -> str:
    return f"{random.getrandbits(64):016x}"


@action
def spin() -> None:
    stipend.progress("spinning")
    while True:
        pass


@action
def sleep(ms: int) -> None:
    stipend.progress("sleeping")
    time.sleep(ms / 1000)


@action
def grow(mib: int) -> int:
    return len([b"x" * 2**20 for _ in range(mib)])


@action
def entropy() -> list[str]:
    return [str(random.random()), str(uuid.uuid4()), secrets.token_hex()]


@action
def environment() -> dict[str, str]:
    return dict(os.environ)


@action
async def overlap(urls: list[str]) -> list[str]:
    replies = await asyncio.gather(*(http.request_async("GET", url) for url in urls))
    return [reply.text for reply in replies]


@action
def late_import(module: str) -> str:
    return importlib.import_module(module).__name__


@action
def urlopen(url: str) -> str:
    with urllib.request.urlopen(url) as reply:
        return str(reply.read().decode())
