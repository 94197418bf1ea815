//! Changes to a Weir namespace: its policy, entities, blocks and buckets. Each is audited in its own transaction.

mod block;
mod bucket;
mod change;
mod entity;
mod error;
mod family;
mod keys;
mod policy;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use weir_limiter::Limiter;
use weir_rules::{Id, Namespace};
use weir_store::{Audit, AuditEntry, Store};

pub use change::{Change, Changes};
pub use entity::EntityEdit;
pub use error::Error;
pub use policy::{Applied, Apply};

/// Every `action` that an audit entry can have.
pub const ACTIONS: [&str; 9] = [
    "apply-policy",
    "put-entity",
    "patch-entity",
    "delete-entity",
    "block",
    "unblock",
    "reset",
    "top-up",
    "rotate-key",
];

/// How many other changes may overtake one before it gives up.
const MAX_RACES: usize = 16;

/// Administers the namespaces in one table.
#[derive(Clone)]
pub struct Control {
    store: Store,
    limiter: Arc<Limiter>,
    principal: String,
}

impl Control {
    /// The limiter lends its clock and settings, and sees each change at once.
    pub fn new(store: Store, limiter: Arc<Limiter>) -> Self {
        Self {
            store,
            limiter,
            principal: "local".into(),
        }
    }

    /// The same, with its changes audited as this caller's.
    pub fn acting_as(&self, principal: &str) -> Self {
        Self {
            principal: principal.into(),
            ..self.clone()
        }
    }

    /// `details` is a JSON object, whose nulls are left out.
    fn audit(
        &self,
        namespace: &Namespace,
        action: &str,
        entity: Option<&Id>,
        mut details: Value,
    ) -> Audit {
        debug_assert!(ACTIONS.contains(&action), "{action} cannot be asked for");
        let mut details = details
            .as_object_mut()
            .map(std::mem::take)
            .unwrap_or_default();
        details.retain(|_, value| !value.is_null());
        let (at, principal) = (self.limiter.now(), self.principal.clone());
        Audit::new(
            namespace,
            AuditEntry {
                at,
                principal,
                action: action.into(),
                entity: entity.cloned(),
                details,
            },
        )
    }
}

/// Waits before each attempt but the first, so that changes which overtake each other fall out of step.
async fn back_off(attempt: usize) {
    if attempt > 0 {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(
            ..=10 << attempt.min(6),
        )))
        .await;
    }
}

fn contended() -> Error {
    weir_limiter::Error::Overloaded("other changes keep overtaking this one".into()).into()
}
