"""A proxy, `weir dev` and an API, each on a free loopback port."""

import grp
import http.client
import json
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "gate"
TOKEN = "the-token-of-the-proxy-check"
COMMANDS = {
    "nginx": ["nginx", "-p", ".", "-e", "stderr", "-c", "nginx.conf"],
    "caddy": ["caddy", "run", "--config", "Caddyfile"],
    "traefik": ["traefik", "--configFile", "traefik.yaml"],
}

Headers = Sequence[tuple[str, str]]


class CheckError(Exception):
    """Something was not as it should be."""


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes


@dataclass
class Arrival:
    """A request that reached the API."""

    target: str
    headers: Message


@dataclass
class Rig:
    proxy: str
    port: int
    weir_port: int
    weir: subprocess.Popen[bytes]
    arrived: list[Arrival]

    def send(
        self,
        line: str,
        headers: Headers = (),
        *,
        body: bytes = b"",
        source: str = "127.0.0.1",
    ) -> Reply:
        return send(self.port, line, headers, body, source)

    def tell_weir(self, path: str, body: dict[str, object]) -> None:
        reply = send(self.weir_port, f"POST {path}", (), json.dumps(body).encode())
        if reply.status != http.HTTPStatus.OK:
            raise CheckError(f"{path} answered {reply.status}: {reply.body!r}")


def send(
    port: int,
    line: str,
    headers: Headers = (),
    body: bytes = b"",
    source: str = "127.0.0.1",
) -> Reply:
    """Sends the target and the headers exactly as they are given."""
    method, target = line.split(" ")
    connection = http.client.HTTPConnection(
        "127.0.0.1", port, timeout=60, source_address=(source, 0)
    )
    try:
        connection.putrequest(method, target, skip_host=True)
        for name, value in [
            ("Host", "localhost"),
            ("Content-Length", str(len(body))),
            *headers,
        ]:
            connection.putheader(name, value)
        connection.endheaders(body)
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


@contextmanager
def api(arrived: list[Arrival]) -> Iterator[int]:
    """Answers any request with its own body, so only the gate can refuse one."""

    class Echo(BaseHTTPRequestHandler):
        def echo(self) -> None:
            arrived.append(Arrival(self.requestline.split()[1], self.headers))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_POST = do_OPTIONS = echo

    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def running(
    command: list[str], folder: Path, log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    program = shutil.which(command[0])
    if program is None:
        raise CheckError(f"{command[0]} is not installed")
    environment = {
        "HOME": str(folder),
        "WEIR_TOKEN": TOKEN,
        "WEIR_DEADLINE_MS": "30000",
    }
    with log.open("wb") as output:
        process = subprocess.Popen(
            [Path(program).absolute(), *command[1:]],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
        )
    try:
        yield process
    except Exception as error:
        error.add_note(f"{log.name}:\n{log.read_text()}")
        raise
    finally:
        process.terminate()
        process.wait()


def wait_until(
    is_ready: Callable[[], object], process: subprocess.Popen[bytes]
) -> None:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        try:
            if is_ready():
                return
        except ConnectionError:
            pass
        time.sleep(0.05)
    raise CheckError(f"{process.args!r} did not become ready")


def command_of(proxy: str) -> list[str]:
    if proxy == "nginx" and os.geteuid() == 0:
        # Its workers would take the group "nobody", which Debian lacks.
        group = grp.getgrgid(pwd.getpwnam("nobody").pw_gid).gr_name
        return [*COMMANDS[proxy], "-g", f"user nobody {group};"]
    return COMMANDS[proxy]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def move_ports(folder: Path, ports: dict[str, int]) -> None:
    """The only change that is made to the proxies' configs."""
    for file in folder.iterdir():
        file.write_text(
            re.sub(
                r":(8000|8080|3000)\b",
                lambda port: f":{ports[port[1]]}",
                file.read_text(),
            )
        )


@contextmanager
def start(proxy: str, *, by_address: bool = False) -> Iterator[Rig]:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder = Path(shutil.copytree(EXAMPLES, scratch / "gate"))
        # Started by root, nginx's workers become another user.
        scratch.chmod(0o755)
        (folder / "weir-token.conf").write_text(
            f'proxy_set_header X-Weir-Token "{TOKEN}";'
        )
        if by_address:
            gate = folder / "gate.yaml"
            gate.write_text(
                gate.read_text().replace("# - { from: address }", "- { from: address }")
            )

        arrived: list[Arrival] = []
        api_port = stack.enter_context(api(arrived))
        flags = "--port 0 --policy policy.yaml --gate gate.yaml --manual-clock 2027-03-01T10:00:00Z --manual-stream"
        log = scratch / "weir.log"
        weir = stack.enter_context(
            running([os.environ["WEIR_BIN"], "dev", *flags.split()], folder, log)
        )
        listening = re.compile(r"http://127\.0\.0\.1:(\d+)\s")
        wait_until(lambda: listening.search(log.read_text()), weir)
        rig = Rig(
            proxy,
            free_port(),
            int(listening.findall(log.read_text())[0]),
            weir,
            arrived,
        )

        move_ports(folder, {"8000": rig.port, "8080": rig.weir_port, "3000": api_port})
        process = stack.enter_context(
            running(command_of(proxy), folder, scratch / f"{proxy}.log")
        )
        wait_until(
            lambda: rig.send("GET /health").status == http.HTTPStatus.OK, process
        )
        yield rig
