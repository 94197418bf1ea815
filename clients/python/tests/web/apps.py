"""One small app behind each wrapper.

`/` answers at once, `/used` tells its lease of 7 tokens, `/raise` and `/502` fail, and `/stream`
streams 7 tokens' worth until `end` is set. None of them listens for a hang-up itself.
"""

import asyncio
import threading
import time
from contextlib import contextmanager
from typing import Annotated

import httpx
from fastapi import Depends, FastAPI
from fastapi.responses import PlainTextResponse, StreamingResponse

from weir import Lease, WeirError
from weir.web import asgi, aws_lambda, wsgi
from weir.web import fastapi as weir_fastapi

from .servers import asgi_server, wsgi_server


def api_key(request):
    return request.header("X-Api-Key")


def handle(path, lease):
    if path == "/raise":
        raise RuntimeError("the handler failed")
    if path in ("/used", "/stream"):
        lease.consumed(tokens=7)
    return 502 if path == "/502" else 200


async def chunks(end):
    while not end.is_set():
        yield b"chunk\n"
        await asyncio.sleep(0.01)


def behind_asgi(weir, end, **options):
    async def app(scope, receive, send):
        if scope["type"] == "lifespan":
            return
        status = handle(scope["path"], scope.get("weir.lease"))
        await send({"type": "http.response.start", "status": status})
        if scope["path"] == "/stream":
            async for chunk in chunks(end):
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b"done"})

    return asgi_server(asgi.RateLimitMiddleware(app, weir, **options))


def behind_fastapi(weir, end, **options):
    app = FastAPI()
    weir_fastapi.install(app)
    limit = weir_fastapi.rate_limit(weir, **options)

    @app.get("/{path:path}")
    async def route(path: str, lease: Annotated[Lease, Depends(limit)]):
        status = handle(f"/{path}", lease)
        if path == "stream":
            return StreamingResponse(chunks(end))
        return PlainTextResponse("done", status)

    return asgi_server(app)


def behind_wsgi(weir, end, **options):
    def stream():
        while not end.is_set():
            yield b"chunk\n"
            time.sleep(0.01)

    def app(environ, start_response):
        status = handle(environ["PATH_INFO"], environ.get("weir.lease"))
        if environ["PATH_INFO"] == "/stream":
            start_response("200 OK", [])
            return stream()
        start_response(f"{status} Said", [("Content-Length", "4")])
        return [b"do", b"ne"]

    return wsgi_server(wsgi.RateLimitMiddleware(app, weir, **options))


def event_v1(path, headers, peer="127.0.0.1"):
    lines = {name: [value for each, value in headers if each == name] for name, _ in headers}
    return {
        "httpMethod": "GET",
        "path": path,
        "headers": dict(headers) or None,
        "multiValueHeaders": lines or None,
        "requestContext": {"identity": {"sourceIp": peer}},
    }


def event_v2(path, headers, peer="127.0.0.1"):
    lines = event_v1(path, headers)["multiValueHeaders"] or {}
    return {
        "version": "2.0",
        "rawPath": path,
        "headers": {name.lower(): ",".join(values) for name, values in lines.items()},
        "requestContext": {"http": {"method": "GET", "path": path, "sourceIp": peer}},
    }


def behind_lambda(event_of):
    def serve(weir, end, **options):
        @aws_lambda.rate_limit(weir, **options)
        def handler(event, context):
            path = event.get("path") or event["rawPath"]
            lease = None if path == "/health" else aws_lambda.current_lease()
            return {"statusCode": handle(path, lease), "body": "done"}

        def gateway(request):
            try:
                reply = handler(event_of(request.url.path, request.headers.multi_items()), None)
            except (RuntimeError, WeirError):
                return httpx.Response(500)
            return httpx.Response(reply["statusCode"], headers=reply.get("headers"), content=reply["body"])

        return httpx.Client(base_url="http://127.0.0.1", transport=httpx.MockTransport(gateway))

    return serve


WRAPPERS = {
    "asgi": behind_asgi,
    "fastapi": behind_fastapi,
    "wsgi": behind_wsgi,
    "lambda-1.0": behind_lambda(event_v1),
    "lambda-2.0": behind_lambda(event_v2),
}


@contextmanager
def serving(wrapper, weir, end=None, key=api_key, **options):
    with WRAPPERS[wrapper](weir, end or threading.Event(), key=key, **options) as client:
        yield client
