//! `--gate`. scripts/proxy-check runs real proxies in front of it.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::serve::{Serve, aws, deployed};
use crate::server::{Dev, command, scratch};

const POLICY: &str = "
ipv6_prefix: 48
decimals: {usd: 2}
resources:
  chat: {limits: {budget: {unit: usd, capacity: 1, reset: never}}}
  search: {limits: {rpm: {rate: 1/min}}}
  jobs: {limits: {slots: {concurrent: 1, timeout: 10min}, daily: {rate: 2/day}}}
";

const GATE: &str = "
entity: [{from: header, name: X-API-Key}, {from: address}]
trusted_proxies: [127.0.0.1]
rules:
  - {path: /chat, resource: chat, consume: {usd: 0.4}}
  - {path: /search, resource: search}
  - {path: /jobs, resource: jobs}
  - {path: /unlimited, resource: unlimited}
  - {path: /misspelt, resource: chat, consume: {used: 1}}
";

fn file(name: &str, text: &str) -> String {
    let path = scratch(name);
    std::fs::write(&path, text).unwrap();
    path
}

fn start(test: &str, more: &str) -> Dev {
    let policy = file(&format!("gate-{test}-policy"), POLICY);
    let gate = file(&format!("gate-{test}"), &format!("{GATE}{more}"));
    Dev::start(&["--policy", &policy, "--gate", &gate])
}

/// Asks as Envoy does, with the client's own Host. Gives the status and the whole reply.
pub fn ask(address: &str, path: &str, headers: &str) -> (u16, String) {
    exchange(address, &format!("POST /gate/envoy{path}"), headers)
}

fn exchange(address: &str, line: &str, headers: &str) -> (u16, String) {
    let mut connection = TcpStream::connect(address).unwrap();
    let head = format!("{line} HTTP/1.1\r\nHost: api.example.com\r\n{headers}");
    write!(connection, "{head}\r\nConnection: close\r\n\r\n").unwrap();
    let mut reply = String::new();
    connection.read_to_string(&mut reply).unwrap();
    (reply[9..12].parse().unwrap(), reply)
}

fn statuses<const N: usize>(dev: &Dev, path: &str) -> [u16; N] {
    std::array::from_fn(|_| ask(&dev.address, path, "X-API-Key: a").0)
}

#[test]
fn the_gate_charges_a_rules_amounts_and_admits_with_an_empty_200() {
    let dev = start("amounts", "");
    let (status, reply) = ask(&dev.address, "/search?q=1", "X-API-Key: a");
    assert_eq!(status, 200);
    assert!(
        reply.contains("x-ratelimit-remaining: 0") && reply.ends_with("\r\n\r\n"),
        "{reply}"
    );
    let (status, reply) = ask(&dev.address, "/search", "X-API-Key: a");
    assert_eq!(status, 429);
    assert!(reply.contains("retry-after: 60"), "{reply}");
    assert_eq!(statuses(&dev, "/chat"), [200, 200, 402]);
    assert_eq!(statuses(&dev, "/unlimited"), [403]);
    assert_eq!(statuses(&dev, "/misspelt"), [500]);
    assert_eq!(statuses(&dev, "/../../v1/default/rotate-key"), [403]);
}

#[test]
fn the_gate_groups_ipv6_visitors_as_the_policy_says() {
    let dev = start("ipv6", "");
    let from = |address| {
        ask(
            &dev.address,
            "/search",
            &format!("X-Forwarded-For: {address}"),
        )
    };
    assert_eq!(from("2001:db8:1:1::1").0, 200);
    assert_eq!(from("2001:db8:2:1::1").0, 200);
    let (status, reply) = from("2001:db8:1:2::1");
    assert_eq!(status, 429);
    assert!(reply.contains("ip:2001:db8:1::/48"), "{reply}");
}

#[test]
fn the_gate_needs_a_free_slot_but_holds_none_unless_told_to() {
    let dev = start("release", "");
    let (_, lease) = dev.post(
        "/v1/default/acquire",
        r#"{"entity": "key:a", "resource": "jobs"}"#,
    );
    assert_eq!(statuses(&dev, "/jobs"), [429]);
    dev.post(
        "/v1/default/release",
        &format!(r#"{{"lease": {}}}"#, lease["lease"]),
    );
    // Freeing the slot does not refund the request.
    assert_eq!(statuses(&dev, "/jobs"), [200, 200, 429]);

    let holding = start("hold", "concurrent: hold");
    assert_eq!(statuses(&holding, "/jobs"), [200, 429]);
}

#[test]
fn there_is_no_gate_without_a_valid_file() {
    let dev = Dev::start(&[]);
    assert_eq!(dev.get("/gate/envoy/chat").0, 404);

    let gate = file(
        "gate-invalid",
        "entity: [{from: bearer}]\nrules: [{path: chat}]",
    );
    let output = command(&["--gate", &gate]).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success());
    assert!(said.contains("line 2, column 16: rules[0].path"), "{said}");
}

#[test]
fn weir_serve_wants_the_proxys_token_beside_the_clients_and_counts_the_gates_decisions() {
    let (_serving, url) = deployed();
    let [decide, other, read] = ["a", "b", "c"].map(|letter| letter.repeat(40));
    let tokens = format!("edge decide:default {decide}, far decide:shop {other}, ops read {read}");
    let gate = file(
        "gate-serve",
        "{entity: [{from: bearer}], rules: [{path: /**, consume: {requests: 2}}]}",
    );
    let mut env = aws(&url);
    env.extend([
        ("WEIR_TOKENS", &*tokens),
        ("WEIR_DEFAULT_RATE", "2/day"),
        ("WEIR_DEFAULT_CAPACITY", "2"),
    ]);
    let serve = Serve::start(&["--table", "served", "--gate", &gate], env);
    let with = |token: &str| format!("Authorization: Bearer {decide}\r\nX-Weir-Token: {token}");

    for (token, status) in [
        ("", 401),
        (&other, 403),
        (&read, 403),
        (&decide, 200),
        (&decide, 429),
    ] {
        let (found, reply) = ask(&serve.address, "/a", &with(token));
        assert_eq!(found, status, "{reply}");
    }
    let nginx = format!(
        "{}\r\nX-Original-Method: GET\r\nX-Original-URI: /a",
        with(&decide)
    );
    let (status, reply) = exchange(&serve.address, "GET /gate/nginx", &nginx);
    assert!(
        status == 403 && reply.contains("x-weir-status: 429"),
        "{reply}"
    );

    let reader = format!("Authorization: Bearer {read}");
    let (_, metrics) = exchange(&serve.address, "GET /metrics", &reader);
    for line in [
        r#"weir_decisions_total{outcome="admitted"} 1"#,
        r#"weir_decisions_total{outcome="refused"} 2"#,
        r#"weir_requests_total{route="gate",status="429"} 2"#,
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
}
