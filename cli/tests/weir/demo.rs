//! `weir dev --demo`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::server::{Dev, command};

fn items(dev: &Dev, path: &str) -> Vec<Value> {
    let (status, mut page) = dev.get(&format!("/v1/default/{path}"));
    assert_eq!(status, 200, "{path}: {page}");
    serde_json::from_value(page["items"].take()).unwrap()
}

fn has(dev: &Dev, path: &str, fields: Value) -> bool {
    let fields = fields.as_object().unwrap();
    let is_it = |item: &Value| fields.iter().all(|(name, value)| item[name] == *value);
    items(dev, path).iter().any(is_it)
}

#[test]
fn the_demo_has_a_week_of_everything_to_look_at() {
    let dev = Dev::start(&["--demo"]);
    let check = |entity| {
        let body = json!({ "entity": entity, "resource": "chat" });
        dev.post("/v1/default/check", &body.to_string())
    };

    assert_eq!(
        items(&dev, "usage?entity=org:acme&resource=chat").len(),
        168
    );
    assert_eq!(dev.get("/v1/default/usage").1["complete"], true);
    assert!(!items(&dev, "usage?entity=trial:wonka-sweets").is_empty());
    assert_eq!(dev.get("/v1/default/entity?id=trial:wonka-sweets").0, 404);

    let limits = check("key:globex-support").1["limits"].take();
    let limits = limits.as_array().unwrap().iter();
    let exceeded = Vec::from_iter(limits.filter(|limit| limit["exceeded"] == true));
    assert_eq!(exceeded.len(), 1);
    assert_eq!(exceeded[0]["entity"], "org:globex");
    assert_eq!(check("key:umbrella-demo").0, 403);
    assert_eq!(check("key:initech-app").1["allowed"], true);

    let week = "refusals?from=2027-02-22T00:00:00Z";
    for (path, fields) in [
        ("refusals", json!({ "entity": "org:globex" })),
        (week, json!({ "limit": "sessions", "refused": 2 })),
        (week, json!({ "limit": "stricter-rpm", "refused": 0 })),
        (
            "alerts",
            json!({ "entity": "org:globex", "threshold": "100%" }),
        ),
        ("alerts", json!({ "limit": "wallet" })),
        (
            "audit?entity=org:hooli",
            json!({ "action": "patch-entity" }),
        ),
        ("audit", json!({ "action": "top-up" })),
    ] {
        assert!(has(&dev, path, fields.clone()), "{path}: {fields}");
    }

    let suggested = dev.curl.split('\'').nth(1).unwrap();
    assert_eq!(dev.post("/v1/default/acquire", suggested).0, 201);
}

#[test]
fn the_demo_takes_no_other_table_or_policy() {
    for flags in [
        ["--data", "weir.db"],
        ["--dynamodb-endpoint", "http://127.0.0.1:1"],
        ["--policy", "policy.yaml"],
    ] {
        let output = command(&flags).arg("--demo").output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(complaint.contains("cannot be used with"), "{complaint}");
    }
}

#[test]
fn the_demo_starts_when_the_upgrade_falls_in_an_hour_with_a_burst() {
    let mut command = command(&["--demo", "--manual-clock", "2027-03-01T12:30:00Z"]);
    let mut dev = command.stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(dev.stdout.take().unwrap()).lines().next();
    let _ = dev.kill();
    dev.wait().unwrap();
    assert!(greeting.unwrap().unwrap().starts_with("Weir is listening"));
}
