//! Writes, transactions and expiry, and the books that are kept of them.

use serde_json::{Value, json};
use weir_rules::Time;

use super::protocol::{
    Key, Reply, address, error, number, parse, place, target, throttled, throttled_action,
};
use super::{Inner, Table};
use crate::sim::world::wait;

impl Inner {
    fn conflicts(&mut self, key: &Key) -> bool {
        let held = self.held.contains(key);
        self.tally.add("conflicts", held.into());
        held || self.strikes("conflicts", |faults| faults.conflict)
    }

    /// Books what a bucket's new image adds to its counters.
    fn book(&mut self, key: &Key, new: &Value) {
        let old = self
            .history
            .at(key, i64::MAX)
            .expect("its history has begun");
        let place = place(key);
        let at = number(&new["updated_at"]) as i64;
        for (name, value) in new.as_object().into_iter().flatten() {
            let (unit, sign) = match name.split_once(':') {
                Some(("total_consumed", unit)) => (unit, 1),
                Some(("total_returned", unit)) => (unit, -1),
                _ => continue,
            };
            let cell = (
                place.bucket.entity.to_string(),
                unit.into(),
                at - at % Time::HOUR,
            );
            *self.ledger.entry(cell).or_default() += sign * (number(value) - number(&old[name]));
        }
        if !old["closing"].is_null() && new["closing"].is_null() && place.shard.is_none() {
            let terms = parse(new["terms"]["S"].as_str().unwrap_or("{}"));
            self.tally.add("regroups", 1);
            self.tally.add(
                "regroups above the pinned count",
                terms["r"].is_number().into(),
            );
        }
    }
}

impl Table {
    pub(super) fn write(&self, operation: &str, mut request: Value) -> Reply {
        let key = target(&request);
        {
            let mut inner = self.lock();
            inner.tally.add("writes", 1);
            if inner.throttle(std::slice::from_ref(&key), 1.0, self.now())[0] {
                return throttled("TableWriteKeyRangeThroughputExceeded");
            }
            if inner.conflicts(&key) {
                return error(400, "TransactionConflictException", json!({}));
            }
            inner
                .sabotage
                .inspect(|sabotage| sabotage.strip(&mut request));
        }
        self.begin_history(&key);
        let (status, body) = self.run(operation, &request);
        if status == 200 {
            let returned =
                (request["ReturnValues"] == "ALL_NEW").then(|| parse(&body)["Attributes"].take());
            self.record(&key, returned.unwrap_or_else(|| self.item(&key)));
        } else {
            self.lock().tally.add("failed conditions", 1);
        }
        (status, body)
    }

    pub(super) async fn transact(&self, mut request: Value) -> Reply {
        let actions = request["TransactItems"].as_array().into_iter().flatten();
        let keys: Vec<_> = actions
            .filter_map(|action| action.as_object()?.values().next())
            .map(target)
            .collect();
        {
            let mut inner = self.lock();
            inner.tally.add("writes", keys.len() as u64);
            let throttles = inner.throttle(&keys, 2.0, self.now());
            let reason = |(key, throttled)| match () {
                () if throttled => throttled_action(),
                () if inner.conflicts(key) => json!({"Code": "TransactionConflict"}),
                () => json!({"Code": "None"}),
            };
            let reasons: Vec<_> = keys.iter().zip(throttles).map(reason).collect();
            if reasons.iter().any(|reason| reason["Code"] != "None") {
                return error(
                    400,
                    "TransactionCanceledException",
                    json!({ "CancellationReasons": reasons }),
                );
            }
            inner.held.extend(keys.iter().cloned());
            let actions = request["TransactItems"]
                .as_array_mut()
                .into_iter()
                .flatten();
            for update in actions.filter_map(|action| action.get_mut("Update")) {
                inner.sabotage.inspect(|sabotage| sabotage.strip(update));
            }
        }
        let hold_ms = self.lock().faults.hold_ms;
        if hold_ms > 0 {
            wait(hold_ms).await;
        }
        keys.iter().for_each(|key| self.begin_history(key));
        let reply = self.run("TransactWriteItems", &request);
        for key in &keys {
            self.lock().held.remove(key);
            if reply.0 == 200 {
                self.record(key, self.item(key));
            }
        }
        reply
    }

    /// The operator may have written the item already.
    fn begin_history(&self, key: &Key) {
        self.lock().history.begin(key, || self.item(key));
    }

    /// Keeps an item's new image.
    fn record(&self, key: &Key, new: Value) {
        let mut inner = self.lock();
        // Signing keys do not come from the seed, and markers hold what they signed.
        if ["bucket#", "usage#", "entity#"]
            .iter()
            .any(|kind| key.0.starts_with(kind))
        {
            inner.note(self.now(), || format!("{} {} = {new}", key.0, key.1));
        }
        if key.1 == "bucket" {
            inner.book(key, &new);
            self.changed.notify_one();
        }
        inner.history.push(key, new, self.now());
    }

    /// Deletes about half of the items whose TTL has passed, since DynamoDB gets to each in its own time.
    pub(in crate::sim) fn expire_some(&self) {
        let expired: Vec<_> = {
            let Inner {
                history, rng, held, ..
            } = &mut *self.lock();
            let due =
                |item: &Value| (1..i128::from(self.now() / 1000)).contains(&number(&item["ttl"]));
            let items = history.latest().filter(|(key, _)| !held.contains(*key));
            items
                .filter(|(_, item)| due(item) && rng.bool())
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
