//! An instance whose every call has a fate that the test chooses.

use std::cell::Cell;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;
use weir_limiter::{Error, Limiter, Settings};
use weir_local::store_with;
use weir_rules::{Decision, Namespace, Request};
use weir_tests::Weir;

pub const CHAIN: &str =
    "entities: {org: {}, project: {parent: org}, u: {parent: project}, v: {parent: project}}";

thread_local! {
    /// No two limiters on one table may share a seed.
    static SEED: Cell<u64> = const { Cell::new(77) };
}

/// What becomes of one call.
#[derive(Default)]
pub struct CallFate {
    pub there_ms: u64,
    pub back_ms: u64,
    /// An error to answer with, with nothing applied.
    pub instead: Option<Value>,
}

pub fn instance(
    weir: &Weir,
    tuning: bool,
    trip: impl FnMut(&str, &str) -> CallFate + Send + 'static,
) -> Limiter {
    let engine = weir.engine.clone();
    let trip = Mutex::new(trip);
    let store = store_with(move |operation: String, body: Vec<u8>| {
        let engine = engine.clone();
        let trip = trip.lock().unwrap()(&operation, std::str::from_utf8(&body).unwrap());
        async move {
            sleep(Duration::from_millis(trip.there_ms)).await;
            let reply = trip.instead.map_or_else(
                || engine.call(&operation, &body),
                |error| (400, error.to_string()),
            );
            sleep(Duration::from_millis(trip.back_ms)).await;
            Ok(reply)
        }
    });
    Limiter::new(
        store,
        weir.clock.clone(),
        Settings {
            tuning,
            seed: Some(SEED.replace(SEED.get() + 1)),
            ..Settings::default()
        },
    )
}

pub fn requests(entity: &str, amount: u64) -> [Request; 1] {
    let consume = [("requests".parse().unwrap(), amount)].into();
    [Request::new(
        entity.parse().unwrap(),
        "default".parse().unwrap(),
        consume,
    )]
}

pub async fn acquire(limiter: &Limiter, entity: &str, amount: u64) -> Result<Decision, Error> {
    limiter
        .acquire(&Namespace::default(), &requests(entity, amount))
        .await
}
