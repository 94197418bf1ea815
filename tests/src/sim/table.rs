//! The embedded engine, made to behave as DynamoDB does on a bad day.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue;
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use weir_local::{ConnectorError, Engine, TABLE, store_with};
use weir_rules::Time;
use weir_store::{Place, Store};

use super::{Faults, Sabotage, Tally};

/// How long a transaction holds its items.
const HOLD_MS: u64 = 10;

/// The furthest behind that an eventually consistent read is.
const STALE_MS: i64 = 100;

const RUNAWAY: u64 = 30_000;

tokio::task_local! {
    /// Rung to kill the instance that is making a call.
    pub(super) static CRASH: Arc<Notify>;
}

type Reply = (u16, String);

/// `pk` and `sk`.
type Key = (String, String);

/// Net amounts by entity, unit and the start of the hour.
pub(super) type Ledger = BTreeMap<(String, String, i64), i128>;

#[derive(Clone)]
pub struct Table {
    pub(super) engine: Engine,
    /// Rung by each change to a bucket.
    pub(super) changed: Arc<Notify>,
    /// Rung once there have been more calls than any seed needs.
    pub(super) runaway: Arc<Notify>,
    began: Instant,
    epoch: i64,
    inner: Arc<Mutex<Inner>>,
}

#[derive(Default)]
pub(super) struct Inner {
    pub faults: Faults,
    pub sabotage: Option<Sabotage>,
    pub rng: Rng,
    pub tally: Tally,
    /// What the writes that applied added to buckets' counters.
    pub ledger: Ledger,
    /// A line for each call and answer, if they are kept.
    pub trace: Option<Vec<String>>,
    /// Each partition's spare writes, and when that was.
    partitions: BTreeMap<String, (f64, i64)>,
    held: BTreeSet<Key>,
    /// Each item's latest images, oldest first. `Null` is no item.
    history: BTreeMap<Key, VecDeque<(i64, Value)>>,
}

impl Inner {
    /// Whether a fault strikes, which is then counted.
    pub fn strikes(&mut self, name: &'static str, chance: fn(&Faults) -> f64) -> bool {
        let strikes = self.rng.f64() < chance(&self.faults);
        self.tally.add(name, strikes.into());
        strikes
    }

    pub fn note(&mut self, now: i64, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{} {}", Time::from_millis(now), line()));
        }
    }

    /// One way, so a round trip averages 5 ms.
    fn leg(&mut self) -> Duration {
        let longest = if self.strikes("stalls", |faults| faults.stall) { 1500 } else { 4 };
        Duration::from_millis(self.rng.u64(1..=longest))
    }

    fn throttles(&mut self, (partition, _): &Key, cost: f64, now: i64) -> bool {
        let cap = self.faults.partition_cap;
        let (spare, then) = self.partitions.entry(partition.clone()).or_insert((cap / 10.0, now));
        (*spare, *then) = ((*spare + (now - *then) as f64 * cap / 1000.0).min(cap / 10.0), now);
        let throttled = *spare < cost;
        *spare -= if throttled { 0.0 } else { cost };
        self.tally.add("throttles", throttled.into());
        throttled
    }

    fn conflicts(&mut self, key: &Key) -> bool {
        let held = self.held.contains(key);
        self.tally.add("conflicts", held.into());
        held || self.strikes("conflicts", |faults| faults.conflict)
    }

    /// Turns the item that a read found into the one that a replica which is behind would give.
    fn age(&mut self, key: &Key, item: Value, now: i64) -> Value {
        let then = now - self.rng.i64(0..=STALE_MS);
        let image = self.history.get(key).and_then(|images| images.iter().rfind(|(at, _)| *at <= then));
        match image.map(|(_, image)| image.clone()) {
            Some(old) if old != item && self.strikes("stale reads", |faults| faults.stale_read) => old,
            _ => item,
        }
    }
}

impl Table {
    /// An empty table, at a time of `epoch` milliseconds.
    pub async fn new(seed: u64, epoch: i64) -> Self {
        let engine = Engine::memory();
        engine.store().await.expect("the table is created");
        let inner = Arc::new(Mutex::new(Inner { rng: Rng::with_seed(seed), ..Inner::default() }));
        Self { engine, changed: Arc::default(), runaway: Arc::default(), began: Instant::now(), epoch, inner }
    }

    /// The true time, in milliseconds.
    pub(super) fn now(&self) -> i64 {
        self.epoch + self.began.elapsed().as_millis() as i64
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    pub(super) fn store(&self) -> Store {
        let table = self.clone();
        store_with(move |operation, body| table.clone().call(operation, body))
    }

    /// One call of DynamoDB's JSON protocol, there and back.
    pub async fn call(self, operation: String, body: Vec<u8>) -> Result<Reply, ConnectorError> {
        let crash = CRASH.try_with(Arc::clone).ok().filter(|_| self.lock().strikes("crashes", |faults| faults.crash));
        let sent = crash.is_none() || self.lock().rng.bool();
        // A task of its own, since a call that was sent goes on when its caller is gone.
        let journey = sent.then(|| tokio::spawn(self.travel(operation, serde_json::from_slice(&body).unwrap())));
        match (crash, journey) {
            (None, Some(journey)) => journey.await.unwrap(),
            (crash, _) => {
                crash.inspect(|crash| crash.notify_one());
                std::future::pending().await
            }
        }
    }

    async fn travel(self, operation: String, request: Value) -> Result<Reply, ConnectorError> {
        let (there, back, rejected, lost, heads) = {
            let mut inner = self.lock();
            inner.tally.add("calls", 1);
            if inner.tally.of("calls") == RUNAWAY {
                self.runaway.notify_one();
            }
            let rejected = inner.strikes("rejections", |faults| faults.reject);
            let lost = inner.strikes("lost replies", |faults| faults.lose_reply);
            (inner.leg(), inner.leg(), rejected, lost, inner.rng.bool())
        };
        sleep(there).await;
        let reply = match &*operation {
            _ if rejected && heads => error(500, "InternalServerError", json!({})),
            _ if rejected => throttled("TableWriteMaxOnDemandThroughputExceeded"),
            "UpdateItem" | "PutItem" | "DeleteItem" => self.write(&operation, request),
            "TransactWriteItems" => self.transact(request).await,
            _ => self.read(&operation, &request),
        };
        self.lock().note(self.now(), || format!("{operation} {}{}", reply.0, if lost { ", lost" } else { "" }));
        sleep(back).await;
        match (lost, heads) {
            (false, _) => Ok(reply),
            (true, true) => Ok(error(500, "InternalServerError", json!({}))),
            (true, false) => Err(ConnectorError::io("the connection broke".into())),
        }
    }

    fn run(&self, operation: &str, request: &Value) -> Reply {
        self.engine.call(operation, request.to_string().as_bytes())
    }

    fn read(&self, operation: &str, request: &Value) -> Reply {
        let (status, body) = self.run(operation, request);
        let asked = if operation == "BatchGetItem" { &request["RequestItems"][TABLE] } else { request };
        let mut inner = self.lock();
        if status != 200 || asked["ConsistentRead"] == true || inner.faults.stale_read == 0.0 {
            return (status, body);
        }
        let mut reply = parse(&body);
        if operation == "GetItem" {
            reply["Item"] = inner.age(&key_of(&asked["Key"]), reply["Item"].take(), self.now());
        } else if let Some(keys) = asked["Keys"].as_array() {
            let found = reply["Responses"][TABLE].as_array().cloned().unwrap_or_default();
            let aged = keys.iter().map(key_of).map(|key| {
                let item = found.iter().find(|item| key_of(item) == key).cloned().unwrap_or_default();
                inner.age(&key, item, self.now())
            });
            reply["Responses"][TABLE] = aged.filter(|item| !item.is_null()).collect();
        }
        (status, reply.to_string())
    }

    fn write(&self, operation: &str, mut request: Value) -> Reply {
        let (key, now) = (target(&request), self.now());
        {
            let mut inner = self.lock();
            inner.tally.add("writes", 1);
            if inner.throttles(&key, 1.0, now) {
                return throttled("TableWriteKeyRangeThroughputExceeded");
            }
            if inner.conflicts(&key) {
                return error(400, "TransactionConflictException", json!({}));
            }
            inner.sabotage.inspect(|sabotage| sabotage.strip(&mut request));
        }
        let (status, body) = self.run(operation, &request);
        if status == 200 {
            let returned = (request["ReturnValues"] == "ALL_NEW").then(|| parse(&body)["Attributes"].take());
            self.record(&key, returned.unwrap_or_else(|| self.item(&key)));
        } else {
            self.lock().tally.add("failed conditions", 1);
        }
        (status, body)
    }

    async fn transact(&self, mut request: Value) -> Reply {
        let actions = request["TransactItems"].as_array().into_iter().flatten();
        let keys: Vec<_> = actions.filter_map(|action| action.as_object()?.values().next()).map(target).collect();
        {
            let (mut inner, now) = (self.lock(), self.now());
            inner.tally.add("writes", keys.len() as u64);
            let reason = |key| match () {
                () if inner.throttles(key, 2.0, now) => {
                    json!({"Code": "ThrottlingError", "Message": "TableWriteKeyRangeThroughputExceeded"})
                }
                () if inner.conflicts(key) => json!({"Code": "TransactionConflict"}),
                () => json!({"Code": "None"}),
            };
            let reasons: Vec<_> = keys.iter().map(reason).collect();
            if reasons.iter().any(|reason| reason["Code"] != "None") {
                return error(400, "TransactionCanceledException", json!({ "CancellationReasons": reasons }));
            }
            inner.held.extend(keys.iter().cloned());
            let actions = request["TransactItems"].as_array_mut().into_iter().flatten();
            for update in actions.filter_map(|action| action.get_mut("Update")) {
                inner.sabotage.inspect(|sabotage| sabotage.strip(update));
            }
        }
        sleep(Duration::from_millis(HOLD_MS)).await;
        let reply = self.run("TransactWriteItems", &request);
        for key in &keys {
            self.lock().held.remove(key);
            if reply.0 == 200 {
                self.record(key, self.item(key));
            }
        }
        reply
    }

    fn item(&self, key: &Key) -> Value {
        parse(&self.run("GetItem", &address(key)).1)["Item"].take()
    }

    /// Keeps an item's new image, and books what it adds to a bucket's counters.
    fn record(&self, key: &Key, new: Value) {
        let (inner, now) = (&mut *self.lock(), self.now());
        // Signing keys do not come from the seed, and markers hold what they signed.
        if key.1 == "bucket" || key.0.starts_with("usage#") {
            inner.note(now, || format!("{} {} = {new}", key.0, key.1));
        }
        let images = inner.history.entry(key.clone()).or_insert_with(|| [(i64::MIN, Value::Null)].into());
        if key.1 == "bucket" {
            let old = &images[images.len() - 1].1;
            let (place, at) = (place(key), number(&new["updated_at"]) as i64);
            for (name, value) in new.as_object().into_iter().flatten() {
                let (unit, sign) = match name.split_once(':') {
                    Some(("total_consumed", unit)) => (unit, 1),
                    Some(("total_returned", unit)) => (unit, -1),
                    _ => continue,
                };
                let cell = (place.bucket.entity.to_string(), unit.into(), at - at % Time::HOUR);
                *inner.ledger.entry(cell).or_default() += sign * (number(value) - number(&old[name]));
            }
            if !old["closing"].is_null() && new["closing"].is_null() && place.shard.is_none() {
                let terms = parse(new["terms"]["S"].as_str().unwrap_or("{}"));
                inner.tally.add("regroups", 1);
                inner.tally.add("regroups above the pinned count", terms["r"].is_number().into());
            }
            self.changed.notify_one();
        }
        images.push_back((now, new));
        while images.get(1).is_some_and(|(at, _)| *at < now - STALE_MS) {
            images.pop_front();
        }
    }

    /// Deletes about half of the items whose TTL has passed, since DynamoDB gets to each in its own time.
    pub(super) fn expire_some(&self) {
        let expired: Vec<_> = {
            let Inner { history, rng, held, .. } = &mut *self.lock();
            let due = |item: &Value| (1..i128::from(self.now() / 1000)).contains(&number(&item["ttl"]));
            let items = history.iter().filter(|(key, _)| !held.contains(*key));
            items
                .filter(|(_, images)| due(&images[images.len() - 1].1) && rng.bool())
                .map(|(key, _)| key.clone())
                .collect()
        };
        for key in expired {
            assert_eq!(self.run("DeleteItem", &address(&key)).0, 200);
            self.record(&key, Value::Null);
            self.lock().tally.add("expiries", 1);
        }
    }
}

fn parse(body: &str) -> Value {
    serde_json::from_str(body).expect("the engine speaks JSON")
}

fn number(attribute: &Value) -> i128 {
    attribute["N"].as_str().map_or(0, |digits| digits.parse().expect("Weir stores whole numbers"))
}

fn key_of(item: &Value) -> Key {
    let part = |name: &str| item[name]["S"].as_str().unwrap_or_default().to_owned();
    (part("pk"), part("sk"))
}

fn place((pk, sk): &Key) -> Place {
    let keys = [("pk", pk), ("sk", sk)].map(|(name, text)| (name.to_owned(), AttributeValue::S(text.clone())));
    Place::of(&keys.into()).ok().flatten().expect("a bucket's key")
}

fn target(write: &Value) -> Key {
    key_of(write.get("Key").unwrap_or(&write["Item"]))
}

fn address((pk, sk): &Key) -> Value {
    json!({"TableName": TABLE, "Key": {"pk": {"S": pk}, "sk": {"S": sk}}})
}

fn error(status: u16, kind: &str, mut body: Value) -> Reply {
    body["__type"] = format!("com.amazonaws.dynamodb.v20120810#{kind}").into();
    body["message"] = "simulated".into();
    (status, body.to_string())
}

fn throttled(reason: &str) -> Reply {
    error(400, "ThrottlingException", json!({"throttlingReasons": [{"reason": reason, "resource": TABLE}]}))
}
