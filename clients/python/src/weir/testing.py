"""A real Weir for your own tests, in memory and with a clock to move."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx

from . import _json
from ._client import Weir
from ._clock import Clock
from ._engine import Work, engine
from ._reply import body_of

__all__ = ["DevServer"]

START_SECONDS = 30.0


class DevServer:
    """Runs `weir dev` on a free loopback port, for the length of a `with` block.

    `policy` is YAML or JSON text, a mapping, or a file's `Path`. Time stands at `clock` until `advance` moves it,
    and usage waits for `run_stream`. With `clock=None`, time is real. The binary is `binary`, WEIR_BIN, or `weir`
    on PATH.
    """

    def __init__(
        self,
        policy: str | Mapping[str, object] | os.PathLike[str],
        *,
        clock: str | datetime | None = "2027-03-01T10:00:00Z",
        binary: str | os.PathLike[str] | None = None,
    ) -> None:
        self._policy = policy
        self._start = _json.timestamp(clock) if isinstance(clock, datetime) else clock
        self._binary = os.fspath(binary or os.environ.get("WEIR_BIN") or "weir")
        self._url: str | None = None

    @property
    def url(self) -> str:
        if self._url is None:
            raise RuntimeError("the server is not running: use DevServer in a `with` block")
        return self._url

    def client(self, **options: Any) -> Weir:
        """Gives a `Weir` with these options, on the server's clock.

        Its open leases renew as `advance` passes their time, and `max_wait` moves the clock instead of sleeping.
        """
        defaults: dict[str, Any] = {"namespace": "default", "token": ""}
        weir = Weir(self.url, **(defaults | options))
        if self._start is not None:
            weir._transport.clock = self._clock
        return weir

    def advance(self, seconds: float) -> None:
        """Moves the clock forward."""
        if not seconds >= 0:
            raise ValueError(f"the clock only moves forward, so not by {seconds!r} seconds")
        engine.run(self._clock.sleep(seconds))

    def run_stream(self) -> None:
        """Brings usage and alerts up to date."""
        self._control("stream", {})

    def __enter__(self) -> "DevServer":
        binary = shutil.which(self._binary)
        if binary is None:
            raise FileNotFoundError(f"cannot run {self._binary!r}: put `weir` on PATH, or its path in WEIR_BIN")
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="weir-")))
            command = [binary, "dev", "--port", "0", "--manual-stream", "--policy", self._policy_file(folder)]
            if self._start is not None:
                command += ["--manual-clock", self._start]
            log = folder / "log"
            with log.open("wb") as output:
                # The usual second would make answers depend on how busy the machine is.
                env = {"WEIR_DEADLINE_MS": "60000", **os.environ}
                process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            stack.callback(process.wait)
            stack.callback(process.kill)
            self._url = _wait_for_url(process, log)
            self._http = stack.enter_context(httpx.Client(trust_env=False, verify=False, timeout=60))  # No TLS here.
            self._clock = _ManualClock(lambda millis: self._control("clock", {"advance_ms": millis}))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._url = None
        self._stack.close()

    def _policy_file(self, folder: Path) -> str:
        if isinstance(self._policy, os.PathLike):
            return os.fspath(self._policy)
        file = folder / "policy.yaml"
        file.write_text(self._policy if isinstance(self._policy, str) else _json.dumps(self._policy), "utf-8")
        return str(file)

    def _control(self, name: str, body: dict[str, int]) -> None:
        body_of(self._http.post(f"{self.url}/_dev/{name}", content=json.dumps(body)))


def _wait_for_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if match := re.search(rb"listening on (http://127\.0\.0\.1:\d+)\s", log.read_bytes()):
            return match[1].decode()
        time.sleep(0.01)
    raise RuntimeError(f"weir dev did not start: {log.read_text('utf-8', 'replace').strip()}")


class _ManualClock(Clock):
    """Moves with the server's clock, and stops at each timer on the way."""

    def __init__(self, move_server: Callable[[int], None]) -> None:
        self._move_server = move_server
        self._millis = 0
        self._timers: dict[Callable[[], Work[None]], int] = {}
        self._moving = asyncio.Lock()

    def now(self) -> float:
        return self._millis / 1000

    async def sleep(self, seconds: float) -> None:
        target = self._millis + round(seconds * 1000)
        while self._timers:
            job = min(self._timers, key=self._timers.__getitem__)
            if self._timers[job] > target:
                break
            await self._move_to(self._timers.pop(job))
            await job()
        await self._move_to(target)

    async def back_off(self, seconds: float) -> None:
        """Retries go at once, and move no clock."""

    def later(self, seconds: float, job: Callable[[], Work[None]]) -> Callable[[], None]:
        def cancel() -> None:
            self._timers.pop(job, None)

        self._timers[job] = self._millis + round(seconds * 1000)
        return cancel

    async def _move_to(self, millis: int) -> None:
        async with self._moving:
            if millis > self._millis:
                await asyncio.to_thread(self._move_server, millis - self._millis)
                self._millis = millis
