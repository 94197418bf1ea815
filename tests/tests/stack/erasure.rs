//! Erasing an entity and deleting a namespace, with a stream that is late, repeated or in the middle of a write.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use weir_aggregation::{Aggregator, repair};
use weir_control::{Control, Erased, Erasure, Error};
use weir_limiter::{Limiter, Settings};
use weir_local::{TABLE, store_with};
use weir_rules::{Namespace, Time};
use weir_tests::{Fault, POLICY_DELAY_MS, Weir};

use crate::grants::{allows, role, writes};

const POLICY: &str = "
limits:
  daily: { capacity: 20, reset: '@daily', alert_at: [50%] }
resources:
  quiet: { metered: false }
  stream: { limits: { slots: { concurrent: 9 } } }
entities:
  holding: { limits: { daily: { capacity: 9000, reset: '@daily' } } }
  zelda: { parent: holding, shards: 2 }
  zelda.key: { parent: zelda }
  zeld: { parent: holding }
";

async fn spend(weir: &Weir, entity: &str, requests: u64) -> u16 {
    let body = json!({"entity": entity, "consume": {"requests": requests}});
    weir.post("acquire", body).await.status
}

/// Every kind of item names `zelda`. The stream has had only the first day.
async fn busy() -> Weir {
    let weir = Weir::with_policy(POLICY).await;
    for (id, parent) in [
        ("zelda-sub", "zelda.key"),
        ("moved", "zelda"),
        ("moved", "holding"),
    ] {
        let record = json!({"parent": parent}).to_string();
        weir.call("PUT", &format!("entity?id={id}"), &record)
            .await
            .expect(200);
    }
    for day in 0..2 {
        weir.stream().await;
        weir.wait(Time::DAY);
        for entity in ["zelda-sub", "zelda", "zeld"] {
            for resource in ["quiet", "undeclared", "stream"] {
                let body = json!({"entity": entity, "resource": resource}).to_string();
                let key = format!("{resource}{day}");
                let headers = [("idempotency-key", &*key)];
                let reply = weir
                    .call_with("POST", "acquire", &headers, &body)
                    .await
                    .expect(201);
                weir.post("renew", json!({"lease": reply["lease"]}))
                    .await
                    .expect(200);
            }
        }
        for (entity, requests) in [("zelda-sub", 12), ("zeld", 12)] {
            assert_eq!(spend(&weir, entity, requests).await, 201);
            assert_eq!(spend(&weir, entity, requests).await, 429);
        }
        for instance in &weir.instances {
            instance.limiter.finish().await;
        }
    }
    let top_up = json!({"entity": "zelda", "limit": "daily", "amount": 5, "expires": "never"});
    weir.post("top-up", top_up).await.expect(200);
    weir.post("block", json!({"entity": "zelda", "resource": "x"}))
        .await
        .expect(200);
    weir
}

fn control(weir: &Weir) -> Control {
    let store = weir.wire.store(&weir.engine);
    let limiter = Limiter::new(store.clone(), weir.clock.clone(), Settings::default());
    Control::new(store, Arc::new(limiter)).acting_as("officer")
}

async fn erase(weir: &Weir, id: &str, with_children: bool) -> Result<Erased, Error> {
    let id = &id.parse().unwrap();
    let erasure = Erasure::Entity { id, with_children };
    control(weir)
        .erase(&Namespace::default(), erasure, &|| {})
        .await
}

async fn delete_namespace(weir: &Weir) {
    let namespace = Namespace::default();
    control(weir)
        .erase(&namespace, Erasure::Namespace, &|| {})
        .await
        .unwrap();
}

fn items(weir: &Weir) -> Vec<Value> {
    let (_, reply) = weir
        .engine
        .call("Scan", json!({"TableName": TABLE}).to_string().as_bytes());
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert!(reply["LastEvaluatedKey"].is_null());
    reply["Items"].as_array().unwrap().clone()
}

/// The kinds of item that hold this text, as it is or in base64.
fn kinds_with(weir: &Weir, text: &str) -> Vec<String> {
    let holds = |item: &Value| {
        let whole = item.to_string();
        let words = whole.split(['"', '\\']);
        let mut decoded =
            words.filter_map(|word| URL_SAFE_NO_PAD.decode(word).or(STANDARD.decode(word)).ok());
        whole.contains(text) || decoded.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
    };
    let kind = |item: Value| {
        item["pk"]["S"]
            .as_str()
            .unwrap()
            .split('#')
            .next()
            .unwrap()
            .to_owned()
    };
    Vec::from_iter(BTreeSet::from_iter(
        items(weir).into_iter().filter(holds).map(kind),
    ))
}

async fn used(weir: &Weir, entity: &str) -> i64 {
    let route = format!(
        "usage?entity={entity}&from=2027-01-01T00:00:00Z&to=2027-06-01T00:00:00Z&window=day"
    );
    let page = weir.get(&route).await.expect(200);
    let rows = page["items"].as_array().unwrap().iter();
    rows.map(|row| row["consumed"]["requests"].as_i64().unwrap())
        .sum()
}

async fn replay_everything(weir: &Weir) {
    weir.stream().await;
    weir.redeliver(7).await;
    let saved = weir.engine.stream().next(10_000).await.unwrap();
    let repaired = repair(&weir.wire.store(&weir.engine), &saved.into()).await;
    assert!(repaired.records > 0 && repaired.problems.is_empty());
}

async fn erasures_on_record(weir: &Weir) -> Vec<Value> {
    let trail = weir.get("audit?action=erase-entity").await.expect(200);
    trail["items"].as_array().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn an_erased_id_is_left_only_in_revisions_and_others_keep_what_they_had() {
    let weir = busy().await;
    let everywhere = [
        "alert", "audit", "bucket", "entity", "marker", "refusals", "revision", "usage",
    ];
    assert_eq!(kinds_with(&weir, "zelda"), everywhere);
    let refusals = "refusals?entity=zeld&from=2027-03-01T00:00:00Z&to=2027-03-04T00:00:00Z";
    let refused = weir.get(refusals).await.expect(200)["items"].clone();
    assert_eq!(refused[0]["refused"], 2);

    erase(&weir, "zelda", true).await.unwrap();
    replay_everything(&weir).await;

    assert_eq!(kinds_with(&weir, "zelda"), ["revision"]);
    assert_eq!(
        (used(&weir, "zeld").await, used(&weir, "holding").await),
        (28, 60)
    );
    assert_eq!(weir.remaining("zeld", "default", "daily").await, 8);
    assert_eq!(weir.get(refusals).await.expect(200)["items"], refused);
    let alerts = weir.get("alerts?entity=zeld").await.expect(200);
    assert_eq!(alerts["items"].as_array().unwrap().len(), 2);
    weir.get("entity?id=moved").await.expect(200);
    let [entry] = &erasures_on_record(&weir).await[..] else {
        panic!("not one entry")
    };
    assert_eq!(entry["principal"], "officer");
    assert_eq!(entry["entity_hash"].as_str().unwrap().len(), 32);
}

#[tokio::test(start_paused = true)]
async fn a_parent_is_refused_without_its_children_and_a_longer_id_is_left_alone() {
    let weir = busy().await;
    let before = items(&weir);
    let refused = erase(&weir, "zelda", false).await.unwrap_err().to_string();
    assert!(refused.contains("\"zelda.key\""), "{refused}");
    assert_eq!(items(&weir), before);

    let zeldas = |items: Vec<Value>| {
        let keys = items
            .into_iter()
            .map(|item| format!("{} {}", item["pk"], item["sk"]));
        BTreeSet::from_iter(keys.filter(|key| key.contains("zelda")))
    };
    erase(&weir, "zeld", false).await.unwrap();
    assert_eq!(zeldas(items(&weir)), zeldas(before));
    assert_eq!(used(&weir, "zeld").await, 0);
}

#[tokio::test(start_paused = true)]
async fn an_erasure_that_is_cut_off_or_throttled_anywhere_is_finished_by_the_next() {
    let weir = busy().await;
    // Each run gets one write further than the last.
    let mut cut_off = 0;
    loop {
        let mut calls = 0;
        weir.wire.fail_when(move |call| {
            calls += usize::from(call.is_write());
            match calls > cut_off {
                true => Some(Fault::Denied),
                false => None,
            }
        });
        let outcome = erase(&weir, "zelda", true).await;
        weir.wire.mend();
        weir.stream().await;
        if outcome.is_ok() {
            break;
        }
        cut_off += 1;
    }
    assert!(cut_off > 10);
    replay_everything(&weir).await;
    assert_eq!(kinds_with(&weir, "zelda"), ["revision"]);
    assert_eq!(erasures_on_record(&weir).await.len(), 1);

    let mut throttled = 30;
    weir.wire.fail_when(move |call| {
        throttled -= i32::from(call.operation == "DeleteItem");
        (throttled > 0 && call.operation == "DeleteItem").then_some(Fault::Throttled)
    });
    erase(&weir, "zeld", false).await.unwrap();
    assert_eq!(kinds_with(&weir, "zeld"), ["revision"]);
}

#[tokio::test(start_paused = true)]
async fn new_traffic_under_an_erased_id_counts_from_nothing_on_running_instances() {
    let weir = busy().await;
    erase(&weir, "zelda", true).await.unwrap();
    weir.wait(1000);
    for _ in 0..6 {
        assert_eq!(spend(&weir, "zelda", 2).await, 201);
    }
    weir.wait(POLICY_DELAY_MS);
    replay_everything(&weir).await;
    assert_eq!(used(&weir, "zelda").await, 12);
    assert_eq!(weir.remaining("zelda", "default", "daily").await, 8);
    let alerts = weir.get("alerts?entity=zelda").await.expect(200);
    assert_eq!(alerts["items"].as_array().unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_instance_does_not_write_erased_counts_back_into_its_sheet() {
    let weir = Weir::with_policy("limits: {daily: {capacity: 1, reset: '@daily'}}").await;
    let refuse = async |entity| {
        for _ in 0..4 {
            spend(&weir, entity, 1).await;
        }
        for instance in &weir.instances {
            instance.limiter.finish().await;
        }
    };
    refuse("zelda").await;
    assert!(kinds_with(&weir, "zelda").contains(&"refusals".into()));
    erase(&weir, "zelda", false).await.unwrap();
    refuse("link").await;
    assert_eq!(kinds_with(&weir, "zelda"), [""; 0]);
    weir.wait(Time::MINUTE);
    assert_eq!(
        weir.get("refusals").await.expect(200)["items"][0]["refused"],
        3
    );
}

#[tokio::test(start_paused = true)]
async fn a_write_of_the_aggregators_that_lands_after_the_whole_erasure_is_taken_back() {
    for kind in ["usage#", "alert#"] {
        let weir =
            Weir::with_policy("limits: {daily: {capacity: 9, reset: '@daily', alert_at: [50%]}}")
                .await;
        assert_eq!(spend(&weir, "zelda", 8).await, 201);
        let (arrived, has_arrived) = oneshot::channel();
        let (go_on, may_go_on) = oneshot::channel();
        let held = Mutex::new(Some((arrived, may_go_on)));
        let calls = Arc::new(Mutex::new(vec![]));
        let (engine, seen) = (weir.engine.clone(), calls.clone());
        let store = store_with(move |operation: String, body: Vec<u8>| {
            let request: Value = serde_json::from_slice(&body).unwrap();
            let call = weir_tests::StoreCall {
                operation: operation.clone(),
                request,
            };
            let is_the_write = call.is_write() && call.request.to_string().contains(kind);
            seen.lock().unwrap().push(call);
            let hold = held.lock().unwrap().take_if(|_| is_the_write);
            let engine = engine.clone();
            async move {
                if let Some((arrived, may_go_on)) = hold {
                    arrived.send(()).unwrap();
                    may_go_on.await.unwrap();
                }
                Ok(engine.call(&operation, &body))
            }
        });
        let limiter = Limiter::new(store, weir.clock.clone(), Settings::default());
        let aggregator = Aggregator::new(Arc::new(limiter), "test".into());
        let event = weir.engine.stream().next(100).await.unwrap();
        tokio::join!(aggregator.process(event), async {
            has_arrived.await.unwrap();
            erase(&weir, "zelda", false).await.unwrap();
            go_on.send(()).unwrap();
        });
        assert_eq!(kinds_with(&weir, "zelda"), [""; 0], "{kind}");

        let role = role("AggregatorRole");
        let written = writes(std::mem::take(&mut calls.lock().unwrap()));
        assert!(
            written
                .iter()
                .any(|(action, key)| action == "DeleteItem" && key.starts_with(kind))
        );
        assert!(written.iter().all(|write| allows(&role, write)));
        assert!(allows(&role, &("BatchGetItem".into(), "erased#0".into())));
    }
}

#[tokio::test(start_paused = true)]
async fn an_apply_that_was_cut_short_does_not_bring_the_record_back() {
    let weir = Weir::with_policy("entities: {zelda: {name: one}}").await;
    weir.wire.fail_when(|call| {
        let is_record =
            call.is_write() && call.request.to_string().contains(r#""sk":{"S":"zelda"}"#);
        is_record.then_some(Fault::Denied)
    });
    let cut_short = weir
        .call("PUT", "policy", "entities: {zelda: {name: two}}")
        .await;
    assert_eq!(cut_short.status, 500);
    weir.wire.mend();
    erase(&weir, "zelda", false).await.unwrap();
    let gate = weir
        .wire
        .store(&weir.engine)
        .gate(&Namespace::default())
        .await;
    assert_eq!(gate.unwrap().pending, None);
    assert_eq!(kinds_with(&weir, "zelda"), ["revision"]);
}

#[tokio::test(start_paused = true)]
async fn a_deleted_namespace_stays_empty_and_can_be_made_again() {
    let weir = busy().await;
    weir.call("PUT", "/v1/default2/policy", POLICY)
        .await
        .expect(200);
    let is_neighbours = |item: &Value| item["pk"].to_string().contains("#default2");
    let neighbours = Vec::from_iter(items(&weir).into_iter().filter(is_neighbours));
    delete_namespace(&weir).await;
    replay_everything(&weir).await;
    let (theirs, rest): (Vec<_>, Vec<_>) = items(&weir).into_iter().partition(is_neighbours);
    assert_eq!(theirs, neighbours);
    assert_eq!(
        Vec::from_iter(rest.iter().map(|item| &item["sk"]["S"])),
        ["erased"]
    );

    // It is revision 1 again, which every instance has cached.
    weir.policy("limits: {other: {capacity: 3, reset: '@daily'}}")
        .await;
    for status in [201, 201, 201, 429, 429, 429] {
        assert_eq!(spend(&weir, "zelda", 1).await, status);
    }
    replay_everything(&weir).await;
    assert_eq!(used(&weir, "zelda").await, 3);
}

#[tokio::test(start_paused = true)]
async fn traffic_during_an_erasure_is_served_and_brings_no_earlier_usage_back() {
    let weir = Weir::with_policy(
        "limits: {daily: {capacity: 90000, reset: '@daily'}}\nentities: {zelda: {shards: 2}}",
    )
    .await;
    for _ in 0..5 {
        assert_eq!(spend(&weir, "zelda", 1000).await, 201);
    }
    // Each call of the erasure's that deletes is throttled once or twice, so traffic gets in between them all.
    let mut calls = 0;
    weir.wire.fail_when(move |call| {
        calls += usize::from(call.operation == "DeleteItem");
        (call.operation == "DeleteItem" && calls % 3 != 0).then_some(Fault::Throttled)
    });
    let is_done = std::cell::Cell::new(false);
    let traffic = async {
        let mut sent = 0;
        while !is_done.get() {
            weir.wait(10);
            assert_eq!(spend(&weir, "zelda", 1).await, 201);
            weir.stream().await;
            sent += 1;
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        sent
    };
    let (sent, ()) = tokio::join!(traffic, async {
        erase(&weir, "zelda", false).await.unwrap();
        is_done.set(true);
    });
    weir.wire.mend();
    replay_everything(&weir).await;
    let during = used(&weir, "zelda").await;
    assert!(
        (3..1000).contains(&sent) && during <= sent,
        "{during} of {sent}"
    );
    weir.wait(Time::HOUR);
    assert_eq!(spend(&weir, "zelda", 7).await, 201);
    weir.stream().await;
    assert_eq!(used(&weir, "zelda").await, during + 7);
    assert!(weir.remaining("zelda", "default", "daily").await > 89_000);
}

#[tokio::test(start_paused = true)]
async fn items_put_back_into_a_deleted_namespace_keep_their_usage_when_their_bucket_expires() {
    // Long enough ago for the engine's own clock to find the bucket expired.
    let weir = Weir::start(weir_tests::Setup {
        policy: Some("limits: {rpm: {rate: 9/min}}".into()),
        start: "2020-03-01T10:00:00Z",
        ..Default::default()
    })
    .await;
    for _ in 0..3 {
        assert_eq!(spend(&weir, "zelda", 2).await, 201);
        weir.stream().await;
    }
    let saved = items(&weir);
    delete_namespace(&weir).await;
    let put = |mut item: Value| {
        if item["sk"]["S"] != "bucket" {
            item.as_object_mut().unwrap().remove("ttl");
        }
        let put = json!({"TableName": TABLE, "Item": item}).to_string();
        assert_eq!(weir.engine.call("PutItem", put.as_bytes()).0, 200);
    };
    items(&weir).into_iter().chain(saved).for_each(put);
    weir.stream().await;
    assert_eq!(weir.engine.sweep_ttl().unwrap(), 1);
    weir.stream().await;
    let page = weir
        .get("usage?entity=zelda&window=day&from=2020-03-01T00:00:00Z&to=2020-03-02T00:00:00Z")
        .await
        .expect(200);
    assert_eq!(page["items"][0]["consumed"]["requests"], 6);
}
