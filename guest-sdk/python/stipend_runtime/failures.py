"""Turns an exception into the text that its author reads."""

import re
import traceback

from stipend import _host

# Where the build mounts the project, the SDK, the packages and the standard library.
_MOUNTS = re.compile(r'(?<=File ")/(?:\d+|python)/')
_PLUMBING = re.compile(r"/\d+/stipend_runtime/(app|build)\.py|/python/(asyncio|importlib)/|<frozen")
_MAX_FRAMES = 40


def describe(error: BaseException) -> str:
    """The exception on the first line, then its traceback from the author's first frame."""
    frames = error.__traceback__
    while frames and _PLUMBING.match(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames, limit=-_MAX_FRAMES)
    trace = _MOUNTS.sub("", "".join(report.format())).rstrip()
    if isinstance(error, FileNotFoundError) and _host.running:
        trace += "\nAn attempt has no files. Read this one at the top of a module, in the build."
    if isinstance(error, ModuleNotFoundError) and str(error).startswith("No module named"):
        trace += "\nIf it is in a package, list that in pyproject.toml or requirements.txt."
    if frames is None:
        return trace
    summary = f"{type(error).__name__}: {error}".removesuffix(": ").partition("\n")[0]
    return f"{summary}\n{trace}"
