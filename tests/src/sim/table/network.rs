//! A call's way to the table and back: delays, errors, lost replies and crashes.

use std::sync::Arc;

use serde_json::{Value, json};
use weir_local::{ConnectorError, store_with};
use weir_store::Store;

use super::line::{Line, Trip};
use super::protocol::{Reply, error, place, target, throttled};
use super::{Inner, Table};
use crate::sim::world::wait;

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

impl Inner {
    fn leg(&mut self) -> i64 {
        let longest = if self.strikes("stalls", |faults| faults.stall) {
            1500
        } else {
            self.faults.leg_ms
        };
        self.rng.i64(1..=longest)
    }

    fn fate(&mut self, operation: &str, request: &Value) -> Fate {
        let mut fate = Fate {
            there: self.leg(),
            back: self.leg(),
            rejected: self.strikes("rejections", |faults| faults.reject),
            lost: self.strikes("lost replies", |faults| faults.lose_reply),
            as_500: self.rng.bool(),
        };
        if operation == "TransactWriteItems" {
            fate.back += self.rng.i64(0..=self.faults.late_commit_ms);
        }
        if publishes(request) && self.rng.bool() {
            fate.there += self.rng.i64(0..=self.faults.late_publish_ms);
        }
        fate
    }
}

/// Whether a request gives a bucket's root new terms.
fn publishes(request: &Value) -> bool {
    let names = request["ExpressionAttributeNames"].as_object();
    names.is_some_and(|names| names.values().any(|name| name == "terms"))
        && place(&target(request)).shard.is_none()
}

impl Table {
    /// The table as the instance on `line` reaches it.
    pub(in crate::sim) fn store(&self, line: &Arc<Line>) -> Store {
        let table = self.clone();
        let line = line.clone();
        store_with(move |operation, body| table.clone().call_on(line.clone(), operation, body))
    }

    /// One call of DynamoDB's JSON protocol, there and back.
    pub async fn call(self, operation: String, body: Vec<u8>) -> Result<Reply, ConnectorError> {
        self.call_on(Arc::default(), operation, body).await
    }

    async fn call_on(
        self,
        line: Arc<Line>,
        operation: String,
        body: Vec<u8>,
    ) -> Result<Reply, ConnectorError> {
        let crashes = self.lock().strikes("crashes", |faults| faults.crash);
        let sent = !line.has_crashed() && (!crashes || self.lock().rng.bool());
        let journey = sent.then(|| {
            let request = serde_json::from_slice(&body).unwrap();
            let fate = self.depart(&line, &operation, &request);
            // A task of its own, since a call that was sent goes on when its caller is gone.
            tokio::spawn(self.travel(operation, request, fate))
        });
        match journey {
            Some(journey) if !crashes => journey.await.unwrap(),
            _ => {
                line.crash();
                std::future::pending().await
            }
        }
    }

    fn depart(&self, line: &Line, operation: &str, request: &Value) -> Fate {
        let mut inner = self.lock();
        inner.tally.add("calls", 1);
        if inner.tally.of("calls") == RUNAWAY {
            self.runaway.notify_one();
        }
        let fate = inner.fate(operation, request);
        let held = if operation == "TransactWriteItems" {
            inner.faults.hold_ms
        } else {
            0
        };
        let sent = self.now();
        let failed = fate.lost || fate.rejected && fate.as_500;
        let overtakes = line.carry(Trip {
            sent,
            answered: sent + fate.there + held + fate.back,
            failed,
        });
        inner.tally.add("overtaking replies", overtakes.into());
        fate
    }

    async fn travel(
        self,
        operation: String,
        request: Value,
        fate: Fate,
    ) -> Result<Reply, ConnectorError> {
        wait(fate.there).await;
        let reply = match &*operation {
            _ if fate.rejected && fate.as_500 => error(500, "InternalServerError", json!({})),
            _ if fate.rejected => throttled("TableWriteMaxOnDemandThroughputExceeded"),
            "UpdateItem" | "PutItem" | "DeleteItem" => self.write(&operation, request),
            "TransactWriteItems" => self.transact(request).await,
            "GetItem" | "BatchGetItem" | "TransactGetItems" | "Query" => {
                self.read(&operation, &request)
            }
            _ => panic!("the simulation has no model of {operation}"),
        };
        self.lock().note(self.now(), || {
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
}
