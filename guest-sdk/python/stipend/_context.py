"""Where a task stands in its run."""

import json
from typing import Any

from stipend_bindings.imports import context

from ._host import require_running, text


def run_id() -> str:
    """The ID of the run."""
    require_running()
    return context.run_id()


def task_key() -> str:
    """This task's key in the workflow."""
    require_running()
    return context.task_key()


def attempt() -> int:
    """Counts from 1, and keeps rising over retries, rounds and resumes."""
    require_running()
    return context.attempt()


def idempotency_key() -> str:
    """The same on every retry and replay of this piece of work, and on no other."""
    require_running()
    return context.idempotency_key()


def output_of(task: str) -> Any:
    """The output of a task named in this task's `after`, or None for any other."""
    require_running()
    output = context.output_of(text("task", task))
    return None if output is None else json.loads(output)


def feedback() -> str | None:
    """Why the previous round of a loop was rejected, or why the task is being redone."""
    require_running()
    return context.feedback()


def progress(message: str) -> None:
    """Show `message` to whoever watches the run, and reset the idle timer."""
    require_running()
    context.progress(text("message", message))
