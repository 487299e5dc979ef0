"""Runs once, inside the component, just before its memory is saved."""

import asyncio
import gc
import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stipend import _loop, _task

from . import clients, failures, imports, rehearsal
from .stand_ins import jiter, ssl

# The first folder on the path that `stipend build` passes.
_PROJECT = "/0/"
# Written by `stipend build`: the package of each module that exists only as machine code.
_NATIVE_MODULES = Path(__file__).with_name("native.json")
# For clients made at the top of a module. The host puts in the real key.
_PLACEHOLDER_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
# `stipend build` shows what stands between two of these, and drops the tool's own noise.
_REPORT_MARK = "\n--stipend--\n"


def load_task() -> Callable[[Any], object]:
    try:
        return _load_task()
    except BaseException as error:
        print(_REPORT_MARK, failures.describe(error), _REPORT_MARK, sep="", file=sys.stderr)
        raise


def _load_task() -> Callable[[Any], object]:
    _fit_python_to_the_sandbox()
    importlib.import_module("main")
    imports.import_ahead(_PROJECT)
    if len(_task.marked) != 1:
        raise LookupError(
            f"main.py must mark one function with `@stipend.task`, but marks {len(_task.marked)}"
        )
    rehearsal.rehearse()
    _warm_up()
    imports.leave_files_behind()
    os.environ.clear()  # Each attempt gets the host's.
    # A collection would write to every object, and so copy every page of the snapshot.
    gc.collect()
    gc.freeze()
    return _task.marked[0]


def give_a_home() -> None:
    """`Path.home()` raises without one, and the Anthropic SDK calls it to look for settings."""
    os.environ["HOME"] = "/home"


def _fit_python_to_the_sandbox() -> None:
    sys.dont_write_bytecode = True
    os.environ.update(dict.fromkeys(_PLACEHOLDER_KEYS, "placeholder"))
    give_a_home()
    sys.meta_path.insert(0, imports.NativeModules(json.loads(_NATIVE_MODULES.read_text())))
    # asyncio, urllib and urllib3 do well without `ssl`, and would take the stand-in for real.
    if importlib.util.find_spec("urllib3"):
        importlib.import_module("urllib3")
    sys.modules.update(ssl=ssl, jiter=jiter)
    for module in (asyncio, asyncio.events):
        vars(module)["new_event_loop"] = _loop.EventLoop
    clients.adapt_installed()


def _warm_up() -> None:
    """Load what the standard library loads on first use of a loop, a codec or a traceback."""
    asyncio.run(asyncio.sleep(0))
    for codec in ("ascii", "idna", "latin-1"):
        "a".encode(codec)
    try:
        json.loads("")
    except ValueError as error:
        failures.describe(error)
