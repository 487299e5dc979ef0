"""Type-checked and run against the installed wheel, beside the task of a new project."""

from importlib import import_module
from unittest import TestCase

from stipend import Dimension, Failure, Usage, remaining


def has_types() -> None:
    # Strict mypy refuses an `ignore` that silences nothing.
    Usage(input="ten")  # type: ignore[arg-type]
    remaining("tokens")  # type: ignore[arg-type]
    remaining(Dimension.TOKENS)


check = TestCase()
check.assertEqual(Failure("no", code="empty").code, "empty")
with check.assertRaisesRegex(RuntimeError, "needs a running task"):
    import_module("main").greet({"name": "you"})
