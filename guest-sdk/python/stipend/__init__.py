"""Write a stipend task in Python.

Mark one function with `@task`. It takes the task's input and returns its output.
"""

from . import http
from ._budget import Dimension, Usage, remaining, report_usage, report_usage_once
from ._context import attempt, feedback, idempotency_key, output_of, progress, run_id, task_key
from ._task import Failure, task

__all__ = [
    "Dimension",
    "Failure",
    "Usage",
    "attempt",
    "feedback",
    "http",
    "idempotency_key",
    "output_of",
    "progress",
    "remaining",
    "report_usage",
    "report_usage_once",
    "run_id",
    "task",
    "task_key",
]
