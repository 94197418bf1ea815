"""What is particular to one wrapper."""

import json
import socket
from decimal import Decimal
from typing import Annotated

import pytest
import wsproto
from fastapi import Depends, FastAPI, Header, WebSocket
from fastapi.middleware.cors import CORSMiddleware
from wsproto.events import AcceptConnection, RejectConnection
from wsproto.events import Request as Handshake

from weir.web import asgi, aws_lambda, wsgi
from weir.web.fastapi import install, rate_limit

from .apps import api_key, event_v1, event_v2
from .servers import asgi_server, eventually


def test_fastapi_limits_by_a_dependency_and_its_refusals_pass_through_middleware(weir, key):
    def user(name: Annotated[str, Header()]):
        return name

    app = FastAPI()
    app.add_middleware(CORSMiddleware, allow_origins=["*"])
    install(app)
    app.get("/", dependencies=[Depends(rate_limit(weir, key=Depends(user)))])(lambda: {"a": 1})
    app.get("/free")(lambda: None)
    with asgi_server(app) as client:
        headers = {"name": key, "origin": "http://127.0.0.1"}
        first, _, third = (client.get("/", headers=headers) for _ in range(3))
        assert "ratelimit" not in client.get("/free").headers
        parameters = client.get("/openapi.json").json()["paths"]["/"]["get"]["parameters"]
    assert (first.json(), first.headers["x-ratelimit-remaining"]) == ({"a": 1}, "1")
    assert third.json()["code"] == "quota-exceeded"
    assert third.headers["access-control-allow-origin"] == "*"
    assert [parameter["name"] for parameter in parameters] == ["name"]


def test_fastapi_frees_one_limits_slot_when_the_next_refuses(weir, key, left):
    limits = [rate_limit(weir, key=api_key, resource=name) for name in ("stream", "closed")]
    app = FastAPI(dependencies=[Depends(limit) for limit in limits])
    install(app)
    app.get("/")(lambda: None)
    with asgi_server(app) as client:
        assert client.get("/", headers={"x-api-key": key}).status_code == 403
    assert left()["slots"] == 1


def test_fastapi_without_install_fails_and_says_why(weir, key, caplog):
    app = FastAPI(dependencies=[Depends(rate_limit(weir, key=api_key))])
    app.get("/")(lambda: None)
    with asgi_server(app) as client:
        assert client.get("/", headers={"x-api-key": key}).status_code == 500
    assert "install(app)" in caplog.text


@pytest.mark.parametrize("wrapper", ["asgi", "fastapi"])
def test_a_websocket_holds_its_slot_until_it_closes(wrapper, weir, key, left):
    async def awaited_key(request):
        return key

    app = FastAPI()
    options = {"key": awaited_key, "resource": "stream"}
    if wrapper == "asgi":
        app.add_middleware(asgi.RateLimitMiddleware, weir, **options)
    else:
        install(app)
        app.router.dependencies.append(Depends(rate_limit(weir, **options)))

    @app.websocket("/")
    async def listen(websocket: WebSocket):
        await websocket.accept()
        await websocket.receive()

    def shake_hands(connection):
        protocol = wsproto.WSConnection(wsproto.ConnectionType.CLIENT)
        connection.sendall(protocol.send(Handshake("127.0.0.1", "/")))
        protocol.receive_data(connection.recv(65536))
        return next(protocol.events())

    with asgi_server(app) as client:
        address = ("127.0.0.1", client.base_url.port)
        with socket.create_connection(address) as first, socket.create_connection(address) as second:
            assert isinstance(shake_hands(first), AcceptConnection)
            refusal = shake_hands(second)
            assert isinstance(refusal, RejectConnection)
            assert refusal.status_code == 429
        eventually(lambda: left()["slots"] == 1)


def test_an_asgi_app_that_reads_its_request_late_gets_all_of_it(weir, key):
    async def echo(scope, receive, send):
        if scope["type"] == "lifespan":
            return
        await send({"type": "http.response.start", "status": 200})
        message = {"body": b"", "more_body": True}
        while message["more_body"]:
            await send({"type": "http.response.body", "body": message["body"], "more_body": True})
            message = await receive()
        await send({"type": "http.response.body", "body": message["body"]})

    upload = b"".join(b"%d," % number for number in range(40_000))
    with asgi_server(asgi.RateLimitMiddleware(echo, weir, key=api_key)) as client:
        assert client.post("/", content=upload, headers={"x-api-key": key}).content == upload


def test_a_wsgi_body_that_is_never_read_is_closed_and_frees_its_slot(weir, key, left):
    closed = []

    class Body(list):
        def close(self):
            closed.append(True)

    limited = wsgi.RateLimitMiddleware(lambda *_: Body(), weir, key=api_key, resource="stream")
    body = limited({"REQUEST_METHOD": "GET", "HTTP_X_API_KEY": key}, None)
    assert left()["slots"] == 0
    body.close()
    assert (closed, left()["slots"]) == ([True], 1)


@pytest.mark.parametrize(("result", "body"), [({"price": Decimal("1.5")}, {"price": 1.5}), ("[1]", [1]), (None, None)])
def test_a_bare_lambda_result_becomes_the_response_that_the_gateway_infers(result, body, weir, key):
    handler = aws_lambda.rate_limit(weir, key=api_key)(lambda *_: result)
    reply = handler(event_v2("/", [("x-api-key", key)]), None)
    assert (reply["statusCode"], json.loads(reply["body"])) == (200, body)
    assert reply["headers"]["content-type"] == "application/json"
    assert reply["headers"]["x-ratelimit-remaining"] == "1"


def test_a_lambda_handlers_own_headers_and_response_are_left_alone(weir, key):
    response = {"statusCode": 200, "multiValueHeaders": {"X-RateLimit-Limit": ["mine"]}}
    handler = aws_lambda.rate_limit(weir, key=api_key)(lambda *_: response)
    reply = handler(event_v1("/", [("X-API-KEY", key)]), None)
    assert "x-ratelimit-limit" not in reply["headers"]
    assert reply["headers"]["x-ratelimit-remaining"] == "1"
    assert "headers" not in response
    assert handler(event_v1("/", []), None)["statusCode"] == 401
    with pytest.raises(RuntimeError, match="outside"):
        aws_lambda.current_lease()


def test_lambda_names_an_event_that_is_no_request_and_a_key_that_is_no_string(weir):
    handler = aws_lambda.rate_limit(weir, key=lambda request: 7)(lambda *_: None)
    with pytest.raises(ValueError, match="not an API Gateway request"):
        handler({"Records": []}, None)
    with pytest.raises(TypeError, match="the key must be a str, not int"):
        handler(event_v2("/", []), None)
