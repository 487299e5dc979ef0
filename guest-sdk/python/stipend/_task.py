"""The task function, and how it fails."""

import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from ._host import count, text

_Function = TypeVar("_Function", bound=Callable[[Any], object])

marked: list[Callable[[Any], object]] = []


def task(function: _Function) -> _Function:
    """Make `function`, plain or `async`, the task. A project has exactly one.

    It is given the input as `json.loads` would give it. It returns anything that
    `json.dumps` takes, dataclasses and pydantic models included.
    """
    marked.append(function)
    return function


class Failure(Exception):
    """Raise this to fail the attempt and say whether and when to try again."""

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        retryable: bool = True,
        retry_after: float | timedelta | None = None,
    ) -> None:
        """Describe the failure.

        Args:
            message: What went wrong.
            code: Your name for this kind of failure, passed on to the result.
            retryable: False when trying again cannot help.
            retry_after: The least time to wait before trying again. A number is seconds.
        """
        super().__init__(message)
        if isinstance(retry_after, timedelta):
            retry_after = retry_after.total_seconds()
        self.message = text("message", str(message))
        self.code = None if code is None else text("code", code)
        self.retryable = bool(retryable)
        self.retry_after_ms = (
            None
            if retry_after is None
            else count("retry_after", math.ceil(round(retry_after * 1000, 6)))
        )
