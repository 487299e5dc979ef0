"""Calls a model through an official SDK, with nothing that is particular to stipend.

Input: `sdk` ("openai" or "anthropic"), `model`, `prompt`, and optionally `stream`, `async` and
`max_tokens`. Output: the text of the reply.
"""

import asyncio
from typing import Any

from anthropic import Anthropic, AsyncAnthropic
from openai import AsyncOpenAI, OpenAI

from stipend import task

# Made at build time, unlike the other three clients, so that both ways are tested.
openai = OpenAI()


def ask_openai(request: dict[str, Any], stream: bool) -> str:
    if stream:
        chunks = openai.chat.completions.create(**request, stream=True)
        return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return str(openai.chat.completions.create(**request).choices[0].message.content)


async def ask_openai_async(request: dict[str, Any], stream: bool) -> str:
    async with AsyncOpenAI() as client:
        if stream:
            chunks = await client.chat.completions.create(**request, stream=True)
            return "".join([c.delta.content or "" async for chunk in chunks for c in chunk.choices])
        return str((await client.chat.completions.create(**request)).choices[0].message.content)


def ask_anthropic(request: dict[str, Any], stream: bool) -> str:
    client = Anthropic()
    if stream:
        with client.messages.stream(**request) as events:
            return "".join(events.text_stream)
    return "".join(block.text for block in client.messages.create(**request).content)


async def ask_anthropic_async(request: dict[str, Any], stream: bool) -> str:
    async with AsyncAnthropic() as client:
        if stream:
            async with client.messages.stream(**request) as events:
                return "".join([text async for text in events.text_stream])
        return "".join(block.text for block in (await client.messages.create(**request)).content)


PLAIN = {"openai": ask_openai, "anthropic": ask_anthropic}
ASYNC = {"openai": ask_openai_async, "anthropic": ask_anthropic_async}


@task
def ask(input: dict[str, Any]) -> str:
    request = {
        "model": input["model"],
        "max_tokens": input.get("max_tokens", 64),
        "messages": [{"role": "user", "content": input["prompt"]}],
    }
    stream = input.get("stream", False)
    if input.get("async"):
        return asyncio.run(ASYNC[input["sdk"]](request, stream))
    return PLAIN[input["sdk"]](request, stream)
