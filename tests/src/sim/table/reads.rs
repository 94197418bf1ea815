//! Reads, which may be answered from the past.

use serde_json::Value;
use weir_local::TABLE;
use weir_store::INDEX;

use super::history::KEPT_MS;
use super::protocol::{ItemKey, RawReply, key_of, parse};
use super::state::{Table, TableState};

/// The furthest behind that an eventually consistent read of an item is.
const STALE_MS: i64 = 100;

/// Turns the item that a read found into the one that a replica which is behind would give.
fn age(state: &mut TableState, key: &ItemKey, item: Value, now: i64) -> Value {
    let then = now - state.rng.i64(0..=STALE_MS);
    match state.history.at(key, then).cloned() {
        Some(old) if old != item && state.strikes("stale reads", |faults| faults.stale_read) => old,
        _ => item,
    }
}

/// Whether an item came to its place in the index too lately to be found there.
fn is_unindexed(state: &mut TableState, item: &Value, now: i64) -> bool {
    let then = now - state.rng.i64(0..=KEPT_MS);
    state
        .history
        .at(&key_of(item), then)
        .is_some_and(|old| old[INDEX] != item[INDEX])
        && state.strikes("index lags", |faults| faults.stale_read)
}

pub(super) fn read(table: &Table, operation: &str, request: &Value) -> RawReply {
    let (status, body) = table.run(operation, request);
    let asked = if operation == "BatchGetItem" {
        &request["RequestItems"][TABLE]
    } else {
        request
    };
    let mut state = table.lock();
    if status != 200 || asked["ConsistentRead"] == true || state.faults.stale_read == 0.0 {
        return (status, body);
    }
    let mut reply = parse(&body);
    if operation == "GetItem" {
        reply["Item"] = age(
            &mut state,
            &key_of(&asked["Key"]),
            reply["Item"].take(),
            table.now(),
        );
    } else if asked["IndexName"].is_string() {
        let items = reply["Items"].as_array_mut().expect("a query has items");
        items.retain(|item| !is_unindexed(&mut state, item, table.now()));
        reply["Count"] = items.len().into();
    } else if let Some(keys) = asked["Keys"].as_array() {
        let found = reply["Responses"][TABLE]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let aged = keys.iter().map(key_of).map(|key| {
            let item = found
                .iter()
                .find(|item| key_of(item) == key)
                .cloned()
                .unwrap_or_default();
            age(&mut state, &key, item, table.now())
        });
        reply["Responses"][TABLE] = aged.filter(|item| !item.is_null()).collect();
    }
    (status, reply.to_string())
}
