//! `GET /healthz`.

use serde::{Deserialize, Serialize};

/// The server runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HealthReply {
    /// Always `ok`.
    pub status: String,
    pub version: String,
}
