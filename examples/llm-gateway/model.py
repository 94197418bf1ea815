"""A pretend model provider. It knows nothing of Weir."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field

CHUNK_TOKENS = 250


class Call(BaseModel):
    model: Literal["small-model", "large-model"]
    prompt_tokens: int = Field(ge=0, le=1_000_000)
    max_tokens: int = Field(2_000, ge=1, le=1_000_000)
    # What the pretend model does with it:
    cached_tokens: int = Field(0, ge=0)
    reply_tokens: int = Field(1_000, ge=1)
    seconds_a_chunk: float = Field(0, ge=0, le=60)
    fails: bool = False


@dataclass
class Usage:
    """A provider's running count. As with OpenAI, the prompt includes its cached part."""

    prompt_tokens: int
    cached_tokens: int
    completion_tokens: int


class ModelError(Exception):
    pass


async def open_stream(call: Call) -> AsyncIterator[Usage]:
    if call.fails:
        raise ModelError("the model is overloaded")
    return _chunks(call)


async def _chunks(call: Call) -> AsyncIterator[Usage]:
    cached = min(call.cached_tokens, call.prompt_tokens)
    total = min(call.reply_tokens, call.max_tokens)
    for written in range(0, total, CHUNK_TOKENS):
        yield Usage(call.prompt_tokens, cached, min(written + CHUNK_TOKENS, total))
        await asyncio.sleep(call.seconds_a_chunk)
