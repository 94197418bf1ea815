//! The audit entry that goes with a change.

use serde_json::Value;
use weir_rules::{Id, Namespace};
use weir_store::{Audit, AuditEntry};

use crate::context::Context;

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

/// `details` is a JSON object, whose nulls are left out.
pub(crate) fn audit_entry(
    context: &Context,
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
    let entry = AuditEntry {
        at: context.limiter.now(),
        principal: context.principal.clone(),
        action: action.into(),
        entity: entity.cloned(),
        details,
    };
    Audit::new(namespace, entry)
}
