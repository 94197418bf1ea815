//! `weir load`, through the real binary.

use serde_json::json;

use crate::server::Dev;
use crate::user::{Ran, admitted, mock, weir};

fn run(url: &str, line: &str) -> Ran {
    weir(&Vec::from_iter(line.split(' ')), &[("WEIR_URL", url)], "")
}

#[test]
fn keys_under_one_parent_are_charged_and_admitted_as_the_ideal_says() {
    let dev = Dev::start(&[]);
    let url = format!("http://{}", dev.address);
    let policy = "limits: {tpm: {unit: tokens, rate: 500/min}}
entities: {acme: {}, k-1: {parent: acme}, k-2: {parent: acme}}";
    weir(&["policy", "apply", "-", "--url", &url], &[], policy).expect(0, "revision 1");
    run(&url, "record acme chat tokens=200").expect(0, "Recorded");

    let ran = run(
        &url,
        "load k chat tokens=100 --keys 2 --rate 20 --for 400ms --json",
    );
    let report = ran.expect(0, "latency_ms").json();
    assert!(ran.err.contains("really charges k-1 to k-2"), "{ran:?}");
    let outcomes =
        json!({"admitted": 3, "refused": 5, "degraded": 0, "failed": 0, "gateway_throttled": 0});
    assert_eq!(
        (&report["outcomes"], &report["ideal"]),
        (&outcomes, &json!(3)),
        "{report}"
    );
    assert_eq!(
        run(&url, "check acme chat --json").json()["limits"][0]["remaining"],
        0
    );
}

#[test]
fn a_gateways_429_a_failure_and_a_degraded_admission_are_told_apart() {
    let mut degraded = admitted();
    degraded["degraded"] = true.into();
    let mut replies = [(429, json!({})), (502, json!({})), (201, degraded)].into_iter();
    let url = mock(move |request| {
        let (status, body) = if request.contains("/acquire") {
            replies.next().unwrap()
        } else {
            (200, admitted())
        };
        (status, body.to_string())
    });
    let ran = run(&url, "load k --rate 30 --for 100ms --json");
    let outcomes =
        json!({"admitted": 0, "refused": 0, "degraded": 1, "failed": 1, "gateway_throttled": 1});
    assert_eq!((ran.status, &ran.json()["outcomes"]), (2, &outcomes));
    assert_eq!(ran.json()["ideal_unknown"], "Weir decided no request");
}

#[test]
fn a_run_past_the_bounds_is_refused() {
    let url = mock(|_| (500, "{}".into()));
    run(&url, "load k --rate 1001").expect(2, "1..=1000");
    run(&url, "load k --rate 0").expect(2, "1..=1000");
    run(&url, "load k --for 11min").expect(2, "at most 10min");
}
