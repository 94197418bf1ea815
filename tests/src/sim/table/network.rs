//! A call's way to the table and back: delays, errors, lost replies and crashes.

use std::sync::Arc;

use serde_json::{Value, json};
use weir_local::{ConnectorError, store_with};
use weir_store::Store;

use super::line::{Line, Trip};
use super::protocol::{RawReply, error, item_id, target, throttled};
use super::reads::read;
use super::state::{Table, TableState};
use super::writes::{transact, write};
use crate::sim::time::wait;

const RUNAWAY: u64 = 30_000;

/// What is to become of one call.
struct Fate {
    there: i64,
    back: i64,
    rejected: bool,
    lost: bool,
    /// Chooses between the two forms of a rejection or a loss.
    as_500: bool,
}

fn leg(state: &mut TableState) -> i64 {
    let longest = if state.strikes("stalls", |faults| faults.stall) {
        1500
    } else {
        state.faults.leg_ms
    };
    state.rng.i64(1..=longest)
}

fn draw_fate(state: &mut TableState, operation: &str, request: &Value) -> Fate {
    let mut fate = Fate {
        there: leg(state),
        back: leg(state),
        rejected: state.strikes("rejections", |faults| faults.reject),
        lost: state.strikes("lost replies", |faults| faults.lose_reply),
        as_500: state.rng.bool(),
    };
    if operation == "TransactWriteItems" {
        fate.back += state.rng.i64(0..=state.faults.late_commit_ms);
    }
    if publishes(request) && state.rng.bool() {
        fate.there += state.rng.i64(0..=state.faults.late_publish_ms);
    }
    fate
}

/// Whether a request gives a bucket's root new terms.
fn publishes(request: &Value) -> bool {
    let names = request["ExpressionAttributeNames"].as_object();
    names.is_some_and(|names| names.values().any(|name| name == "terms"))
        && item_id(&target(request)).shard.is_none()
}

/// The table as the instance on `line` reaches it.
pub(in crate::sim) fn store_on(table: &Table, line: &Arc<Line>) -> Store {
    let table = table.clone();
    let line = line.clone();
    store_with(move |operation, body| call_on(table.clone(), line.clone(), operation, body))
}

/// One call of DynamoDB's JSON protocol, there and back.
pub async fn call_table(
    table: Table,
    operation: String,
    body: Vec<u8>,
) -> Result<RawReply, ConnectorError> {
    call_on(table, Arc::default(), operation, body).await
}

async fn call_on(
    table: Table,
    line: Arc<Line>,
    operation: String,
    body: Vec<u8>,
) -> Result<RawReply, ConnectorError> {
    let crashes = table.lock().strikes("crashes", |faults| faults.crash);
    let sent = !line.has_crashed() && (!crashes || table.lock().rng.bool());
    let journey = sent.then(|| {
        let request = serde_json::from_slice(&body).unwrap();
        let fate = depart(&table, &line, &operation, &request);
        // A task of its own, since a call that was sent goes on when its caller is gone.
        tokio::spawn(travel(table, operation, request, fate))
    });
    match journey {
        Some(journey) if !crashes => journey.await.unwrap(),
        _ => {
            line.crash();
            std::future::pending().await
        }
    }
}

fn depart(table: &Table, line: &Line, operation: &str, request: &Value) -> Fate {
    let mut state = table.lock();
    state.tally.add("calls", 1);
    if state.tally.of("calls") == RUNAWAY {
        table.runaway.notify_one();
    }
    let fate = draw_fate(&mut state, operation, request);
    let held = if operation == "TransactWriteItems" {
        state.faults.hold_ms
    } else {
        0
    };
    let sent = table.now();
    let failed = fate.lost || fate.rejected && fate.as_500;
    let overtakes = line.carry(Trip {
        sent,
        answered: sent + fate.there + held + fate.back,
        failed,
    });
    state.tally.add("overtaking replies", overtakes.into());
    fate
}

async fn travel(
    table: Table,
    operation: String,
    request: Value,
    fate: Fate,
) -> Result<RawReply, ConnectorError> {
    wait(fate.there).await;
    let reply = match &*operation {
        _ if fate.rejected && fate.as_500 => error(500, "InternalServerError", json!({})),
        _ if fate.rejected => throttled("TableWriteMaxOnDemandThroughputExceeded"),
        "UpdateItem" | "PutItem" | "DeleteItem" => write(&table, &operation, request),
        "TransactWriteItems" => transact(&table, request).await,
        "GetItem" | "BatchGetItem" | "TransactGetItems" | "Query" => {
            read(&table, &operation, &request)
        }
        _ => panic!("the simulation has no model of {operation}"),
    };
    table.lock().note(table.now(), || {
        let lost = if fate.lost { ", lost" } else { "" };
        let kind = reply
            .1
            .split_once("v20120810#")
            .and_then(|(_, rest)| rest.split('"').next())
            .unwrap_or("");
        format!(
            "{operation} {} {kind} ({} ms there, {} back{lost})",
            reply.0, fate.there, fate.back
        )
    });
    wait(fate.back).await;
    match fate {
        Fate { lost: false, .. } => Ok(reply),
        Fate { as_500: true, .. } => Ok(error(500, "InternalServerError", json!({}))),
        _ => Err(ConnectorError::io("the connection broke".into())),
    }
}
