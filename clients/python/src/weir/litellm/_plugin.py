"""The hooks that the proxy calls."""

import hashlib
import logging
from collections.abc import AsyncGenerator, Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy._types import ProxyException, UserAPIKeyAuth

from .._client import Weir
from .._errors import Refused, Unavailable, WeirError
from .._request import Also
from ._charge import Charge
from ._tokens import Meter, Tokens, estimate, prompt_of

log = logging.getLogger("weir")

_GENERATING = {
    "acompletion",
    "atext_completion",
    "aresponses",
    "acompact_responses",
    "anthropic_messages",
    "agenerate_content",
    "agenerate_content_stream",
}
_REFUSAL_TYPES = {429: "rate_limit_error", 402: "insufficient_quota", 403: "permission_error"}

# By call id, since a request can make calls of its own. Within the request, since a client can choose that id.
_charges: ContextVar[Mapping[object, Charge]] = ContextVar("weir_charges", default=MappingProxyType({}))


class WeirPlugin(CustomLogger):
    """Its arguments are the proxy's `callback_settings.weir`. Those that it does not name go to `Weir`.

    Do not subclass it: LiteLLM skips hooks that a class only inherits.
    """

    def __init__(
        self, *, default_max_tokens: int = 1024, max_wait: float = 0, teams: bool = True, **client: Any
    ) -> None:
        super().__init__()
        if type(default_max_tokens) is not int or default_max_tokens < 0:
            raise ValueError(f"default_max_tokens must be a whole number, 0 or more, not {default_max_tokens!r}")
        if type(max_wait) not in (int, float) or not max_wait >= 0:
            raise ValueError(f"max_wait must be 0 or more seconds, not {max_wait!r}")
        if not isinstance(teams, bool):
            raise TypeError(f"teams must be true or false, not {teams!r}")
        self._weir = Weir(**client)
        self._default_max_tokens = default_max_tokens
        self._max_wait = max_wait
        self._teams = teams

    async def async_pre_call_hook(
        self, user_api_key_dict: UserAPIKeyAuth, cache: object, data: dict[str, Any], call_type: str
    ) -> None:
        metered = call_type in _GENERATING or call_type == "aembedding"
        if not metered and not data.get("model"):
            return
        # If its own limiter refuses a call after us, the proxy starts over with a fallback model.
        if earlier := _charge_of(data):
            earlier.failed(Exception())
            await earlier.settled()

        prompt = prompt_of(data) if metered else ""
        tokens = estimate(data, prompt, self._default_max_tokens if call_type in _GENERATING else 0)
        amounts = (tokens if metered else Tokens()).amounts()
        team = user_api_key_dict.team_id if self._teams else None
        also = [Also(entity=f"team:{team}", consume=amounts)] if team else []
        model = str(data.get("model") or "default")
        lease = self._weir.lease(_entity(user_api_key_dict), model, amounts=amounts, also=also, max_wait=self._max_wait)
        charge = Charge(lease, len(also), Meter(prompt) if metered else None)
        try:
            await charge.open()
        except WeirError as error:
            raise _answer(error) from error
        _charges.set({**_charges.get(), data.get("litellm_call_id"): charge})

    async def async_post_call_response_headers_hook(
        self,
        data: dict[str, Any],
        user_api_key_dict: UserAPIKeyAuth,
        response: object,
        request_headers: dict[str, str] | None = None,
        litellm_call_info: dict[str, object] | None = None,
    ) -> dict[str, str] | None:
        charge = _charge_of(data)
        return dict(charge.lease.decision.headers) if charge and response is not None else None

    async def async_post_call_success_hook(
        self, data: dict[str, Any], user_api_key_dict: UserAPIKeyAuth, response: object
    ) -> None:
        if charge := _charge_of(data):
            charge.replied(response)
            await charge.settled()

    async def async_post_call_failure_hook(
        self,
        request_data: dict[str, Any],
        original_exception: Exception,
        user_api_key_dict: UserAPIKeyAuth,
        traceback_str: str | None = None,
    ) -> None:
        if charge := _charge_of(request_data):
            # The proxy sets this once the model has answered, so it was a guardrail that withheld the reply.
            if request_data.get("deployment"):
                charge.stopped()
            else:
                charge.failed(original_exception)
            await charge.settled()

    async def async_post_call_streaming_iterator_hook(
        self, user_api_key_dict: UserAPIKeyAuth, response: Any, request_data: dict[str, Any]
    ) -> AsyncGenerator[Any, None]:
        charge = _charge_of(request_data)
        if charge is None:
            async for chunk in response:
                yield chunk
            return
        charge.stream_began(response)
        try:
            async for chunk in response:
                charge.streamed(chunk)
                yield chunk
        except Exception as error:
            charge.failed(error)
            raise
        finally:
            charge.stopped()
            await charge.settled()


def _charge_of(data: Mapping[str, Any]) -> Charge | None:
    charges = _charges.get()
    call_id = data.get("litellm_call_id")
    return charges.get(call_id) if isinstance(call_id, str | None) else None


def _entity(caller: UserAPIKeyAuth) -> str:
    key = caller.api_key
    if key and caller.via_virtual_key:
        return f"key:{key}"
    # The operator's own code chose this alias. That of a virtual key may be its user's choice.
    if caller.key_alias and caller.authenticated_by_custom_auth:
        return f"key:{caller.key_alias}"
    # Each new JWT would start with full limits.
    if not key or key.startswith("hashed-jwt-"):
        return f"user:{caller.user_id or 'anonymous'}"
    # LiteLLM hashes only keys that start with "sk-", and a secret can look like a hash.
    return f"key:{hashlib.sha256(key.encode()).hexdigest()}"


def _answer(error: WeirError) -> ProxyException:
    """A ProxyException keeps its headers on more of the proxy's routes than an HTTPException does."""
    if isinstance(error, Refused):
        return ProxyException(str(error), _REFUSAL_TYPES[error.status], None, error.status, dict(error.headers))
    if error.code in ("exceeds-capacity", "invalid-request", "too-large"):
        return ProxyException(str(error), "invalid_request_error", None, 400)
    log.error("Could not ask Weir about a call: %s", error)
    if isinstance(error, Unavailable):
        return ProxyException("The rate limiter is unavailable", "api_error", None, 503, {"Retry-After": "1"})
    return ProxyException("The rate limiter failed: see the proxy's log", "api_error", None, 500)
