//! `GET /healthz`.

use serde::{Deserialize, Serialize};

/// The server runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthReply {
    /// Always `ok`.
    pub status: String,
    pub version: String,
}
