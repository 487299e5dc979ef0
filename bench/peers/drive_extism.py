"""Times a fresh instance of a compiled Extism plugin, one call and its release.

usage: drive_extism.py COUNT
"""

# mypy: disable-error-code="import-not-found"

import json
import statistics
import sys
import time
from collections.abc import Callable

from extism import extism_version
from extism.extism import CompiledPlugin
from extism_sys import ffi, lib

# Returns its input, with no SDK and no memory of its own: less work than any real plugin.
ECHO = b"""(module
  (import "extism:host/env" "input_offset" (func $offset (result i64)))
  (import "extism:host/env" "input_length" (func $length (result i64)))
  (import "extism:host/env" "output_set" (func $output (param i64 i64)))
  (func (export "run") (result i32) (call $output (call $offset) (call $length)) (i32.const 0)))"""
ROUNDS = 7


def median_seconds(count: int, work: Callable[[], None]) -> float:
    def mean() -> float:
        began = time.perf_counter()
        for _ in range(count):
            work()
        return (time.perf_counter() - began) / count

    mean()
    return statistics.median(mean() for _ in range(ROUNDS))


def fresh_call(count: int, wasi: bool) -> float:
    compiled, error = CompiledPlugin(ECHO, wasi=wasi, functions=[]), ffi.new("char**")

    # Through the C interface, so that the SDK's classes add nothing.
    def call() -> None:
        plugin = lib.extism_plugin_new_from_compiled(compiled.pointer, error)
        failed = lib.extism_plugin_call(plugin, b"run", b"7", 1)
        if failed or lib.extism_plugin_output_data(plugin)[0] != ord("7"):
            raise RuntimeError("the plugin did not return its input")
        lib.extism_plugin_free(plugin)

    return median_seconds(count, call)


def four_empty_calls() -> None:
    lib.extism_version()
    lib.extism_version()
    lib.extism_version()
    lib.extism_version()


def main(count: int) -> None:
    python = median_seconds(count, four_empty_calls)
    name = f"Extism {extism_version()}"
    peers = [
        {"name": name, "figure": fresh_call(count, wasi=True) - python},
        {"name": f"{name}, no WASI", "figure": fresh_call(count, wasi=False) - python},
    ]
    print(json.dumps(peers))


if __name__ == "__main__":
    main(int(sys.argv[1]))
