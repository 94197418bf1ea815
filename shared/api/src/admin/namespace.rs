//! `GET /namespaces`.

use serde::{Deserialize, Serialize};
use weir_rules::{Namespace, Time};

/// A namespace that has a policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NamespaceRow {
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub name: Namespace,
    /// That of the policy in force.
    pub revision: u64,
    /// Null if its audit trail is empty.
    pub last_change: Option<LastChange>,
}

/// The newest entry of a namespace's audit trail, without its details.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LastChange {
    pub at: Time,
    pub principal: String,
    pub action: String,
}
