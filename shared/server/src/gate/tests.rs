use http::{Request, StatusCode};

use super::config::read;
use super::style::Style;
use super::verdict::{Verdict, judge};

const RULES: &str = "
entity: [{from: header, name: X-API-Key}]
rules:
  - {method: POST, path: /v1/chat, resource: chat}
  - {method: [GET, put], path: /files/**, resource: files}
  - {path: /users/*/report*, resource: report}
  - {path: /static/**, free: true}
";

/// The verdict on a request that Caddy forwards from `peer`, in a few words.
fn verdict(config: &str, peer: &str, line: &str, headers: &[(&str, &str)]) -> String {
    let (method, target) = line.split_once(' ').unwrap();
    let mut request = Request::get("/gate/forward-auth")
        .header("x-forwarded-method", method)
        .header("x-forwarded-uri", target);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let head = request.body(()).unwrap().into_parts().0;
    let config = read(config.as_bytes()).unwrap();
    match judge(&config, Style::ForwardAuth, &head, peer.parse().unwrap()) {
        Ok(Verdict::Charge {
            visitor, resource, ..
        }) => format!("{} on {resource}", visitor.entity(None)),
        Ok(other) => format!("{other:?}"),
        Err(invalid) => format!("400 {invalid}"),
    }
}

fn routed(no_rule: &str, line: &str) -> String {
    let config = format!("{RULES}no_rule: {no_rule}");
    verdict(&config, "127.0.0.1", line, &[("x-api-key", "a")])
}

#[test]
fn no_spelling_of_a_limited_path_is_free() {
    for target in [
        "/v1/chat",
        "/v1/chat/",
        "/v1/chat?next=/static/a",
        "/v1/chat#/static",
        "/V1/CHAT",
        "//v1///chat",
        "/v1/%63hat",
        "/v1/%2563hat",
        "/v1%2Fchat",
        "/v1%252fchat",
        "/v1\\chat",
        "/v1%5Cchat",
        "/v1/./chat",
        "/v1/chat/.",
        "/../v1/chat",
        "/static/../v1/chat",
        "/static/%2e%2E/v1/chat",
        "/static/..%2fv1/chat",
        "/static/..;/v1/chat",
        "/static/a%2Fb/%2e%2e/%2e%2e/v1/chat",
        "/static//../v1/chat",
        "/v1//../chat",
        "/v1;a=1/chat;b",
        "/v1/chat;/a",
        "/v1/chat%3Fa",
        "/v1/chat%20",
        "//static/v1/chat",
        "/\\static/v1/chat",
        "http://example.com/v1/chat",
        "HTTPS://static/v1/chat?a",
    ] {
        assert_eq!(
            routed("allow", &format!("POST {target}")),
            "key:a on chat",
            "{target}"
        );
    }
    // A server that leaves dots alone gives this to the handler of /files.
    assert_eq!(routed("allow", "GET /files/../static/a"), "key:a on files");
}

#[test]
fn the_first_rule_that_matches_decides() {
    for (line, expected) in [
        ("HEAD /files", "key:a on files"),
        ("put /files/a%2Fb;v=1/100%25.txt", "key:a on files"),
        ("GET /file%C5%BF/caf%C3%A9", "key:a on files"),
        ("DELETE /users/7/report.json", "key:a on report"),
        ("GET /static/a/b.css", "Free"),
        ("GET /v1/chat", "NoRule(404)"),
        ("POST /v1/chat/more", "NoRule(404)"),
        ("GET /filesystem", "NoRule(404)"),
        ("GET /users/report", "NoRule(404)"),
        ("GET /static/../secret", "NoRule(404)"),
        ("GET /", "NoRule(404)"),
    ] {
        assert_eq!(routed("404", line), expected, "{line}");
    }
}

#[test]
fn what_is_ambiguous_or_malformed_is_refused() {
    for (line, cause) in [
        ("GET /files/../users/7/report", "servers differ"),
        ("GET /files/%00", "control character"),
        ("GET /files/%c0%af", "not UTF-8"),
        ("GET /files/%u002e", "hexadecimal"),
        ("GET /files/%", "hexadecimal"),
        ("OPTIONS *", "start with a slash"),
        ("GET http://a\\files", "start with a slash"),
        (&format!("GET /%{}", "25".repeat(200)), "too many ways"),
        (&format!("GET /{}", "a".repeat(8192)), "over 8 KiB"),
    ] {
        let verdict = routed("allow", line);
        assert!(
            verdict.starts_with("400") && verdict.contains(cause),
            "{line}: {verdict}"
        );
    }
}

#[test]
fn a_method_override_is_one_more_reading() {
    let ask = |line, method| {
        let headers = [("x-api-key", "a"), ("x-http-method-override", method)];
        verdict(
            &format!("{RULES}no_rule: allow"),
            "127.0.0.1",
            line,
            &headers,
        )
    };
    assert_eq!(ask("POST /files/a", "put"), "key:a on files");
    assert_eq!(ask("POST /v1/chat", "GET"), "key:a on chat");
}

const SOURCES: &str = "
entity: [{from: header, name: X-API-Key, prefix: ''}, {from: bearer}, {from: address}]
trusted_proxies: [127.0.0.1, 10.0.0.0/8, 'fd00::/8']
rules: [{path: /**}]
";

#[test]
fn the_entity_is_the_first_source_that_the_request_has() {
    let entity = |headers: &[_]| verdict(SOURCES, "192.0.2.1", "GET /", headers);
    let bearer = ("authorization", "bEARER  abc");
    let hashed =
        "token:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad on default";
    assert_eq!(entity(&[bearer, ("x-api-key", "a")]), "a on default");
    assert_eq!(entity(&[bearer, ("x-api-key", "")]), hashed);
    assert_eq!(
        entity(&[("authorization", "Basic abc")]),
        "ip:192.0.2.1 on default"
    );
    assert_eq!(verdict(RULES, "192.0.2.1", "GET /files", &[]), "NoKey");
    assert_eq!(verdict(RULES, "192.0.2.1", "GET /static", &[]), "Free");

    let long = "secret".repeat(43);
    for headers in [
        [("x-api-key", "secret"), ("x-api-key", "b")].as_slice(),
        &[("x-api-key", ""), ("x-api-key", "secret")],
        &[("x-api-key", "b"), ("x_api_key", "secret")],
        &[("x_api_key", "secret")],
        &[("x-api-key", "secret,b")],
        &[("x-api-key", &long)],
        &[("authorization", "Bearer secret b")],
        &[bearer, ("authorization", "Bearer secret")],
        &[("x-forwarded-uri", "/secret")],
    ] {
        let verdict = entity(headers);
        assert!(
            verdict.starts_with("400") && !verdict.contains("secret"),
            "{headers:?}: {verdict}"
        );
    }
}

#[test]
fn only_a_trusted_proxy_can_name_the_hop_before_it() {
    for (peer, lines, entity) in [
        ("192.0.2.1", ["203.0.113.9"].as_slice(), "ip:192.0.2.1 on"),
        ("127.0.0.1", &[], "ip:127.0.0.1 on"),
        ("::ffff:127.0.0.1", &["::ffff:192.0.2.1"], "ip:192.0.2.1 on"),
        (
            "127.0.0.1",
            &["forged, 203.0.113.9, 192.0.2.1, 10.1.1.1"],
            "ip:192.0.2.1 on",
        ),
        (
            "127.0.0.1",
            &["203.0.113.9", "192.0.2.1:4711"],
            "ip:192.0.2.1 on",
        ),
        (
            "fd00::1",
            &["[2001:db8::7]:443, [fd00::2]"],
            "ip:2001:db8::/64 on",
        ),
        ("127.0.0.1", &["192.0.2.1, unknown"], "400"),
    ] {
        let headers = Vec::from_iter(lines.iter().map(|line| ("x-forwarded-for", *line)));
        let verdict = verdict(SOURCES, peer, "GET /", &headers);
        assert!(verdict.starts_with(entity), "{peer} {lines:?}: {verdict}");
    }
}

#[test]
fn each_style_reads_only_its_own_account_of_the_request() {
    let request = Request::put("/gate/envoy/envoy?a=1")
        .header("x-forwarded-method", "GET")
        .header("x-forwarded-uri", "/caddy")
        .header("x-original-method", "POST")
        .header("x-original-uri", "/nginx");
    let head = request.body(()).unwrap().into_parts().0;
    for (endpoint, method, target) in [
        ("/gate/forward-auth", "GET", "/caddy"),
        ("/gate/nginx", "POST", "/nginx"),
        ("/gate/envoy/gate/nginx", "PUT", "/envoy"),
    ] {
        let asked = Style::of(endpoint).unwrap().asked(&head).unwrap();
        assert_eq!(asked.methods, [method]);
        assert_eq!(asked.target, target.as_bytes());
    }
}

#[test]
fn nginx_gets_a_refusal_as_a_403_that_carries_it() {
    let refusal = weir_http::problem(503, "unavailable", "caf\u{e9}\n\"down\"");
    let delivered = Style::Nginx.deliver(refusal.clone());
    assert_eq!(delivered.status(), StatusCode::FORBIDDEN);
    assert_eq!(delivered.headers()["x-weir-status"], "503");
    assert_eq!(delivered.headers()["retry-after"], "1");
    assert_eq!(
        delivered.headers()["x-weir-problem"].as_bytes(),
        refusal.body().as_bytes()
    );
}

#[test]
fn each_mistake_is_reported_once_with_its_line() {
    let lines = [
        ("namespace: Shop", "namespace"),
        ("no_key: allow", "not one of 401, 403"),
        ("no_rules: allow", "did you mean \"no_rule\""),
        ("entity:", ""),
        ("  - {from: header}", "name is missing"),
        (
            "  - {from: cookie, name: a}",
            "not one of header, bearer, address",
        ),
        ("  - {from: address}", "needs trusted_proxies"),
        ("rules:", ""),
        ("  - {path: v1}", "start with a slash"),
        ("  - {path: /a/**/b}", "misplaced *"),
        ("  - {path: /a/../b}", "several ways"),
        ("  - {path: '/a?b=1'}", "only the path"),
        ("  - {path: '/a/{id}'}", "write *"),
        ("  - {path: /a, method: POTS}", "not a known method"),
        ("  - {path: /a, method: []}", "list a method"),
        ("  - {path: /a, consume: {tokens: -1}}", "from 0"),
        ("  - {path: /a, free: true, resource: a}", "charges nothing"),
    ];
    let text = lines.map(|(line, _)| line).join("\n");
    let mistakes = read(text.as_bytes()).err().unwrap();
    let expected = Vec::from_iter((1..).zip(lines).filter(|(_, (_, words))| !words.is_empty()));
    assert_eq!(mistakes.len(), expected.len(), "{mistakes}");
    for (mistake, (line, (_, words))) in mistakes.iter().zip(expected) {
        assert!(
            mistake.line == line && mistake.to_string().contains(words),
            "{mistake}"
        );
    }
    for (text, words) in [
        ("", "line 1"),
        ("{entity: [], rules: []}", "at least one source"),
        (
            "{entity: [{from: address}, {from: bearer}], trusted_proxies: ['::1'], rules: []}",
            "come last",
        ),
        (
            "{entity: [{from: bearer}], trusted_proxies: [10.0.0.0/33], rules: []}",
            "neither an address",
        ),
    ] {
        let mistakes = read(text.as_bytes()).err().unwrap().to_string();
        assert!(mistakes.contains(words), "{text}: {mistakes}");
    }
}
