"""Real web servers on loopback, each in a thread."""

import socket
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn
import waitress


def eventually(condition):
    """For what a server does after its client has gone, which nothing announces."""
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def _client(port):
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)


@contextmanager
def asgi_server(app):
    config = uvicorn.Config(app, log_config=None, proxy_headers=False, timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        port = listener.getsockname()[1]
        thread.start()
        eventually(lambda: server.started)
        try:
            with _client(port) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def wsgi_server(app):
    channels = {}
    server = waitress.create_server(app, map=channels, host="127.0.0.1", port=0, clear_untrusted_proxy_headers=False)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        with _client(server.effective_port) as client:
            yield client
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: waitress.wasyncore.close_all(channels))
        thread.join()
