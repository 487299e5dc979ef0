"""Keeps `import` working at run time, when the component has no files."""

import ast
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import linecache
import os
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import ModuleType

# Parts of the standard library that need a screen, a terminal or an installer.
_LEFT_OUT = frozenset(
    {"curses", "ensurepip", "idlelib", "pydoc_data", "test", "tkinter", "turtledemo", "venv"}
)


class NativeModules(importlib.abc.MetaPathFinder):
    """Names the package at fault when a module exists only as machine code."""

    def __init__(self, packages: Mapping[str, str]) -> None:
        self.packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if package := self.packages.get(name):
            raise ModuleNotFoundError(
                f"the package `{package}` needs native code (`{name}`), which cannot run in a "
                "task: use a package written in pure Python",
                name=name,
            )


class Archive(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """The source of every module not yet imported, compressed in memory."""

    def __init__(self, roots: list[str]) -> None:
        self.paths: dict[str, str] = {}
        self.sources: dict[str, bytes] = {}
        for root in roots:
            for name, path in _modules(root, ""):
                if name in sys.modules or name in self.paths:
                    continue
                self.paths[name] = path
                self.sources[path] = zlib.compress(_read(path), level=3)

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        return importlib.util.spec_from_loader(name, self) if name in self.paths else None

    def get_filename(self, fullname: str) -> str:
        return self.paths[fullname]

    def get_data(self, path: str) -> bytes:
        if path not in self.sources:
            raise FileNotFoundError(path)
        return zlib.decompress(self.sources[path])


def _modules(folder: str, package: str) -> Iterator[tuple[str, str]]:
    for entry in os.scandir(folder):
        stem = entry.name.removesuffix(".py")
        name = package + stem
        if "." in stem or stem in ("__init__", "__pycache__") or name in _LEFT_OUT:
            continue
        if entry.is_dir():
            yield name, os.path.join(entry.path, "__init__.py")
            yield from _modules(entry.path, name + ".")
        elif entry.name.endswith(".py"):
            yield name, entry.path


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return b""  # A namespace package has no `__init__.py`.


def import_ahead(project: str) -> None:
    """Run the imports inside the project's functions now, so that no attempt pays for them.

    Also keeps the project's source lines, for tracebacks.
    """
    seen: set[str] = set()
    while modules := {
        path: module
        for module in list(sys.modules.values())
        if (path := vars(module).get("__file__") or "").startswith(project) and path not in seen
    }:
        for path, module in modules.items():
            seen.add(path)
            source = importlib.util.decode_source(_read(path))
            linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
            _run_imports(ast.parse(source), module)


def _run_imports(tree: ast.Module, module: ModuleType) -> None:
    functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    for node in (node for function in functions for node in ast.walk(function)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            # One that fails will fail again in its own place, where the task may expect it.
            with suppress(Exception):
                code = compile(ast.Module([node], []), "<import>", "exec")
                exec(code, {"__name__": module.__name__, "__package__": module.__package__})


def leave_files_behind() -> None:
    """From here on, import from memory."""
    archive = Archive([root for root in sys.path if os.path.isdir(root)])
    sys.meta_path[sys.meta_path.index(importlib.machinery.PathFinder)] = archive
    sys.path_importer_cache.clear()
