"""A visitor's address as a key."""

import re
from collections.abc import Callable, Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from weir.web._request import Request

Address = IPv4Address | IPv6Address

_WITH_PORT = re.compile(r"\[(?P<v6>.+)\](:\d+)?|(?P<v4>[^:]+):\d+")
_MAPPED = IPv6Network("::ffff:0:0/96")


def client_address(*, trusted_proxies: Iterable[str] = (), ipv6_prefix: int = 64) -> Callable[[Request], str | None]:
    """Makes a key function that gives `ip:192.0.2.1` or `ip:2001:db8::/64`, as Weir's `/me` does.

    `trusted_proxies` has addresses, networks, or "unix" for a peer with no address. Only they are
    believed about `X-Forwarded-For`.
    """
    if isinstance(trusted_proxies, str):
        raise TypeError("trusted_proxies must be a list of addresses or networks, not one string")
    if not isinstance(ipv6_prefix, int) or not 32 <= ipv6_prefix <= 128:
        raise ValueError(f"ipv6_prefix must be a whole number from 32 to 128, not {ipv6_prefix!r}")
    proxies = list(trusted_proxies)
    networks = [_network(proxy) for proxy in proxies if proxy != "unix"]

    def is_trusted(address: Address | None) -> bool:
        if address is None:
            return "unix" in proxies
        return any(address in network for network in networks)

    def key(request: Request) -> str | None:
        visitor = _address(request.peer or "")
        hops = ",".join(request.header_values("x-forwarded-for")).split(",")
        # Each proxy adds its own peer on the right. Whatever lies left of the first stranger may be forged.
        while hops and is_trusted(visitor):
            hop = _address(hops.pop())
            if hop is None:
                break
            visitor = hop
        if visitor is None:
            return None
        if isinstance(visitor, IPv4Address):
            return f"ip:{visitor}"
        return f"ip:{IPv6Network((int(visitor), ipv6_prefix), strict=False)}"

    return key


def _address(written: str) -> Address | None:
    host = written.strip()
    if match := _WITH_PORT.fullmatch(host):
        host = match["v6"] or match["v4"]
    try:
        address = ip_address(host)
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return address.ipv4_mapped or address
    return address


def _network(written: str) -> IPv4Network | IPv6Network:
    try:
        network = ip_network(written)
    except ValueError as error:
        raise ValueError(f"trusted_proxies: {error}") from None
    if isinstance(network, IPv6Network) and network.subnet_of(_MAPPED):
        return IPv4Network((network.network_address.ipv4_mapped, network.prefixlen - 96))
    return network
