"""Signature Version 4 for API Gateway. botocore is slow to import, so it is imported by the first signed call."""

import asyncio
import os
import re
import time
from typing import TYPE_CHECKING

from ._errors import WeirError

if TYPE_CHECKING:
    from botocore.credentials import Credentials, ReadOnlyCredentials

# botocore refreshes credentials 10 minutes or more before they expire, so a copy this old is still good.
COPY_SECONDS = 30.0
# A role that lacks its grant is rejected every time, and must not turn every call into one to STS.
RELOAD_SECONDS = 1.0


def gateway_region(host: str) -> str | None:
    match = re.fullmatch(r"[^.]+\.execute-api\.([a-z0-9-]+)\.(?:vpce\.)?amazonaws\.com(?:\.cn)?", host)
    return match[1] if match else None


class Signer:
    def __init__(self, region: str | None) -> None:
        self._region = region or os.environ.get("AWS_REGION")  # botocore reads only AWS_DEFAULT_REGION.
        self._source: Credentials | None = None
        self._keys: asyncio.Future[ReadOnlyCredentials] | None = None
        self._copied_at = 0.0
        self._reloaded_at = -RELOAD_SECONDS

    async def keys(self) -> "ReadOnlyCredentials":
        keys = self._keys
        if keys is None or (keys.done() and (keys.exception() or abs(time.time() - self._copied_at) > COPY_SECONDS)):
            # The wall clock, since it also runs while Lambda has the process frozen.
            self._copied_at = time.time()
            keys = self._keys = asyncio.get_running_loop().run_in_executor(None, self._load)
        return await asyncio.shield(keys)

    async def rotated(self, rejected: "ReadOnlyCredentials") -> bool:
        """Looks for other keys. botocore never rereads those of a file or the environment by itself."""
        if self._keys and self._keys.done() and time.monotonic() - self._reloaded_at >= RELOAD_SECONDS:
            self._reloaded_at = time.monotonic()
            self._source = None
            self._keys = None
        return await self.keys() != rejected

    def _load(self) -> "ReadOnlyCredentials":
        import botocore.exceptions
        import botocore.session

        try:
            if self._source is None:
                session = botocore.session.Session()
                self._region = self._region or session.get_config_variable("region")
                if not self._region:
                    raise WeirError("cannot sign: no AWS region is set. Pass region=, or set AWS_REGION")
                session.set_config_variable("region", self._region)
                self._source = session.get_credentials()
            if self._source is None:
                raise botocore.exceptions.NoCredentialsError
            return self._source.get_frozen_credentials()
        except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError, RuntimeError) as error:
            self._source = None
            raise WeirError(f"cannot sign: no AWS credentials: {error}") from error

    def headers(self, keys: "ReadOnlyCredentials", method: str, url: str, body: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        request = AWSRequest(method, url, data=body)
        SigV4Auth(keys, "execute-api", self._region or "").add_auth(request)
        return dict(request.headers.items())
