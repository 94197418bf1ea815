//! The line between Weir and DynamoDB, where a test counts calls and makes them fail.

use std::sync::{Arc, Mutex};

use serde_json::json;
use weir_local::{ConnectorError, Engine, store_with};
use weir_store::Store;

use crate::{StoreCall, Units};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A 500, with nothing applied.
    Down,
    /// No reply, ever, with nothing applied.
    Silent,
    /// The call is applied, and the connection then breaks.
    LostReply,
    Throttled,
    /// Throttled because the item's own partition is at its limit.
    HotKey,
    /// A transaction holds the item.
    Conflict,
    /// The role lacks the permission.
    Denied,
}

type Rule = Box<dyn FnMut(&StoreCall) -> Option<Fault> + Send>;

#[derive(Clone, Default)]
pub struct Wire {
    calls: Arc<Mutex<Vec<StoreCall>>>,
    rule: Arc<Mutex<Option<Rule>>>,
    units: Arc<Mutex<Option<Units>>>,
}

impl Wire {
    /// A store whose calls reach `engine` over this wire.
    pub fn store(&self, engine: &Engine) -> Store {
        let (wire, engine) = (self.clone(), engine.clone());
        store_with(move |operation, body| wire.clone().carry(engine.clone(), operation, body))
    }

    /// The calls since this was last asked, failed ones included.
    pub fn take_calls(&self) -> Vec<StoreCall> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    /// Counts the units of the calls that meet no fault, from 0.
    pub fn start_metering(&self) {
        *self.units.lock().unwrap() = Some(Units::default());
    }

    pub fn units(&self) -> Units {
        self.units.lock().unwrap().expect("metering has started")
    }

    /// Fails every call, until [`Wire::mend`].
    pub fn fail(&self, fault: Fault) {
        self.fail_when(move |_| Some(fault));
    }

    /// Fails the next write, and no other call.
    pub fn fail_next_write(&self, fault: Fault) {
        let mut fault = Some(fault);
        self.fail_when(move |call| fault.take_if(|_| call.is_write()));
    }

    /// Asks `rule` about each call, until [`Wire::mend`].
    pub fn fail_when(&self, rule: impl FnMut(&StoreCall) -> Option<Fault> + Send + 'static) {
        *self.rule.lock().unwrap() = Some(Box::new(rule));
    }

    pub fn mend(&self) {
        *self.rule.lock().unwrap() = None;
    }

    async fn carry(
        self,
        engine: Engine,
        operation: String,
        body: Vec<u8>,
    ) -> Result<(u16, String), ConnectorError> {
        let call = StoreCall {
            operation: operation.clone(),
            request: serde_json::from_slice(&body).unwrap(),
        };
        let fault = self
            .rule
            .lock()
            .unwrap()
            .as_mut()
            .and_then(|rule| rule(&call));
        self.calls.lock().unwrap().push(call.clone());
        // Without this, callers that are joined would each run to their end in turn.
        tokio::task::yield_now().await;
        let error = |status, kind: &str| {
            let body = json!({"__type": format!("com.amazonaws.dynamodb.v20120810#{kind}"), "message": "injected"});
            Ok((status, body.to_string()))
        };
        match fault {
            None => Ok(match &mut *self.units.lock().unwrap() {
                Some(units) => units.measure(&engine, &call),
                None => engine.call(&operation, &body),
            }),
            Some(Fault::Down) => error(500, "InternalServerError"),
            Some(Fault::Silent) => std::future::pending().await,
            Some(Fault::LostReply) => {
                engine.call(&operation, &body);
                Err(ConnectorError::io("the connection broke".into()))
            }
            Some(Fault::Throttled) => error(400, "ProvisionedThroughputExceededException"),
            Some(Fault::HotKey) => {
                let kind = "com.amazonaws.dynamodb.v20120810#ThrottlingException";
                let reasons = json!([{"reason": "TableWriteKeyRangeThroughputExceeded"}]);
                Ok((
                    400,
                    json!({"__type": kind, "message": "injected", "throttlingReasons": reasons})
                        .to_string(),
                ))
            }
            Some(Fault::Conflict) => error(400, "TransactionConflictException"),
            Some(Fault::Denied) => error(400, "AccessDeniedException"),
        }
    }
}
