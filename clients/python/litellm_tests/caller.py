"""One of the proxy's clients, and what Weir has charged it."""

import json
import socket
import time
import uuid
from decimal import Decimal

import httpx
import openai

# One pool for all: each new client would spend a tenth of a second loading certificates.
POOL = httpx.HTTPTransport()
HTTP = httpx.Client(transport=POOL, trust_env=False, timeout=60)
OPENAI = openai.OpenAI(base_url="http://127.0.0.1", api_key="unset", max_retries=0, timeout=60)


def eventually(read, expected, seconds=30):
    deadline = time.monotonic() + seconds
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    assert found == expected


def says(text):
    return [{"role": "user", "content": text}]


class Caller:
    def __init__(self, proxy, dev, team="", alias=None):
        self.dev = dev
        name = uuid.uuid4().hex
        self.key = f"key:{name}"
        self.team = f"team:{team}{name}"
        self.secret = f"secret/{name if alias is None else alias}/{team}{name}"
        self.openai = OPENAI.with_options(base_url=f"{proxy}/v1", api_key=self.secret)
        headers = {"Authorization": f"Bearer {self.secret}"}
        self.http = httpx.Client(base_url=proxy, headers=headers, transport=POOL, trust_env=False, timeout=60)

    def chat(self, text="Hi", model="gpt", **options):
        return self.openai.chat.completions.create(model=model, messages=says(text), **options)

    def start(self, text, **options):
        """Sends a chat on a socket of its own, which the test can close before any answer."""
        body = json.dumps({"model": "gpt", "messages": says(text), **options})
        connection = socket.create_connection((self.http.base_url.host, self.http.base_url.port))
        connection.sendall(
            f"POST /v1/chat/completions HTTP/1.1\r\nHost: proxy\r\nAuthorization: Bearer {self.secret}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        return connection

    def weir(self, route, **query):
        reply = HTTP.get(f"{self.dev.url}/v1/default/{route}", params=query)
        return reply.raise_for_status().json(parse_float=Decimal)

    def slots_held(self):
        limits = self.weir("bucket", entity=self.key, resource="all-models")["limits"]
        return next(limit["capacity"] - limit["remaining"] for limit in limits if limit["name"] == "streams")

    def charged(self, entity=None):
        """The units that are not 0, once every lease is settled."""
        eventually(self.slots_held, 0)
        self.dev.run_stream()
        rows = self.weir("usage", entity=entity or self.key, resource="all-models", window="total")["items"]
        return {unit: amount for row in rows for unit, amount in row["consumed"].items() if amount}
