//! A table that a release wrote must open, whole, in every later one. `tests/stored/` has a dump for each format.
//! Never write a dump again: for a new format, add one, and keep the old ones passing.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_local::TABLE;
use weir_rules::Time;
use weir_tests::{Reply, Setup, Weir};

const POLICY: &str = "
limits: { rpm: { rate: 60/h, schedule: [{ cron: '* 9-17 * * *', scale: 0.5 }] } }
resources:
  chat: { counts_toward: [spend], limits: { sitting: { capacity: 9, reset_after: 5h }, old: { capacity: 9, reset: '@daily' } } }
  spend: { limits: { rpm: null, budget: { unit: cents, capacity: 1000, reset: billing } } }
plans: { pro: { shards: 2 } }
entities:
  acme: { plan: pro, billing: { day: 15, tz: Europe/Oslo } }
  key-1: { parent: acme }";

async fn keyed(weir: &Weir) -> Reply {
    let body = json!({"entity": "key-1", "resource": "chat", "consume": {"cents": 10}}).to_string();
    weir.call_with("POST", "acquire", &[("idempotency-key", "k")], &body)
        .await
        .expect(201)
}

async fn lease(weir: &Weir, cents: u64) -> Value {
    let body = json!({"entity": "key-1", "resource": "chat", "consume": {"cents": cents}});
    weir.post("acquire", body).await.expect(201)["lease"].clone()
}

fn dump_path(format: u32) -> String {
    format!(
        "{}/stored/format-{format}.jsonl",
        env!("CARGO_MANIFEST_DIR")
    )
}

fn all_items(weir: &Weir) -> Vec<Value> {
    let request = json!({"TableName": TABLE}).to_string();
    let scan: Value =
        serde_json::from_str(&weir.engine.call("Scan", request.as_bytes()).1).unwrap();
    scan["Items"].as_array().unwrap().clone()
}

/// A Weir on a dump's table, and the leases on the dump's first line.
async fn open(format: u32) -> (Weir, Value) {
    let dump = std::fs::read_to_string(dump_path(format)).unwrap();
    let mut lines = dump
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let leases = lines.next().unwrap();
    let weir = Weir::new().await;
    for item in lines {
        let request = json!({"TableName": TABLE, "Item": item}).to_string();
        assert_eq!(weir.engine.call("PutItem", request.as_bytes()).0, 200);
    }
    (weir, leases)
}

fn kind_of(item: &Value) -> &str {
    item["pk"]["S"].as_str().unwrap().split('#').next().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_table_of_format_1_opens_whole_and_carries_on() {
    let (weir, leases) = open(1).await;
    let items = all_items(&weir);
    let kinds = BTreeSet::from_iter(items.iter().map(kind_of));
    assert!(kinds.into_iter().eq([
        "audit", "bucket", "entity", "keys", "marker", "policy", "revision", "usage"
    ]));
    weir.wait(60_000);
    let count = async |route| {
        weir.get(route).await.expect(200)["items"]
            .as_array()
            .unwrap()
            .len()
    };
    let budgets = async || {
        [
            weir.remaining("key-1", "spend", "budget").await,
            weir.remaining("acme", "spend", "budget").await,
        ]
    };

    assert_eq!(
        weir.get("policy").await.json["resources"]
            .as_object()
            .unwrap()
            .len(),
        202
    );
    assert_eq!(
        weir.get("policy?revision=1").await["entities"]["acme"]["billing"]["day"],
        15
    );
    assert_eq!(
        [
            count("entities").await,
            count("entities?parent=acme").await,
            count("blocks").await
        ],
        [3, 2, 2]
    );
    assert_eq!(
        [count("audit").await, count("audit?entity=key-2").await],
        [7, 2]
    );
    weir.post("acquire", json!({"entity": "key-2"}))
        .await
        .expect_problem(403, "disabled")
        .naming("leaked");
    weir.post("acquire", json!({"entity": "new", "resource": "retired"}))
        .await
        .expect_problem(403, "disabled");
    assert_eq!(budgets().await, [870, 1370]);
    assert_eq!(
        [
            weir.remaining("key-1", "chat", "rpm").await,
            weir.remaining("key-1", "chat", "sitting").await
        ],
        [27, 6]
    );

    assert_eq!(keyed(&weir).await["lease"], leases["replayed"]);
    weir.post("release", json!({"lease": leases["settled"]}))
        .await
        .expect_problem(409, "already-settled");
    weir.post(
        "settle",
        json!({"lease": leases["open"], "consumed": {"cents": 40}}),
    )
    .await
    .expect(200);
    lease(&weir, 5).await;
    assert_eq!(budgets().await, [925, 1425]);

    weir.policy(POLICY).await;
    assert_eq!(weir.remaining("key-1", "chat", "old").await, 7);
    // Loading the dump put each bucket on the stream again, and none of that may count twice.
    weir.stream().await;
    let usage = weir.get("usage?entity=key-1&resource=chat").await;
    assert_eq!(
        usage["items"][0]["direct"],
        json!({"requests": 4, "cents": 75})
    );
}

const NEW_POLICY: &str = "
decimals: { usd: 6 }
resources:
  chat:
    counts_toward: [spend]
    prices: { usd: { tokens: 2.50/1M } }
    limits: { streams: { concurrent: 2, timeout: 10min }, trial: { rate: 1/day, shadow: true } }
  login: { limits: { failures: { capacity: 2, rolling: 15min, lockout: 1h } } }
  mail: { limits: { daily: { capacity: 10, reset: '@daily' } } }
plans:
  team: { child_plan: team-key, resources: { spend: { limits: { wallet: { unit: usd, capacity: 0, reset: never, alert_below: [10.495, 10.491] } } } } }
  team-key: { resources: { chat: { limits: { sample: { capacity: 7, reset: never } } } } }
entities:
  acme: { plan: team }
  key-1: { parent: acme }";

async fn chat(weir: &Weir, entity: &str, tokens: u64) -> Reply {
    let body = json!({"entity": entity, "resource": "chat", "consume": {"tokens": tokens}});
    weir.post("acquire", body).await
}

async fn log_in(weir: &Weir) -> Reply {
    weir.post("acquire", json!({"entity": "ann", "resource": "login"}))
        .await
}

async fn status(weir: &Weir, entity: &str, resource: &str, limit: &str) -> Value {
    let reply = weir
        .post("check", json!({"entity": entity, "resource": resource}))
        .await;
    reply.limit(limit).clone()
}

/// Writes the dump of the newest format, unless there is one.
#[tokio::test(start_paused = true)]
#[ignore = "writes to the source tree"]
async fn dump_this_format() {
    let mut setup = Setup {
        policy: Some(NEW_POLICY.into()),
        ..Setup::default()
    };
    // The limiters that open the dump must not repeat its writers' ids.
    setup.settings.seed = Some(2);
    let weir = Weir::start(setup).await;
    // Too long to ride on the policy's head.
    let resources: String = (0..200).map(|n| format!("  model-{n}: {{}}\n")).collect();
    weir.policy(&NEW_POLICY.replace("  login:", &format!("{resources}  login:")))
        .await;
    for record in ["units: { rate: 1/s, unit: eur }", ""] {
        let record = format!(
            "{{ parent: acme, prices: {{ usd: {{ tokens: 1/1M }} }}, limits: {{ {record} }} }}"
        );
        weir.call("PUT", "entity?id=key-2", &record)
            .await
            .expect(200);
    }
    for top_up in [
        json!({"entity": "acme", "resource": "spend", "limit": "wallet", "amount": 10.5, "expires": "never"}),
        json!({"entity": "acme", "resource": "mail", "limit": "daily", "amount": 5, "expires": "never"}),
        json!({"entity": "acme", "resource": "mail", "limit": "daily", "amount": 3, "expires": "2027-03-03T00:00:00Z"}),
    ] {
        weir.post("top-up", top_up).await.expect(200);
    }
    let open = chat(&weir, "key-1", 1000).await.expect(201)["lease"].clone();
    let first = chat(&weir, "key-1", 2000).await.expect(201)["lease"].clone();
    let renewed = weir
        .post("renew", json!({"lease": first}))
        .await
        .expect(200)["lease"]
        .clone();
    for expected in [201, 201, 429] {
        log_in(&weir).await.expect(expected);
    }
    // Each instance stores its counts with its next call.
    weir.wait(6000);
    for _ in &weir.instances {
        status(&weir, "acme", "mail", "daily").await;
    }
    weir.stream().await;

    let leases = json!({"open": open, "first": first, "renewed": renewed});
    let lines = [leases].into_iter().chain(all_items(&weir));
    let lines: String = lines.map(|line| format!("{line}\n")).collect();
    let mut file = std::fs::File::create_new(dump_path(weir_store::NEW_FORMAT)).unwrap();
    std::io::Write::write_all(&mut file, lines.as_bytes()).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_table_of_format_2_opens_whole_and_carries_on() {
    let (weir, leases) = open(2).await;
    weir.wait(60_000);
    let policy = weir.get("policy").await.expect(200);
    assert_eq!(policy["resources"].as_object().unwrap().len(), 203);
    assert_eq!(
        weir.get("policy?revision=1").await["plans"]["team"]["child_plan"],
        "team-key"
    );
    assert_eq!(
        weir.get("entity?id=key-2").await["prices"],
        json!({"usd": {"tokens": "1/1M"}})
    );
    for (unit, words) in [
        ("usd", "has had 6 decimal places"),
        ("eur", "an entity record named eur"),
    ] {
        let changed = NEW_POLICY.replace("{ usd: 6 }", &json!({"usd": 6, unit: 7}).to_string());
        weir.call("PUT", "policy", &changed)
            .await
            .expect_problem(400, "invalid-policy")
            .naming(words);
    }

    let wallet = async || status(&weir, "acme", "spend", "wallet").await["remaining"].clone();
    assert_eq!(wallet().await, 10.4925);
    assert_eq!(weir.remaining("key-1", "chat", "sample").await, 5);
    let trial = status(&weir, "key-1", "chat", "trial").await;
    assert_eq!(
        [&trial["remaining"], &trial["shadow"]],
        [&json!(0), &json!(true)]
    );
    chat(&weir, "key-2", 1).await.expect(429).naming("streams");

    // Either token of the renewed lease settles it, once.
    let settle = async |lease: &str, tokens: u64| {
        weir.post(
            "settle",
            json!({"lease": leases[lease], "consumed": {"tokens": tokens}}),
        )
        .await
    };
    settle("first", 400).await.expect(200);
    settle("renewed", 500)
        .await
        .expect_problem(409, "already-settled");
    assert_eq!(weir.remaining("acme", "chat", "streams").await, 1);
    settle("open", 3000).await.expect(200);
    chat(&weir, "key-2", 1000).await.expect(201);
    assert_eq!(wallet().await, 10.4905);
    weir.stream().await;
    let usage = weir.get("usage?entity=key-1&resource=chat").await;
    assert_eq!(
        usage["items"][0]["direct"],
        json!({"requests": 2, "tokens": 3400, "usd": 0.0085})
    );
    let alerts = weir.get("alerts?entity=acme").await.expect(200);
    let thresholds = alerts["items"].as_array().unwrap().iter();
    let thresholds = Value::from_iter(thresholds.map(|alert| alert["threshold"].clone()));
    assert_eq!(thresholds, json!([10.491, 10.495]));
    let refusals = weir.get("refusals?entity=ann").await.expect(200);
    assert_eq!(refusals["items"][0]["refused"], 1);

    // The failures have lapsed, and the lock has not.
    weir.wait(30 * Time::MINUTE);
    log_in(&weir).await.expect(429);
    weir.wait(30 * Time::MINUTE);
    log_in(&weir).await.expect(201);
    assert_eq!(weir.remaining("acme", "mail", "daily").await, 18);
    weir.wait(2 * Time::DAY);
    assert_eq!(weir.remaining("acme", "mail", "daily").await, 15);
}

/// Whether each stored policy, document and record is plain JSON, which is all that version 0.1 reads.
fn plain_texts(weir: &Weir) -> [bool; 3] {
    let items = all_items(weir);
    let newest = |name: &str, sk: &str| {
        let having = items
            .iter()
            .filter(|item| item["sk"]["S"].as_str().unwrap().starts_with(sk));
        let item = having.max_by_key(|item| item["sk"]["S"].as_str()).unwrap();
        item[name]["S"].as_str().unwrap().to_owned()
    };
    let inline = |blob: String| {
        let blob: Value = serde_json::from_str(&blob).unwrap();
        blob["inline"].as_str().unwrap().to_owned()
    };
    [
        inline(newest("policy", "head")),
        inline(newest("document", "number")),
        newest("record", "someone"),
    ]
    .map(|text| serde_json::from_str::<Value>(&text).is_ok())
}

#[tokio::test]
async fn only_text_with_a_new_key_is_closed_to_the_first_release() {
    let plain = "{ limits: { a: { rate: 1/s, shadow: false } }, entities: { someone: } }";
    let weir = Weir::with_policy(plain).await;
    for rules in [
        "limits: { a: { concurrent: 1 } }",
        "limits: { a: { capacity: 1, rolling: 1h } }",
        "limits: { a: { capacity: 1, reset: never } }",
        "limits: { a: { rate: 1/s, lockout: 1h } }",
        "limits: { a: { rate: 1/s, shadow: true } }",
        "limits: { a: { capacity: 1, reset: '@daily', alert_at: [80%] } }",
        "limits: { a: { capacity: 1, reset: '@daily', alert_below: [1] } }",
        "resources: { r: { prices: { cents: { tokens: 1 } } } }",
    ] {
        weir.policy(&format!("entities: {{ someone: {{ {rules} }} }}"))
            .await;
        assert_eq!(plain_texts(&weir), [true, false, false], "{rules}");
        weir.policy(&format!(
            "{{ plans: {{ p: {{ {rules} }} }}, entities: {{ someone: {{ plan: p }} }} }}"
        ))
        .await;
        assert_eq!(plain_texts(&weir), [false, false, true], "{rules}");
        weir.policy(plain).await;
        assert_eq!(plain_texts(&weir), [true; 3], "{rules}");
    }
    for policy in [
        "decimals: { usd: 2 }",
        "metered: false",
        "prefetch: true",
        "ipv6_prefix: 48",
        "plans: { p: { child_plan: p } }",
    ] {
        weir.policy(policy).await;
        assert_eq!(plain_texts(&weir), [false, false, true], "{policy}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_namespace_of_format_1_is_listed_once_its_policy_is_read_or_the_table_scanned() {
    for by_scan in [false, true] {
        let (weir, _) = open(1).await;
        let listed = async || weir.get("/namespaces").await.expect(200)["items"].clone();
        assert_eq!(listed().await, json!([]));
        let mut before = all_items(&weir);
        if by_scan {
            let store = weir.wire.store(&weir.engine);
            assert_eq!(
                weir_control::scan_namespaces(&store).await.unwrap().len(),
                1
            );
        } else {
            weir.get("policy").await.expect(200);
        }
        assert_eq!(listed().await[0]["name"], "default");
        // Version 0.1 finds all as it left it.
        let head = before.iter_mut().find(|item| item["sk"]["S"] == "head");
        head.unwrap()["list"] = json!({"S": "policy#"});
        let after = all_items(&weir);
        assert!(after.len() == before.len() && before.iter().all(|item| after.contains(item)));
    }
}
