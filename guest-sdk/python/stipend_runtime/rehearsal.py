"""Makes each usual SDK call once at build time, against a canned reply.

The SDKs import modules and inspect types on first use. Done here, that work lands in the
snapshot; otherwise every attempt would repeat it.
"""

import asyncio
import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from stipend import _wire
from stipend._loop import Steps

_MESSAGES = [{"role": "user", "content": "hi"}]
_TEXT = {"type": "text", "text": "hi"}
_USAGE = {"input_tokens": 1, "output_tokens": 1}
_SAID = {"role": "assistant", "content": "hi"}
_COMPLETION = {
    "id": "1",
    "object": "chat.completion.chunk",
    "choices": [{"index": 0, "message": _SAID, "delta": _SAID, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1, "prompt_tokens_details": {"cached_tokens": 0}},
}
_RESPONSE = {
    "id": "1",
    "output": [{"type": "message", "content": [{"type": "output_text", "text": "hi"}]}],
    "usage": _USAGE,
}
_MESSAGE = {"id": "1", "type": "message", "role": "assistant", "content": [_TEXT], "usage": _USAGE}

# By the last part of the path: the plain reply, and the events of the streamed one.
_REPLIES: dict[str, tuple[object, list[dict[str, Any]]]] = {
    "completions": (_COMPLETION, [_COMPLETION]),
    "embeddings": ({"data": [{"index": 0, "embedding": "AAAAAA=="}], "usage": {}}, []),
    "responses": (
        _RESPONSE,
        [
            {"type": "response.output_text.delta", "delta": "hi"},
            {"type": "response.completed", "response": _RESPONSE},
        ],
    ),
    "messages": (
        _MESSAGE,
        [
            {"type": "message_start", "message": {**_MESSAGE, "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": _TEXT},
            {"type": "content_block_delta", "index": 0, "delta": {**_TEXT, "type": "text_delta"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": _USAGE},
            {"type": "message_stop"},
        ],
    ),
}


def rehearse() -> None:
    send, _wire.send = _wire.send, _canned
    try:
        for call in _calls():
            # An SDK version that rejects a call only starts more slowly.
            with suppress(Exception):
                call()
    finally:
        _wire.send = send


def _calls() -> list[Callable[[], object]]:
    chat = {"model": "m", "messages": _MESSAGES, "max_tokens": 1}
    prompt = {"model": "m", "input": "hi"}
    calls: list[Callable[[], object]] = []
    if openai := sys.modules.get("openai"):
        calls += [
            lambda: openai.OpenAI().chat.completions.create(**chat),
            lambda: list(openai.OpenAI().chat.completions.create(**chat, stream=True)),
            lambda: openai.OpenAI().responses.create(**prompt),
            lambda: list(openai.OpenAI().responses.create(**prompt, stream=True)),
            lambda: openai.OpenAI().embeddings.create(**prompt),
            lambda: asyncio.run(openai.AsyncOpenAI().chat.completions.create(**chat)),
        ]
    if anthropic := sys.modules.get("anthropic"):
        calls += [
            lambda: anthropic.Anthropic().messages.create(**chat),
            lambda: list(anthropic.Anthropic().messages.stream(**chat).__enter__()),
            lambda: asyncio.run(anthropic.AsyncAnthropic().messages.create(**chat)),
        ]
    return calls


def _canned(
    method: str, url: str, headers: Iterable[tuple[str, str]], body: bytes
) -> Steps[_wire.Reply]:
    plain, events = _REPLIES[url.rpartition("/")[2]]
    if json.loads(body).get("stream"):
        kind = "text/event-stream"
        parts = [f"event: {e.get('type', 'chunk')}\ndata: {json.dumps(e)}\n\n" for e in events]
    else:
        kind, parts = "application/json", [json.dumps(plain)]

    def read() -> Steps[bytes]:
        yield from ()
        return parts.pop(0).encode() if parts else b""

    yield from ()
    return _wire.Reply(200, [("content-type", kind)], read, parts.clear)
