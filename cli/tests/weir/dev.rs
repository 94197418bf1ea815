//! `weir dev`, as its users meet it.

use crate::server::{Dev, command, dynamodb, scratch, send};

const ACQUIRE: &str = "/v1/default/acquire";
const ALICE: &str = r#"{"entity": "alice"}"#;

fn used(dev: &Dev, delivery: &str) -> serde_json::Value {
    assert_eq!(dev.post("/_dev/stream", delivery).0, 200);
    dev.get("/v1/default/usage?entity=alice").1["items"][0]["consumed"]["requests"].take()
}

fn failure(flags: &[&str]) -> String {
    let output = command(flags).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn instances_share_one_limit_and_the_manual_clock_refills_it() {
    let dev = Dev::start(&["--instances", "3"]);
    for _ in 0..10 {
        assert_eq!(dev.post(ACQUIRE, ALICE).0, 201);
    }
    let (status, refusal) = dev.post(ACQUIRE, ALICE);
    assert_eq!(
        (status, refusal["retry_after_ms"].as_u64()),
        (429, Some(2000))
    );
    assert_eq!(
        dev.post("/_dev/clock", r#"{"advance_ms": 2000}"#).1["now"],
        "2027-03-01T10:00:02.000Z"
    );
    assert_eq!(dev.post(ACQUIRE, ALICE).0, 201);
}

#[test]
fn a_policy_that_is_saved_reaches_every_instance_while_the_clock_stands_still() {
    let file = scratch("saved");
    std::fs::write(&file, "limits: {r: {rate: 100/h}}").unwrap();
    let dev = Dev::start(&["--policy", &file, "--instances", "3"]);
    let revisions = || [(); 3].map(|()| dev.post(ACQUIRE, ALICE).1["policy_revision"].take());
    assert_eq!(revisions(), [1; 3]);

    let draft = format!("{file}.new");
    std::fs::write(&draft, "limits: {r: {rate: 200/h}}").unwrap();
    std::fs::rename(draft, &file).unwrap();
    dev.hear("~ limits.r.rate: 100/h -> 200/h");
    assert_eq!(revisions(), [2; 3]);
}

#[test]
fn the_suggested_request_is_admitted_by_the_policy_in_force() {
    for (policy, body) in [
        ("limits: {r: {rate: 1/h}}", r#"{"entity":"alice"}"#),
        (
            "resources: {chat: {limits: {r: {rate: 1/h}}}}",
            r#"{"entity":"alice","resource":"chat"}"#,
        ),
        (
            "entities: {o'neil: {limits: {r: {rate: 1/h}}}}",
            r#"{"entity":"o'\''neil"}"#,
        ),
    ] {
        let file = scratch("suggested");
        std::fs::write(&file, policy).unwrap();
        let dev = Dev::start(&["--policy", &file]);
        assert_eq!(
            dev.curl,
            format!("curl -i http://{}{ACQUIRE} -d '{body}'", dev.address)
        );
        assert_eq!(dev.post(ACQUIRE, &body.replace(r"'\''", "'")).0, 201);
    }
}

#[test]
fn a_data_file_keeps_charges_and_counts_them_once_after_a_kill() {
    let file = scratch("data");
    let dev = Dev::start(&["--data", &file]);
    assert_eq!(dev.post(ACQUIRE, ALICE).0, 201);
    assert_eq!(used(&dev, ""), 1);
    assert_eq!(dev.post(ACQUIRE, ALICE).0, 201);
    drop(dev);

    let dev = Dev::start(&["--data", &file]);
    assert_eq!(dev.post(ACQUIRE, ALICE).1["limits"][0]["remaining"], 7);
    assert_eq!(used(&dev, ""), 3);
    assert_eq!(used(&dev, r#"{"from_start": true, "batch_size": 1}"#), 3);
}

#[test]
fn what_was_prefetched_is_back_in_the_data_file_after_a_stop() {
    let file = scratch("prefetch");
    let policy = format!("{file}.yaml");
    let yaml = "{prefetch: true, limits: {q: {capacity: 100000, reset: never}}}";
    std::fs::write(&policy, yaml).unwrap();
    let dev = Dev::start_only_with(&["--data", &file, "--policy", &policy]);
    for _ in 0..200 {
        assert_eq!(dev.post(ACQUIRE, ALICE).0, 201);
    }
    assert_eq!(dev.stop(), Some(0));

    let dev = Dev::start_only_with(&["--data", &file]);
    assert_eq!(dev.post(ACQUIRE, ALICE).1["limits"][0]["remaining"], 99_799);
}

#[test]
fn a_kill_under_load_keeps_every_acknowledged_charge_and_its_usage() {
    const CALLERS: u64 = 6;
    let file = scratch("loaded");
    let policy = scratch("loaded-policy");
    std::fs::write(&policy, "limits: {r: {rate: 1000000/h}}").unwrap();
    let flags = ["--data", &file, "--policy", &policy, "--instances", "3"];
    let dev = Dev::start(&flags);
    let address = &dev.address.clone();
    let host = &format!("Host: {}", dev.address);
    let (acknowledge, acknowledgements) = std::sync::mpsc::channel();
    let acknowledged = std::thread::scope(|scope| {
        for _ in 0..CALLERS {
            let acknowledge = acknowledge.clone();
            scope.spawn(move || {
                while let Some((status, _)) = send(address, "POST", ACQUIRE, host, ALICE) {
                    assert_eq!(status, 201);
                    acknowledge.send(()).unwrap();
                }
            });
        }
        drop(acknowledge);
        // The aggregator is at work too when the kill comes.
        scope.spawn(|| {
            while send(
                address,
                "POST",
                "/_dev/stream",
                host,
                r#"{"batch_size": 3}"#,
            )
            .is_some()
            {}
        });
        assert_eq!(acknowledgements.iter().take(60).count(), 60);
        drop(dev);
        60 + acknowledgements.iter().count() as u64
    });

    let dev = Dev::start(&flags);
    let charged = 999_999
        - dev.post(ACQUIRE, ALICE).1["limits"][0]["remaining"]
            .as_u64()
            .unwrap();
    // Each caller may have had one request charged but not yet answered.
    assert!(
        (acknowledged..=acknowledged + CALLERS).contains(&charged),
        "{charged} for {acknowledged}"
    );
    assert_eq!(used(&dev, ""), charged + 1);
}

#[test]
fn pages_on_other_origins_are_refused_and_charge_nothing() {
    let dev = Dev::start(&[]);
    let host = format!("Host: {}", dev.address);
    for headers in [
        format!("{host}\r\nOrigin: https://page.invalid"),
        format!("{host}\r\nOrigin: null"),
        format!("{host}\r\nOrigin: http://127.0.0.1:1"),
        format!("{host}\r\nSec-Fetch-Site: cross-site"),
        format!("{host}\r\nSec-Fetch-Site: same-site"),
        "Host: page.invalid\r\nOrigin: http://page.invalid".into(),
    ] {
        for path in [ACQUIRE, "/_dev/stream"] {
            let (status, problem) = dev.send("POST", path, &headers, ALICE);
            assert_eq!(
                (status, problem["code"].as_str()),
                (403, Some("foreign-origin")),
                "{headers}"
            );
        }
    }
    for (method, path) in [
        ("GET", "/v1/default/usage"),
        ("OPTIONS", ACQUIRE),
        ("PUT", "/v1/default/policy"),
    ] {
        for headers in [
            format!("{host}\r\nOrigin: https://page.invalid"),
            "Host: page.invalid".into(),
        ] {
            assert_eq!(
                dev.send(method, path, &headers, "").0,
                403,
                "{method} {headers}"
            );
        }
    }
    let own = format!(
        "{host}\r\nOrigin: http://{}\r\nSec-Fetch-Site: same-origin",
        dev.address
    );
    assert_eq!(
        dev.send("POST", ACQUIRE, &own, ALICE).1["limits"][0]["remaining"],
        9
    );
}

#[test]
fn an_oversized_body_gets_its_413() {
    let dev = Dev::start(&[]);
    let padded = |length: usize| ALICE.to_owned() + &" ".repeat(length - ALICE.len());
    assert_eq!(dev.post(ACQUIRE, &padded(64 << 10)).0, 201);
    assert_eq!(dev.post(ACQUIRE, &padded((64 << 10) + 1)).0, 413);
    assert_eq!(dev.post(ACQUIRE, &padded(20 << 20)).0, 413);
}

#[test]
fn the_controls_refuse_what_they_cannot_do() {
    let dev = Dev::start(&[]);
    for body in [
        "",
        r#"{"advance_ms": -1}"#,
        r#"{"advance": 1}"#,
        r#"{"advance_ms": 9000000000000000000}"#,
    ] {
        assert_eq!(dev.post("/_dev/clock", body).0, 400, "{body}");
    }
    assert_eq!(dev.post("/_dev/stream", r#"{"batch_size": 0}"#).0, 400);
    assert_eq!(dev.get("/_dev/stream").0, 405);
}

#[test]
fn a_real_clock_moves_only_if_asked_in_so_many_words_and_the_table_is_in_memory() {
    let insisting = r#"{"advance_ms": 86400000, "even_if_real": true}"#;
    let dev = Dev::start_only_with(&[]);
    let (status, problem) = dev.post("/_dev/clock", r#"{"advance_ms": 1}"#);
    assert_eq!(
        (status, problem["code"].as_str()),
        (409, Some("real-clock"))
    );
    let moved = dev.post("/_dev/clock", insisting).1;
    let decision = dev.post(ACQUIRE, ALICE).1;
    assert!(decision["checked_at"].as_str().unwrap() >= moved["now"].as_str().unwrap());
    let table = dev.get("/_dev/table").1;
    assert_eq!(table["lead_ms"], 86_400_000);
    assert!(table["manual_time"].is_null());

    let kept = Dev::start_only_with(&["--data", &scratch("real-clock")]);
    assert_eq!(kept.post("/_dev/clock", insisting).0, 409);
}

#[test]
fn a_start_that_fails_names_the_cause() {
    let file = scratch("failing");
    assert!(failure(&["--policy", &file]).contains("cannot read"));
    std::fs::write(&file, "limits: {r: {rate: fast}}").unwrap();
    assert!(failure(&["--policy", &file]).contains("fast"));
    assert!(failure(&["--data", &file]).contains("cannot open"));
    assert!(failure(&["--instances", "0"]).contains("--instances"));
}

#[test]
fn two_servers_share_an_external_table_and_its_stream() {
    let (_serving, url) = dynamodb();

    let servers = [(); 2].map(|()| Dev::start(&["--dynamodb-endpoint", &url, "--table", "shared"]));
    for (dev, remaining) in servers.iter().zip([9, 8]) {
        assert_eq!(
            dev.post(ACQUIRE, ALICE).1["limits"][0]["remaining"],
            remaining
        );
    }
    for dev in &servers {
        assert_eq!(used(dev, ""), 2);
    }
}
