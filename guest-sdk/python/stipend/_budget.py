"""What a task spends, and what it may still spend."""

from dataclasses import dataclass

from stipend_bindings.imports import budget
from stipend_bindings.imports.budget import Dimension as Dimension

from ._host import count, require_running, text


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What one piece of work spent."""

    input: int = 0
    """All prompt tokens, `cached` and `cache_written` included."""
    cached: int = 0
    """The part of `input` read from the provider's cache."""
    cache_written: int = 0
    """The part of `input` written to the provider's cache."""
    output: int = 0
    """All generated tokens, reasoning included."""
    provider: str | None = None
    """Who served `model`, where its price depends on that."""
    model: str | None = None
    """The model that spent the tokens. Without it or `cost` they have no price."""
    cost: int | None = None
    """In billionths of a US dollar. Stands in place of the price of the tokens."""
    complete: bool = True
    """False when the counts are only a lower bound."""


def report_usage(usage: Usage) -> None:
    """Add `usage` to the totals. Does not return if that stops the task.

    The host counts requests to a configured provider itself: do not report them.
    """
    require_running()
    budget.report_usage(_checked(usage))


def report_usage_once(receipt: str, usage: Usage) -> bool:
    """Add `usage` unless any attempt of this task has reported `receipt`. True if added."""
    require_running()
    return budget.report_usage_once(text("receipt", receipt), _checked(usage))


def remaining(dimension: Dimension) -> int | None:
    """What is left under the tightest limit that covers this task, or None without one.

    Cost is in billionths of a US dollar, and times are in milliseconds.
    """
    require_running()
    return budget.remaining(Dimension(dimension))


def _checked(usage: Usage) -> budget.Usage:
    return budget.Usage(
        input=count("input", usage.input),
        cached=count("cached", usage.cached),
        cache_written=count("cache_written", usage.cache_written),
        output=count("output", usage.output),
        provider=None if usage.provider is None else text("provider", usage.provider),
        model=None if usage.model is None else text("model", usage.model),
        cost=None if usage.cost is None else count("cost", usage.cost),
        complete=bool(usage.complete),
    )
