"""A TLS front for the emulator, so that a start pays for certificates and handshakes as it does on AWS."""

import asyncio
import contextlib
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def tls_front(port: int) -> Iterator[dict[str, str]]:
    """Serves a loopback port over TLS, and gives the variables that make an AWS client use and trust it."""
    system = ssl.get_default_verify_paths()
    if not system.cafile:
        raise RuntimeError("found no system certificates: set SSL_CERT_FILE")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_certificates(folder)
        bundle = folder / "bundle.pem"
        trusted = (Path(system.cafile), folder / "authority.pem")
        bundle.write_bytes(b"\n".join(file.read_bytes() for file in trusted))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "server.pem", folder / "server.key")
        with relay(port, context) as front:
            yield {
                "AWS_ENDPOINT_URL": f"https://127.0.0.1:{front}",
                "AWS_CA_BUNDLE": str(bundle),
                "SSL_CERT_FILE": str(bundle),
                # Left to itself rustls reads this folder as well as the bundle. Naming only a file would spare it that.
                "SSL_CERT_DIR": system.capath or "",
            }


def make_certificates(folder: Path) -> None:
    """An authority, and a certificate from it for 127.0.0.1."""
    authority = "-addext keyUsage=critical,keyCertSign"
    server = (
        "-CA authority.pem -CAkey authority.key"
        " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    )
    for name, options in ("authority", authority), ("server", server):
        command = (
            f"openssl req -x509 -newkey rsa:2048 -noenc -days 1 -subj /CN={name}"
            f" -keyout {name}.key -out {name}.pem {options}"
        )
        done = subprocess.run(
            command.split(), cwd=folder, capture_output=True, check=False, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")


@contextlib.contextmanager
def relay(port: int, context: ssl.SSLContext) -> Iterator[int]:
    """Gives a port that takes TLS connections, and passes their bytes to `port`."""

    async def connected(
        from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter
    ) -> None:
        from_table, to_table = await asyncio.open_connection("127.0.0.1", port)
        both = copy(from_client, to_table), copy(from_table, to_client)
        # Python 3.11 prints a traceback for a connection that is still open at the end.
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(*both)

    with asyncio.Runner() as runner:
        listening = asyncio.start_server(connected, "127.0.0.1", 0, ssl=context)
        server, loop = runner.run(listening), runner.get_loop()
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # A client is killed once it has answered, which resets its connections.
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
