"""Lets libraries import `ssl` and name its types. The host does TLS, so nothing here can."""

from typing import NoReturn


class SSLError(OSError):
    pass


class SSLContext:
    def __init__(self, *_args: object, **_kwargs: object) -> None:
        create_default_context()


def create_default_context(*_args: object, **_kwargs: object) -> NoReturn:
    raise SSLError("a task cannot set up TLS: the host does that for every https:// request")
