//! The audit entry that goes with a change.

use serde_json::Value;
use weir_api::{Action, AuditDetails};
use weir_rules::{Id, Namespace};
use weir_store::{Audit, AuditEntry};

use crate::context::Context;

pub(crate) fn audit_entry(
    context: &Context,
    namespace: &Namespace,
    action: Action,
    entity: Option<&Id>,
    details: AuditDetails,
) -> Audit {
    let Ok(Value::Object(details)) = serde_json::to_value(details) else {
        unreachable!("a struct of text, numbers and JSON serialises as an object")
    };
    let entry = AuditEntry {
        at: context.limiter.now(),
        principal: context.principal.clone(),
        action: action.to_string(),
        entity: entity.cloned(),
        details,
    };
    Audit::new(namespace, entry)
}
