//! Random traffic in `default`, and a copy of it in `copy` on another engine.

use fastrand::Rng;
use serde_json::{Value, json};
use weir_archive::{Archive, Error, Exported};
use weir_rules::Time;
use weir_tests::{POLICY_DELAY_MS, Weir};

const POLICY: &str = "
decimals: { usd: 6 }
resources:
  chat:
    counts_toward: [spend]
    prices: { usd: { tokens: 2.50/1M } }
    limits: { tpm: { unit: tokens, rate: 900/h }, streams: { concurrent: 9, timeout: 10min }, trial: { rate: 1/day, shadow: true } }
  login: { limits: { failures: { capacity: 2, rolling: 8h, lockout: 9h }, sitting: { capacity: 9, reset_after: 5h } } }
  mail: { limits: { monthly: { capacity: 400, reset: billing, alert_at: [1%, 90%] } } }
  spend: { limits: { wallet: { unit: usd, capacity: 5, reset: never } } }
plans: { wide: { shards: 3 } }
entities: { acme: { plan: wide }, key-1: { parent: acme }, äda: {} }";

const ENTITIES: [&str; 3] = ["acme", "key-1", "äda"];
const RESOURCES: [&str; 4] = ["chat", "login", "mail", "spend"];

/// What the release that brought version 1 exported.
pub fn sample() -> String {
    std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/stored/export-1.jsonl"
    ))
    .unwrap()
}

pub async fn source(seed: u64, steps: usize) -> Weir {
    let weir = Weir::with_policy(POLICY).await;
    let block = json!({"entity": "eve", "reason": "fraud"});
    weir.post("block", block).await.expect(200);
    for entity in ENTITIES {
        let mail = json!({"entity": entity, "resource": "mail", "consume": {"requests": 9}});
        weir.post("acquire", mail).await.expect(201);
    }
    traffic(&weir, "default", seed, steps).await;
    weir
}

pub async fn traffic(weir: &Weir, namespace: &str, seed: u64, steps: usize) {
    let mut random = Rng::with_seed(seed);
    let post = async |route, body| weir.post(&format!("/v1/{namespace}/{route}"), body).await;
    for _ in 0..steps {
        weir.wait(
            random
                .choice([0, 900, 20 * Time::MINUTE, 4 * Time::HOUR])
                .unwrap(),
        );
        let entity = random.choice(ENTITIES).unwrap();
        if random.u8(..8) == 0 {
            let credit = json!({"entity": entity, "resource": "spend", "limit": "wallet", "amount": 2, "expires": "never"});
            post("top-up", credit).await.expect(200);
            continue;
        }
        let (resource, tokens) = (RESOURCES[random.usize(..3)], random.u32(1..200));
        let request =
            json!({"entity": entity, "resource": resource, "consume": {"tokens": tokens}});
        let lease = post("acquire", request).await.json["lease"].take();
        if lease.is_string() && random.bool() {
            let settlement = json!({"lease": lease, "consumed": {"tokens": tokens / 2}});
            post("settle", settlement).await.expect(200);
        }
    }
}

pub async fn export(weir: &Weir, namespace: &str) -> Result<(Vec<u8>, Exported), Error> {
    let (store, mut file) = (weir.wire.store(&weir.engine), vec![]);
    let namespace = namespace.parse().unwrap();
    let exported =
        weir_archive::export(&store, &*weir.clock, &namespace, &mut file, |_, _| {}).await?;
    Ok((file, exported))
}

pub async fn import(weir: &Weir, file: &[u8]) -> Result<(), Error> {
    import_into(weir, "copy", file).await
}

pub async fn import_into(weir: &Weir, namespace: &str, file: &[u8]) -> Result<(), Error> {
    let (store, namespace) = (weir.wire.store(&weir.engine), namespace.parse().unwrap());
    let mut archive = Archive::check(file, |_| {})?;
    archive
        .import(&store, &*weir.clock, &namespace, "tester", |_| {})
        .await
}

/// An empty deployment at the source's time.
pub async fn beside(source: &Weir) -> Weir {
    source.wait(POLICY_DELAY_MS);
    let target = Weir::new().await;
    target.clock.set(source.now());
    target
}

pub async fn read(weir: &Weir, namespace: &str, route: &str) -> Value {
    weir.get(&format!("/v1/{namespace}/{route}"))
        .await
        .expect(200)
        .json
}

/// Each bucket's usage of each unit, over all time.
pub async fn totals(weir: &Weir, namespace: &str) -> Value {
    let page = read(
        weir,
        namespace,
        "usage?window=month&from=2027-03-01T00:00:00Z",
    )
    .await;
    assert_eq!(page["complete"], true, "{page}");
    assert_ne!(page["items"], json!([]));
    page["items"].clone()
}

pub async fn balances(weir: &Weir, namespace: &str) -> Vec<Value> {
    let mut all = vec![];
    for entity in ["acme", "key-1", "%C3%A4da"] {
        for resource in RESOURCES {
            let route = format!("bucket?entity={entity}&resource={resource}");
            all.push(read(weir, namespace, &route).await["limits"].take());
        }
    }
    assert!(all.iter().all(Value::is_array));
    all
}

/// Without their ids, which depend on the namespace.
pub async fn alerts(weir: &Weir, namespace: &str) -> Vec<Value> {
    let mut page = read(weir, namespace, "alerts").await;
    let items = page["items"].as_array_mut().unwrap();
    items.iter_mut().for_each(|alert| drop(alert["id"].take()));
    items.sort_by_key(Value::to_string);
    items.clone()
}

pub async fn assert_same(source: &Weir, target: &Weir) {
    assert_eq!(
        balances(source, "default").await,
        balances(target, "copy").await
    );
    assert_eq!(
        alerts(source, "default").await,
        alerts(target, "copy").await
    );
    for route in [
        "policy",
        "policy?revision=1",
        "entities",
        "entities?parent=acme",
        "blocks",
        "audit?entity=acme",
        "usage?window=hour&from=2027-03-01T00:00:00Z&limit=1000",
        "usage?window=day&entity=acme&from=2027-03-01T00:00:00Z",
    ] {
        assert_eq!(
            read(source, "default", route).await,
            read(target, "copy", route).await,
            "{route}"
        );
    }
}
