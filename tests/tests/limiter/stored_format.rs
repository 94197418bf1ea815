//! A table that a release wrote must open, whole, in every later one. `tests/stored/` has a dump for each format.
//! Never write a dump again: for a new format, add one, and keep the old ones passing.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_local::TABLE;
use weir_tests::{Fault, Reply, Weir};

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

/// Writes the dump of this release's format, unless there is one.
#[tokio::test(start_paused = true)]
#[ignore = "writes to the source tree"]
async fn dump_this_format() {
    let weir = Weir::with_policy(POLICY).await;
    let open = lease(&weir, 100).await;
    let settled = lease(&weir, 50).await;
    // Too long to ride on the policy's head, and without the quota `old`.
    let resources: String = (0..200).map(|n| format!("  model-{n}: {{}}\n")).collect();
    weir.policy(
        &POLICY
            .replace("  spend:", &format!("{resources}  spend:"))
            .replace(", old: { capacity: 9, reset: '@daily' }", ""),
    )
    .await;
    weir.post(
        "settle",
        json!({"lease": settled, "consumed": {"cents": 20}}),
    )
    .await
    .expect(200);
    weir.post("rotate-key", Value::Null).await.expect(200);
    let replayed = keyed(&weir).await["lease"].clone();
    weir.call("PUT", "entity?id=key-2", r#"{"parent": "acme"}"#)
        .await
        .expect(200);
    weir.post("block", json!({"entity": "key-2", "reason": "leaked"}))
        .await
        .expect(200);
    weir.post("block", json!({"resource": "retired"}))
        .await
        .expect(200);
    weir.stream().await;
    // Leaves a regroup unfinished.
    weir.wire
        .fail_when(|call| (call.operation == "UpdateItem").then_some(Fault::Down));
    weir.post(
        "top-up",
        json!({"entity": "acme", "resource": "spend", "limit": "budget", "amount": 500}),
    )
    .await
    .expect(200);

    let scan: Value = serde_json::from_str(
        &weir
            .engine
            .call("Scan", json!({"TableName": TABLE}).to_string().as_bytes())
            .1,
    )
    .unwrap();
    let leases = json!({"open": open, "settled": settled, "replayed": replayed});
    let lines: String = [&leases]
        .into_iter()
        .chain(scan["Items"].as_array().unwrap())
        .map(|line| format!("{line}\n"))
        .collect();
    let path = format!(
        "{}/stored/format-{}.jsonl",
        env!("CARGO_MANIFEST_DIR"),
        weir_store::FORMAT
    );
    std::io::Write::write_all(
        &mut std::fs::File::create_new(path).unwrap(),
        lines.as_bytes(),
    )
    .unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_table_of_format_1_opens_whole_and_carries_on() {
    let dump = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/stored/format-1.jsonl"
    ))
    .unwrap();
    let mut lines = dump
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let leases = lines.next().unwrap();
    let weir = Weir::new().await;
    let mut kinds = BTreeSet::new();
    for item in lines {
        kinds.insert(
            item["pk"]["S"]
                .as_str()
                .unwrap()
                .split('#')
                .next()
                .unwrap()
                .to_owned(),
        );
        assert_eq!(
            weir.engine
                .call(
                    "PutItem",
                    json!({"TableName": TABLE, "Item": item})
                        .to_string()
                        .as_bytes()
                )
                .0,
            200
        );
    }
    assert!(kinds.iter().eq([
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
