//! `POST /rotate-key`.

use serde::{Deserialize, Serialize};

use crate::is_default;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RotateKeyQuery {
    /// Also voids open leases.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revoke: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RotateKeyReply {
    /// The new key's number.
    pub key: u32,
}
