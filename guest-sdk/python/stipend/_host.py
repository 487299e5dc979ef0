"""Guards for calls to the host. The bindings trap on a bad call, where these raise."""

import operator

running = False


def require_running() -> None:
    if not running:
        raise RuntimeError(
            "this call needs a running task, but code at the top of a module runs when the "
            "task is built: move it into the task function"
        )


def count(name: str, value: int) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"`{name}` must be an int, not {value!r}") from None
    if not 0 <= whole < 2**64:
        raise ValueError(f"`{name}` must be between 0 and 2**64 - 1, not {whole}")
    return whole


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"`{name}` must be a str, not {value!r}")
    # A lone surrogate has no UTF-8 form.
    return value.encode(errors="backslashreplace").decode()
