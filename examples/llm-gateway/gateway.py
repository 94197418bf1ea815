"""An LLM gateway on Weir. Serve it with `uvicorn gateway:app`."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from model import Call, ModelError, open_stream

from weir import Lease, Weir
from weir.web.fastapi import install, rate_limit


async def key_id(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    """Here a key's secret is its name. Look yours up: ids show in Weir's replies and usage."""
    return f"key:{bearer.credentials}"


async def model(call: Call) -> str:
    return call.model


async def most(call: Call) -> dict[str, int]:
    return {"input_tokens": call.prompt_tokens, "output_tokens": call.max_tokens}


app = FastAPI()
install(app)
limit = rate_limit(Weir(), key=Depends(key_id), resource=Depends(model), amounts=Depends(most), on_error="refund")


@app.post("/chat")
async def chat(call: Call, lease: Annotated[Lease, Depends(limit)]) -> StreamingResponse:
    try:
        stream = await open_stream(call)
    except ModelError as error:
        raise HTTPException(502, str(error)) from error

    async def reply() -> AsyncIterator[str]:
        async for usage in stream:
            # Each token goes under one unit, or it would be paid for twice.
            cached = usage.cached_tokens
            lease.consumed(input_tokens=usage.prompt_tokens - cached, cached_tokens=cached)
            lease.consumed(output_tokens=usage.completion_tokens)
            yield f"{usage.completion_tokens} tokens\n"

    return StreamingResponse(reply(), media_type="text/plain")
