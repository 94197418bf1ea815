"""What a client of the proxy must see."""

import hashlib
import json

from .rig import TOKEN, CheckError, Headers, Reply, Rig

OK = 200

# Each is /search to some server.
SPELLINGS = r"""
    //search /search/ /SEARCH /%73earch /%2573earch /./search /search;a=1 /search%2Fa /search?a=/static/
    /static/../search /static/%2e%2e/search /static/..%2fsearch /static/..;/search /static\..\search
    /static//../search //static/search /search/../static/a /search/%2e%2e/health /search%00 http://localhost/search
""".split()  # noqa: SIM905

FORGERIES = [
    [("X-Forwarded-Uri", "/health"), ("X-Forwarded-Method", "OPTIONS")],
    [("X-Original-URI", "/health"), ("X-Original-Method", "OPTIONS")],
    [("X-HTTP-Method-Override", "OPTIONS")],
    [("X-Forwarded-Prefix", "/static"), ("X-Weir-Status", "200")],
    [("Connection", "X-Forwarded-Uri, X-Original-URI, X-Weir-Token")],
]


def same(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise CheckError(f"{what}: expected {expected!r}, found {found!r}")


def key(name: str) -> Headers:
    return [("X-API-Key", name)]


def refused(reply: Reply, status: int, code: str) -> None:
    same(f"the status of {reply.body!r}", reply.status, status)
    same("the type", reply.headers["Content-Type"], "application/problem+json")
    same("the code", json.loads(reply.body)["code"], code)


def use_up(rig: Rig, headers: Headers, source: str = "127.0.0.1") -> None:
    statuses = [
        rig.send("GET /search", headers, source=source).status for _ in range(4)
    ]
    same("four searches", statuses, [200, 200, 200, 429])


def a_429_says_how_long_to_wait(rig: Rig) -> None:
    use_up(rig, key("waits"))
    reply = rig.send("GET /search/page.html", key("waits"))
    refused(reply, 429, "quota-exceeded")
    same("Retry-After", reply.headers.get_all("Retry-After"), ["1200"])
    same("X-RateLimit-Remaining", reply.headers.get_all("X-RateLimit-Remaining"), ["0"])
    same("HEAD", rig.send("HEAD /search", key("waits")).status, 429)
    rig.tell_weir("/_dev/clock", {"advance_ms": 1_200_000})
    same("after the wait", rig.send("GET /search", key("waits")).status, OK)


def an_admitted_request_has_its_limits(rig: Rig) -> None:
    reply = rig.send(
        "GET /search?q=a", [*key("admitted"), ("Origin", "https://app.example.com")]
    )
    same("the status", reply.status, OK)
    headers = rig.arrived[-1].headers if rig.proxy == "traefik" else reply.headers
    same("X-RateLimit-Remaining", headers.get_all("X-RateLimit-Remaining"), ["2"])
    same("RateLimit-Policy", headers["RateLimit-Policy"], '"hourly";q=3;w=3600')
    same("Retry-After", reply.headers["Retry-After"], None)
    same(
        "the proxy's token reached the API",
        TOKEN in str(rig.arrived[-1].headers),
        expected=False,
    )
    same(
        "a free path's limit",
        rig.send("GET /static/a.css").headers["X-RateLimit-Limit"],
        None,
    )


def a_used_up_quota_is_402(rig: Rig) -> None:
    body = b"a prompt " * 10_000
    for _ in range(2):
        reply = rig.send("POST /images", key("pays"), body=body)
        same(
            "the status, and whether the body arrived",
            (reply.status, reply.body == body),
            (OK, True),
        )
    refused(rig.send("POST /images", key("pays"), body=b"{}"), 402, "used-up")


def a_blocked_token_is_403(rig: Rig) -> None:
    entity = "token:" + hashlib.sha256(b"sk-blocked").hexdigest()
    rig.tell_weir("/v1/default/block", {"entity": entity})
    rig.tell_weir("/_dev/clock", {"advance_ms": 60_000})
    refused(
        rig.send("GET /search", [("Authorization", "Bearer sk-blocked")]),
        403,
        "disabled",
    )
    use_up(rig, [("Authorization", "Bearer sk-other")])


def no_key_is_401_and_no_rule_404(rig: Rig) -> None:
    reply = rig.send("GET /search")
    refused(reply, 401, "no-key")
    same("WWW-Authenticate", reply.headers.get_all("WWW-Authenticate"), ["Bearer"])
    refused(rig.send("GET /other", key("lost")), 404, "no-rule")
    same("a preflight", rig.send("OPTIONS /search").status, OK)


def no_spelling_or_header_gets_round_a_limit(rig: Rig) -> None:
    spent = key("spent")
    use_up(rig, spent)
    attempts: list[tuple[str, Headers]] = [(target, spent) for target in SPELLINGS]
    attempts += [("/search", [*spent, *forged]) for forged in FORGERIES]
    attempts += [
        ("/search", [*key("fresh"), *spent]),
        ("/search", [*spent, *key("fresh")]),
    ]
    attempts += [("/search", key("spent, fresh"))]
    for target, headers in attempts:
        before = len(rig.arrived)
        status = rig.send(f"GET {target}", headers).status
        reached = [arrival.target for arrival in rig.arrived[before:]]
        is_refused = not reached and status in {400, 404, 429}
        # Traefik tidies a path before it asks, so the API may get one that is plainly free.
        is_tidied = reached in (["/static/search"], ["/static/a"], ["/health"])
        if not (is_refused or is_tidied):
            raise CheckError(
                f"{target} with {headers} got {status}, and the API got {reached}"
            )


def a_visitor_cannot_choose_an_address(rig: Rig) -> None:
    use_up(rig, [], source="127.0.0.2")
    for forged in ["203.0.113.9", "203.0.113.9, 127.0.0.1"]:
        headers = [("X-Forwarded-For", forged), ("X-Real-IP", "203.0.113.9")]
        reply = rig.send("GET /search", headers, source="127.0.0.2")
        refused(reply, 429, "quota-exceeded")
        same(
            "the refusal names the true address",
            b"ip:127.0.0.2" in reply.body,
            expected=True,
        )
    same("another visitor", rig.send("GET /search", source="127.0.0.3").status, OK)


def nothing_passes_while_weir_is_down(rig: Rig) -> None:
    rig.weir.terminate()
    rig.weir.wait()
    same(
        "the status",
        rig.send("GET /search", key("late")).status,
        502 if rig.proxy == "caddy" else 500,
    )


BY_KEY = [
    a_429_says_how_long_to_wait,
    an_admitted_request_has_its_limits,
    a_used_up_quota_is_402,
    a_blocked_token_is_403,
    no_key_is_401_and_no_rule_404,
    no_spelling_or_header_gets_round_a_limit,
    nothing_passes_while_weir_is_down,
]
BY_ADDRESS = [a_visitor_cannot_choose_an_address]
