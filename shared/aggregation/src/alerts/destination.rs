//! Alerts as they leave Weir.

use futures_util::future::BoxFuture;
use serde::Serialize;
use weir_api::Alert;
use weir_rules::{Namespace, Quantity};
use weir_store::StoredAlert;

/// An alert, and where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AlertEvent {
    pub stack: String,
    pub namespace: Namespace,
    #[serde(flatten)]
    pub alert: Alert,
}

/// Where the aggregator sends alerts.
pub trait Destination: Send + Sync {
    /// Takes up to 10 events, and gives each one's outcome, in order. One that fails is sent again later.
    fn send<'a>(&'a self, events: &'a [AlertEvent]) -> BoxFuture<'a, Vec<Result<(), String>>>;
}

/// An alert as `/alerts` and its event give it.
pub fn show_alert(stored: StoredAlert) -> Alert {
    let crossing = stored.crossing;
    let amount = |steps: i128| Quantity::of_steps(steps, crossing.places).into();
    Alert {
        id: stored.id,
        at: crossing.at,
        entity: stored.entity,
        resource: stored.resource,
        remaining: amount(crossing.remaining),
        capacity: amount(crossing.capacity.into()),
        limit: crossing.trigger.limit,
        unit: crossing.unit,
        threshold: crossing.trigger.threshold,
        resets_at: crossing.resets_at,
    }
}
