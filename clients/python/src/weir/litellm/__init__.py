"""A plugin for the LiteLLM proxy. Turn it on with `litellm_settings: {callbacks: [weir.litellm.plugin]}`."""

import litellm

from ._plugin import WeirPlugin

__all__ = ["WeirPlugin"]


def __getattr__(name: str) -> WeirPlugin:
    # Made when the proxy asks, by which time it has read its settings. Importing this module needs none.
    if name != "plugin":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return WeirPlugin(**(litellm.callback_settings.get("weir") or {}))
