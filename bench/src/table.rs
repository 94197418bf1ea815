//! The emulator. It sees only the wire protocol, so it bills every limiter alike.
//!
//! Aggregators call it under `/usage`, which has a bill of its own and no delay.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::{Router, body::Bytes, extract::State, routing::post, serve::ListenerExt};
use http::{HeaderMap, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use weir_local::Engine;

use crate::error::BoxError;

const WRITES: [&str; 5] = [
    "PutItem",
    "UpdateItem",
    "DeleteItem",
    "BatchWriteItem",
    "TransactWriteItems",
];
const READS: [&str; 5] = [
    "GetItem",
    "BatchGetItem",
    "Query",
    "Scan",
    "TransactGetItems",
];

#[derive(Default)]
struct CapacityBill {
    calls: u64,
    failed_conditions: u64,
    write_units: f64,
    read_units: f64,
}

#[derive(Clone)]
struct MeteredTable {
    engine: Engine,
    /// Added to each call that reads or writes items.
    delay: Duration,
    bill: Arc<Mutex<CapacityBill>>,
}

pub async fn serve(port: u16, delay: Duration) -> Result<(), BoxError> {
    let engine = Engine::memory();
    let [deciding, usage] = [delay, Duration::ZERO].map(|delay| MeteredTable {
        engine: engine.clone(),
        delay,
        bill: Arc::default(),
    });
    let app = Router::new()
        .route("/", post(call).with_state(deciding.clone()))
        // boto3 adds no slash to an endpoint's path, and the Rust SDK does.
        .route("/usage", post(call).with_state(usage.clone()))
        .route("/usage/", post(call).with_state(usage.clone()))
        .route("/_meter", post(take_bills).with_state([deciding, usage]));
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    Ok(axum::serve(
        listener.tap_io(|socket| drop(socket.set_nodelay(true))),
        app,
    )
    .await?)
}

async fn take_bills(State(tables): State<[MeteredTable; 2]>) -> String {
    let [deciding, usage] = tables.map(|table| {
        let CapacityBill {
            calls,
            failed_conditions,
            write_units,
            read_units,
        } = std::mem::take(&mut *table.bill.lock().unwrap_or_else(PoisonError::into_inner));
        json!({"calls": calls, "failed_conditions": failed_conditions, "write_units": write_units, "read_units": read_units})
    });
    json!({"deciding": deciding, "usage": usage}).to_string()
}

async fn call(
    State(table): State<MeteredTable>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, [(http::HeaderName, &'static str); 1], String) {
    let target = headers
        .get("x-amz-target")
        .and_then(|target| target.to_str().ok())
        .unwrap_or_default();
    let operation = target.rsplit('.').next().unwrap_or_default();
    let (status, reply) = match serde_json::from_slice(&body) {
        Ok(Value::Object(mut request))
            if WRITES.contains(&operation) || READS.contains(&operation) =>
        {
            // Even a sleep of nothing waits for the timer's next millisecond.
            if !table.delay.is_zero() {
                tokio::time::sleep(table.delay).await;
            }
            request.insert("ReturnConsumedCapacity".into(), "INDEXES".into());
            let request = Value::Object(request);
            let (status, reply) = table.engine.call(operation, request.to_string().as_bytes());
            let parsed = serde_json::from_str(&reply).unwrap_or_default();
            table
                .bill
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .add(operation, &request, &parsed);
            (status, reply)
        }
        _ => table.engine.call(operation, &body),
    };
    (
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
        [(CONTENT_TYPE, "application/x-amz-json-1.0")],
        reply,
    )
}

impl CapacityBill {
    fn add(&mut self, operation: &str, request: &Value, reply: &Value) {
        let used = &reply["ConsumedCapacity"];
        let tables = used
            .as_array()
            .map_or(std::slice::from_ref(used), Vec::as_slice);
        let mut units: f64 = tables
            .iter()
            .filter_map(|table| table["CapacityUnits"].as_f64())
            .sum();
        // DynamoDB bills a failed condition as a write, but reports nothing. This takes each item to be under 1 KB.
        let error = reply["__type"].as_str().unwrap_or_default();
        if error.ends_with("ConditionalCheckFailedException")
            || error.ends_with("TransactionCanceledException")
        {
            self.failed_conditions += 1;
            units = request["TransactItems"]
                .as_array()
                .map_or(1.0, |items| 2.0 * items.len() as f64);
        }
        self.calls += 1;
        *if WRITES.contains(&operation) {
            &mut self.write_units
        } else {
            &mut self.read_units
        } += units;
    }
}
