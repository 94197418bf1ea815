//! Writes, transactions and expiry, and the books that are kept of them.

use serde_json::{Value, json};

use super::protocol::{
    ItemKey, RawReply, address, error, item_id, number, parse, target, throttled, throttled_action,
};
use super::state::{Table, TableState};
use crate::sim::Sabotage;
use crate::sim::time::wait;

fn conflicts(state: &mut TableState, key: &ItemKey) -> bool {
    let held = state.held.contains(key);
    state.tally.add("conflicts", held.into());
    held || state.strikes("conflicts", |faults| faults.conflict)
}

/// Books what a bucket's new image adds to its counters.
fn book(state: &mut TableState, key: &ItemKey, new: &Value) {
    let old = state
        .history
        .at(key, i64::MAX)
        .expect("its history has begun");
    let id = item_id(key);
    state.ledger.book(&id, old, new, &mut state.tally);
    if !old["closing"].is_null() && new["closing"].is_null() && id.shard.is_none() {
        let terms = parse(new["terms"]["S"].as_str().unwrap_or("{}"));
        state.tally.add("regroups", 1);
        state.tally.add(
            "regroups above the pinned count",
            terms["r"].is_number().into(),
        );
    }
}

pub(super) fn write(table: &Table, operation: &str, mut request: Value) -> RawReply {
    let key = target(&request);
    {
        let mut state = table.lock();
        state.tally.add("writes", 1);
        if state.throttle(std::slice::from_ref(&key), 1.0, table.now())[0] {
            return throttled("TableWriteKeyRangeThroughputExceeded");
        }
        if conflicts(&mut state, &key) {
            return error(400, "TransactionConflictException", json!({}));
        }
        state
            .sabotage
            .inspect(|sabotage| sabotage.strip(&mut request));
    }
    begin_history(table, &key);
    let (status, body) = table.run(operation, &request);
    if status == 200 {
        let returned =
            (request["ReturnValues"] == "ALL_NEW").then(|| parse(&body)["Attributes"].take());
        record(table, &key, returned.unwrap_or_else(|| table.item(&key)));
    } else {
        table.lock().tally.add("failed conditions", 1);
    }
    (status, body)
}

pub(super) async fn transact(table: &Table, mut request: Value) -> RawReply {
    let actions = request["TransactItems"].as_array().into_iter().flatten();
    let keys: Vec<_> = actions
        .filter_map(|action| action.as_object()?.values().next())
        .map(target)
        .collect();
    {
        let mut state = table.lock();
        state.tally.add("writes", keys.len() as u64);
        let throttles = state.throttle(&keys, 2.0, table.now());
        let reason = |(key, throttled)| match () {
            () if throttled => throttled_action(),
            () if conflicts(&mut state, key) => json!({"Code": "TransactionConflict"}),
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
        state.held.extend(keys.iter().cloned());
        let actions = request["TransactItems"]
            .as_array_mut()
            .into_iter()
            .flatten();
        for update in actions.filter_map(|action| action.get_mut("Update")) {
            state.sabotage.inspect(|sabotage| sabotage.strip(update));
        }
    }
    let hold_ms = table.lock().faults.hold_ms;
    if hold_ms > 0 {
        wait(hold_ms).await;
    }
    keys.iter().for_each(|key| begin_history(table, key));
    let reply = table.run("TransactWriteItems", &request);
    for key in &keys {
        table.lock().held.remove(key);
        if reply.0 == 200 {
            record(table, key, table.item(key));
        }
    }
    reply
}

/// The operator may have written the item already.
fn begin_history(table: &Table, key: &ItemKey) {
    table.lock().history.begin(key, || table.item(key));
}

/// Keeps an item's new image.
fn record(table: &Table, key: &ItemKey, new: Value) {
    let mut state = table.lock();
    // Signing keys do not come from the seed, and markers hold what they signed.
    if ["bucket#", "usage#", "entity#"]
        .iter()
        .any(|kind| key.0.starts_with(kind))
    {
        state.note(table.now(), || format!("{} {} = {new}", key.0, key.1));
    }
    if key.1 == "bucket" {
        book(&mut state, key, &new);
        table.changed.notify_one();
    }
    state.history.push(key, new, table.now());
}

/// Deletes about half of the items whose TTL has passed, since DynamoDB gets to each in its own time.
pub(in crate::sim) fn expire_some(table: &Table) {
    let expired: Vec<_> = {
        let TableState {
            history,
            rng,
            held,
            sabotage,
            ..
        } = &mut *table.lock();
        let is_bucket = |item: &Value| item["sk"]["S"] == "bucket";
        let due = |item: &Value| match number(&item["ttl"]) {
            0 => *sabotage == Some(Sabotage::Permanence) && is_bucket(item),
            ttl => ttl < i128::from(table.now() / 1000),
        };
        let items = history.latest().filter(|(key, _)| !held.contains(*key));
        items
            .filter(|(_, item)| due(item) && rng.bool())
            .map(|(key, _)| key.clone())
            .collect()
    };
    for key in expired {
        assert_eq!(table.run("DeleteItem", &address(&key)).0, 200);
        record(table, &key, Value::Null);
        table.lock().tally.add("expiries", 1);
    }
}
