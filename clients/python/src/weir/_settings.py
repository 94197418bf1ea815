"""The client's options and environment variables, checked once."""

import math
import os
import re
from dataclasses import dataclass, field

import httpx

from ._signing import gateway_region


@dataclass(frozen=True)
class Settings:
    base: str
    """The URL up to and including the namespace."""
    token: str | None = field(repr=False)
    sign: bool
    region: str | None
    timeout: float
    allow_unavailable: bool


def resolve(
    url: str | None,
    namespace: str | None,
    token: str | None,
    sign: bool | None,
    region: str | None,
    timeout: float,
    on_unavailable: str,
) -> Settings:
    address = _address(url or os.environ.get("WEIR_URL"))
    if namespace is None:
        namespace = os.environ.get("WEIR_NAMESPACE") or "default"
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", namespace):
        raise ValueError(f"{namespace!r} is not a namespace: use up to 63 of a-z, 0-9 and -, and no - first")
    if on_unavailable not in ("raise", "allow"):
        raise ValueError(f"on_unavailable must be 'raise' or 'allow', not {on_unavailable!r}")
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if sign and token:
        raise ValueError("a call is either signed or has a token: pass only one of sign=True and token=")
    url_region = gateway_region(address.host)
    if sign is None:
        sign = url_region is not None and not token
    if token is None and not sign:
        token = os.environ.get("WEIR_TOKEN")
    token = (token or "").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise ValueError("the token must be printable ASCII, without spaces")
    base = f"{str(address).rstrip('/')}/v1/{namespace}"
    return Settings(base, token or None, sign, region or url_region, timeout, on_unavailable == "allow")


def _address(url: str | None) -> httpx.URL:
    if not url:
        raise ValueError("Weir has no URL: pass one, or set WEIR_URL")
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ValueError(f"Weir's URL is not valid: {error}") from error
    if address.userinfo:
        raise ValueError("Weir's URL must not have a user or password: pass token= instead")
    if address.scheme not in ("http", "https") or not address.host or "?" in url or "#" in url:
        raise ValueError(f"Weir's URL must start with http:// or https:// and have no query, unlike {url!r}")
    if (address.port or 0) > 65535:
        raise ValueError(f"Weir's URL has no valid port: {url!r}")
    return address
