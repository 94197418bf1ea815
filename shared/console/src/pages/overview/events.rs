//! An alert and a change, each in a few words.

use weir_api::{Action, Alert, AuditEntry};

use crate::format;

/// What follows the customer's id.
pub(super) fn alert(alert: &Alert) -> String {
    let Alert {
        limit,
        unit,
        threshold,
        ..
    } = alert;
    if threshold.to_string().ends_with('%') {
        format!("used {threshold} of {limit}")
    } else {
        format!("fell below {} of {limit}", format::amount(threshold, unit))
    }
}

/// What comes before the customer's id, if the entry has one.
pub(super) fn change(entry: &AuditEntry) -> String {
    let Ok(action) = entry.action.parse() else {
        return entry.action.clone();
    };
    let words = match (action, &entry.entity) {
        (Action::ApplyPolicy, _) => match entry.details.get("revision") {
            Some(revision) => return format!("Applied revision {revision} of the policy"),
            None => "Applied a policy",
        },
        (Action::PutEntity, _) => "Saved",
        (Action::PatchEntity, _) => "Changed",
        (Action::DeleteEntity, _) => "Deleted",
        (Action::Block, None) => "Put a block on all customers",
        (Action::Block, _) => "Blocked",
        (Action::Unblock, None) => "Lifted a block on all customers",
        (Action::Unblock, _) => "Unblocked",
        (Action::Reset, _) => "Reset",
        (Action::TopUp, _) => "Topped up",
        (Action::RotateKey, _) => "Rotated the key that signs leases",
        (Action::EraseEntity, _) => "Erased a customer",
        (Action::Import, _) => "Imported an export",
    };
    words.into()
}
