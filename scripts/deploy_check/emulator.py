"""A private ministack on loopback, and clients and commands that can reach only it."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.credentials import Credentials

from .report import PATIENCE_S, Failed

ROOT = Path(__file__).resolve().parents[2]
LOG = ROOT / ".tools/ministack.log"
HOST = "127.0.0.1"
REGION = "us-east-1"
OWNER = Credentials("test", "test")  # ministack's root user


class Emulator:
    def __init__(self, port: int) -> None:
        self.port = port
        self.url = f"http://{HOST}:{port}"

    def client(self, service: Any) -> Any:
        return boto3.client(service)

    def run(self, *command: str, **variables: str) -> str:
        """Runs a command against the emulator, and returns what it printed."""
        done = subprocess.run(
            command,
            cwd=ROOT,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            raise Failed(f"{' '.join(command)}\n{done.stdout}{done.stderr}")
        return done.stdout


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running() -> Iterator[Emulator]:
    """Starts ministack, and points this process and its children at it for good."""
    aws = Emulator(free_port())
    _forget_real_aws(aws.url)
    settings = {
        "BIND_HOST": HOST,  # the default is every interface
        "GATEWAY_PORT": str(aws.port),
        "SFTP_ENABLED": "0",
        "IOT_MTLS_ENABLED": "0",
        "LAMBDA_EXECUTOR": "local",
        "AUTH": "true",
    }
    with LOG.open("w") as log:
        process = subprocess.Popen(
            [ROOT / ".tools/ministack/bin/ministack"],
            env=os.environ | settings,
            stdout=log,
            stderr=log,
            start_new_session=True,  # so that its functions end with it
        )
    try:
        _await_port(process, aws.port)
        yield aws
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _forget_real_aws(url: str) -> None:
    for name in list(os.environ):
        # AWS_LC_SYS_* are options of the Rust build.
        if name.startswith(("AWS_", "WEIR_")) and not name.startswith("AWS_LC_"):
            del os.environ[name]
    os.environ.update(
        AWS_ENDPOINT_URL=url,
        AWS_ACCESS_KEY_ID=OWNER.access_key,
        AWS_SECRET_ACCESS_KEY=OWNER.secret_key,
        AWS_REGION=REGION,
        AWS_DEFAULT_REGION=REGION,
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
        SAM_CLI_TELEMETRY="0",
    )
    for name in ("no_proxy", "NO_PROXY"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), HOST]))


def _await_port(process: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
            return
        time.sleep(0.2)
    raise Failed("ministack did not start")
