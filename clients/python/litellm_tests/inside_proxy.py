"""What the tests load into the proxy: keys without a database, a guardrail, and routes to look inside it."""

import asyncio
from pathlib import Path

import litellm
from fastapi import HTTPException
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy import proxy_server
from litellm.proxy._types import UserAPIKeyAuth

import weir


async def authenticate(request, api_key):
    """A key is `secret/ALIAS/TEAM`, and either name may be empty."""
    _, alias, team = api_key.split("/")
    return UserAPIKeyAuth(api_key=api_key, key_alias=alias or None, team_id=team or None)


@proxy_server.app.get("/probe/tasks")
async def weir_tasks() -> int:
    package = Path(weir.__file__).parent
    codes = [getattr(task.get_coro(), "cr_code", None) for task in asyncio.all_tasks()]
    return sum(Path(code.co_filename).is_relative_to(package) for code in codes if code)


@proxy_server.app.post("/probe/cancel-on-disconnect")
async def cancel_on_disconnect(on: bool) -> None:
    proxy_server.general_settings["cancel_on_disconnect"] = on


@proxy_server.app.post("/probe/pings")
async def pings(seconds: float | None = None) -> None:
    litellm.sse_keepalive_ping_interval_seconds = seconds


class Guardrail(CustomLogger):
    async def async_post_call_success_hook(self, data, user_api_key_dict, response):
        if "rude" in str(data.get("messages")):
            raise HTTPException(400, "withheld")


guardrail = Guardrail()
