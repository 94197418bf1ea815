import httpx
import pytest

from weir.web import Request, client_address

from .apps import serving

PROXIES = ["10.0.0.0/8", "2001:db8:f::/48", "::ffff:172.16.0.0/108"]


def key_of(peer, *forwarded, **options):
    headers = [("x-forwarded-for", line) for line in forwarded]
    return client_address(**options)(Request("GET", "/", headers, peer))


@pytest.mark.parametrize(
    ("peer", "prefix", "expected"),
    [
        ("192.0.2.1", 64, "ip:192.0.2.1"),
        ("::ffff:192.0.2.1", 64, "ip:192.0.2.1"),
        ("2001:DB8:0:0:1:2:3:4", 64, "ip:2001:db8::/64"),
        ("2001:db8:1:2ff::1", 56, "ip:2001:db8:1:200::/56"),
        ("2001:db8:1:2::1", 32, "ip:2001:db8::/32"),
        ("2001:db8:0:0:1:0:0:1", 128, "ip:2001:db8::1:0:0:1/128"),
        ("fe80::1%eth0", 128, "ip:fe80::1/128"),
        ("::1", 64, "ip:::/64"),
        ("localhost", 64, None),
        (None, 64, None),
    ],
)
def test_ids(peer, prefix, expected):
    assert key_of(peer, ipv6_prefix=prefix) == expected


@pytest.mark.parametrize(
    ("peer", "forwarded", "expected"),
    [
        ("192.0.2.1", ["198.51.100.1"], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["198.51.100.1, 192.0.2.1, 10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", ["10.0.0.3, 192.0.2.1"], "192.0.2.1"),
        ("10.0.0.1", ["198.51.100.1", "192.0.2.1", "10.0.0.2"], "192.0.2.1"),
        ("10.0.0.1", ["rubbish,192.0.2.1:4711"], "192.0.2.1"),
        ("10.0.0.1", ["198.51.100.1, unknown, 10.0.0.2"], "10.0.0.2"),
        ("10.0.0.1", ["10.0.0.3, 10.0.0.2"], "10.0.0.3"),
        ("10.0.0.1", ["[2001:db8::1]:443, [2001:db8:f::1]"], "2001:db8::/64"),
        ("::ffff:10.0.0.1", ["::ffff:192.0.2.1, ::ffff:10.0.0.2"], "192.0.2.1"),
        ("172.16.0.1", ["192.0.2.1"], "192.0.2.1"),
    ],
)
def test_the_visitor_is_the_last_hop_that_is_no_trusted_proxy(peer, forwarded, expected):
    assert key_of(peer, *forwarded, trusted_proxies=PROXIES) == f"ip:{expected}"


def test_no_proxy_is_trusted_unless_named():
    assert key_of("127.0.0.1", "192.0.2.1") == "ip:127.0.0.1"
    assert key_of(None, "192.0.2.1", trusted_proxies=PROXIES) is None
    assert key_of(None, "192.0.2.1", trusted_proxies=["unix"]) == "ip:192.0.2.1"


@pytest.mark.parametrize(
    "options",
    [
        {"ipv6_prefix": 31},
        {"ipv6_prefix": 129},
        {"trusted_proxies": "10.0.0.0/8"},
        {"trusted_proxies": ["cdn.example"]},
        {"trusted_proxies": ["10.0.0.1/8"]},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        client_address(**options)


def test_a_visitor_has_one_bucket_here_and_on_the_me_routes(web_dev, weir):
    with serving("asgi", weir, key=client_address(), resource="me") as client:
        assert client.get("/").headers["x-ratelimit-remaining"] == "1"
    url = f"{web_dev.url}/v1/default/me/acquire"
    reply = httpx.post(url, json={"resource": "me"}, trust_env=False)
    assert reply.headers["x-ratelimit-remaining"] == "0"
