"""Counts a call's tokens, in the shapes that the proxy serves: OpenAI's, Anthropic's and Gemini's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import litellm

_PROMPT_FIELDS = (
    *("messages", "prompt", "input", "contents"),
    *("system", "instructions", "systemInstruction", "tools", "functions"),
)
_MOST_OUTPUT_FIELDS = ("max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens")
# The size of a picture or a recording says little about its tokens.
_MEDIA_FIELDS = {"image_url", "input_audio", "file_data", "inline_data", "inlineData", "data"}
_OUTPUT_FIELDS = {"content", "text", "delta", "arguments", "partial_json", "thinking", "reasoning_content", "refusal"}
_BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class Tokens:
    """Amounts that do not overlap, so that each can have a price."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    def amounts(self) -> dict[str, int]:
        parts = asdict(self)
        return {**parts, "tokens": sum(parts.values())}


def prompt_of(request: Mapping[str, Any]) -> str:
    return " ".join(_prompt_pieces([request.get(field) for field in _PROMPT_FIELDS]))


def estimate(request: Mapping[str, Any], prompt: str, default_max_tokens: int) -> Tokens:
    """What to reserve. It runs no tokenizer, since every call waits for it."""
    settings = {**_fields(request.get("generationConfig")), **_fields(request.get("config")), **request}
    most = max(_count(settings, field) for field in _MOST_OUTPUT_FIELDS) or default_max_tokens
    size = len(prompt.encode(errors="replace"))
    return Tokens(input_tokens=-(-size // _BYTES_A_TOKEN), output_tokens=most * (_count(request, "n") or 1))


class Meter:
    """Follows a reply, or the chunks of a stream."""

    def __init__(self, prompt: str) -> None:
        self._prompt = prompt
        self._prompt_usage: dict[str, Any] = {}
        self._output_tokens = 0
        self._unreported: list[str] = []
        self._open_line = b""
        self._kept_seen = 0

    @property
    def has_usage(self) -> bool:
        return bool(self._prompt_usage or self._output_tokens)

    @property
    def has_begun(self) -> bool:
        return self.has_usage or bool(self._unreported)

    def see(self, chunk: object) -> None:
        for event in self._events(chunk):
            self._unreported.extend(filter(None, _output_pieces(event)))
            reply = _fields(event.get("response") or event.get("message")) or event
            self._report(_fields(reply.get("usage") or reply.get("usageMetadata")))

    def see_kept(self, stream: object) -> None:
        """LiteLLM strips usage from a chat's chunks before a plugin sees them, but its stream keeps the originals."""
        kept = getattr(stream, "chunks", None)
        if isinstance(kept, list):
            for chunk in kept[self._kept_seen :]:
                self._report(_fields(getattr(chunk, "usage", None)))
            self._kept_seen = len(kept)

    def used(self) -> Tokens:
        """What the provider reported, and a count of the text that it did not. The tokenizer blocks."""
        prompt = _reported(self._prompt_usage) if self._prompt_usage else Tokens(_tokenize(self._prompt))
        return replace(prompt, output_tokens=self._output_tokens + _tokenize("".join(self._unreported)))

    def _report(self, usage: Mapping[str, Any]) -> None:
        # Anthropic reports the prompt in a stream's first event, and may report only the output in its last.
        tokens = _reported(usage)
        if tokens.input_tokens or tokens.cached_tokens or tokens.cache_write_tokens:
            self._prompt_usage.update(usage)
        if tokens.output_tokens:
            self._output_tokens = tokens.output_tokens
            self._unreported.clear()

    def _events(self, chunk: object) -> Iterator[Mapping[str, Any]]:
        if isinstance(chunk, str):
            chunk = chunk.encode(errors="replace")
        if not isinstance(chunk, bytes):
            yield _fields(chunk)
            return
        # Anthropic's and Gemini's routes pass on raw server-sent events, cut anywhere.
        *lines, self._open_line = (self._open_line + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                try:
                    yield _fields(json.loads(line.removeprefix(b"data:")))
                except ValueError:
                    continue


def _reported(usage: Mapping[str, Any]) -> Tokens:
    details = _fields(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    prompt = _count(usage, "prompt_tokens", "input_tokens", "promptTokenCount")
    cached = _count(details, "cached_tokens") or _count(usage, "cache_read_input_tokens", "cachedContentTokenCount")
    written = _count(details, "cache_write_tokens") or _count(usage, "cache_creation_input_tokens")
    output = _count(usage, "completion_tokens", "output_tokens", "candidatesTokenCount")
    # Only Anthropic's own shape leaves the cache out of the prompt. LiteLLM adds it when it translates to OpenAI's.
    is_anthropic = "input_tokens" in usage and "prompt_tokens" not in usage and not details
    fresh = prompt if is_anthropic else max(prompt - cached - written, 0)
    return Tokens(fresh, cached, written, output + _count(usage, "thoughtsTokenCount"))


def _prompt_pieces(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, int):  # A prompt can be sent as token ids.
        yield "the"
    elif isinstance(value, list):
        for item in value:
            yield from _prompt_pieces(item)
    elif isinstance(value, Mapping):
        yield from _prompt_pieces([item for field, item in value.items() if field not in _MEDIA_FIELDS])


def _output_pieces(event: Mapping[str, Any]) -> Iterator[str]:
    # The Responses API repeats a stream's text in the events that close each part.
    kind = event.get("type")
    if isinstance(kind, str) and kind.startswith("response.") and not kind.endswith(".delta"):
        return
    for field, value in event.items():
        if isinstance(value, str):
            if field in _OUTPUT_FIELDS:
                yield value
        elif field not in {"usage", "provider_specific_fields", "thinking_blocks", "data"}:
            for item in value if isinstance(value, list) else [value]:
                yield from _output_pieces(_fields(item))


def _fields(value: object) -> Mapping[str, Any]:
    """The fields of a dict or a pydantic model that are set."""
    if hasattr(value, "model_dump"):
        value = value.model_dump(warnings=False)
    if not isinstance(value, Mapping):
        return {}
    return {field: item for field, item in value.items() if item is not None}


def _count(source: Mapping[str, Any], *fields: str) -> int:
    """The first of the fields that holds a positive number, or 0."""
    for field in fields:
        try:
            count = int(source.get(field, 0))
        except (TypeError, ValueError, OverflowError):
            continue
        if count > 0:
            return count
    return 0


def _tokenize(text: str) -> int:
    # With no model LiteLLM uses the tokenizer that it ships, and downloads none.
    return litellm.token_counter(text=text) if text else 0
