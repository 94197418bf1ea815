//! What DynamoDB would bill for calls.

use serde_json::Value;
use weir_local::Engine;

use crate::StoreCall;

/// Capacity units, those of the index included.
#[derive(Clone, Copy, Debug, Default)]
pub struct Units {
    pub read: f64,
    pub write: f64,
}

impl Units {
    /// On demand, for a million times as many.
    pub fn dollars_a_million(self) -> f64 {
        self.read * 0.125 + self.write * 0.625
    }

    /// Makes the call, and adds what it used.
    pub(crate) fn measure(&mut self, engine: &Engine, call: &StoreCall) -> (u16, String) {
        let mut request = call.request.clone();
        request["ReturnConsumedCapacity"] = "INDEXES".into();
        let (status, body) = engine.call(&call.operation, request.to_string().as_bytes());
        let reply: Value = serde_json::from_str(&body).unwrap();
        let used = &reply["ConsumedCapacity"];
        let units = match (status, request["TransactItems"].as_array()) {
            (200, _) => used.get(0).unwrap_or(used)["CapacityUnits"]
                .as_f64()
                .expect("the engine reports what a call used"),
            // A failed condition is billed and not reported. This takes each item to be under 1 KB.
            (_, Some(actions)) => 2.0 * actions.len() as f64,
            (_, None) => 1.0,
        };
        if call.is_write() {
            self.write += units;
        } else {
            self.read += units;
        }
        (status, body)
    }
}
