"""The component's export."""

import asyncio
import dataclasses
import json
import sys
from types import CoroutineType

from componentize_py_types import Err
from stipend import Failure, _host
from stipend_bindings import exports
from stipend_bindings.exports import handler

from . import build, failures


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if (pydantic := sys.modules.get("pydantic")) and isinstance(value, pydantic.BaseModel):
        return json.loads(value.json())
    raise TypeError(f"it holds a value of type `{type(value).__name__}`")


_encoder = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_plain)
_function = build.load_task()


class Handler(exports.Handler):
    def run(self, input: str) -> str:
        _host.running = True
        build.give_a_home()
        try:
            return _run(input)
        except Failure as error:
            failure = error
        except BaseException as error:
            failure = Failure(failures.describe(error))
        raise Err(
            handler.Failure(
                failure.message, failure.code, failure.retryable, failure.retry_after_ms
            )
        )


def _run(input: str) -> str:
    output = _function(json.loads(input))
    if isinstance(output, CoroutineType):
        output = asyncio.run(output)
    try:
        return _encoder.encode(output)
    except (TypeError, ValueError) as error:
        raise Failure(f"the task's output is not JSON: {error}", retryable=False) from None
