"""`jiter.from_json`, which the model SDKs use for replies and for half-streamed tool calls."""

import json
import re
from typing import Any, NoReturn

_STRING_START = r'"(?:[^"\\]|\\[^u]|\\u[0-9a-fA-F]{4})*'
_TOKEN = re.compile(
    rf'\s*(?:(?P<string>{_STRING_START}")|(?P<mark>[\[\]{{}}:,])'
    r"|true|false|null|-?\d++(?:\.\d++)?+(?:[eE][-+]?\d++)?+(?![.eE]))"
)
_OPEN_STRING = re.compile(rf"\s*{_STRING_START}")
_HALF_A_PAIR = re.compile(r"(?<!\\)((?:\\\\)*)\\u[dD][89abAB]..\Z")
_CLOSERS = {"[": "]", "{": "}"}


def from_json(
    json_data: bytes,
    /,
    *,
    allow_inf_nan: bool = True,
    partial_mode: bool | str = False,
    **_tuning: object,
) -> Any:
    text = json_data.decode()
    if partial_mode not in (False, "off"):
        text = _completed(text, keep_open_string=partial_mode == "trailing-strings")
    return json.loads(text, parse_constant=None if allow_inf_nan else _refuse)


def _completed(text: str, *, keep_open_string: bool) -> str:
    """Cut `text` back to its last whole value and close what is open there."""
    closers = ""
    at_key = False
    position = whole = 0
    while token := _TOKEN.match(text, position):
        position = token.end()
        mark = token["mark"]
        if mark in (":", ","):
            at_key = mark == "," and closers.startswith("}")
            continue
        if at_key and token["string"]:
            continue
        if mark:
            closers = _CLOSERS[mark] + closers if mark in _CLOSERS else closers[1:]
        at_key = mark == "{"
        whole = position
    if keep_open_string and not at_key and (string := _OPEN_STRING.match(text, position)):
        return _HALF_A_PAIR.sub(r"\1", text[: string.end()]) + '"' + closers
    return text[:whole] + closers


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
