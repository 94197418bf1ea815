//! `/block` and `/unblock`. A block in a reply is a [`Block`].

use serde::{Deserialize, Serialize};
use weir_rules::{Block, Id, Time};

use crate::is_default;

/// An order to refuse requests, whatever the policy says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "schema", schemars(rename = "Block"))]
pub struct BlockBody {
    /// By default every entity.
    #[serde(skip_serializing_if = "is_default")]
    pub entity: Option<Id>,
    /// By default every resource.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    /// In the future. By default, until it is lifted.
    #[serde(skip_serializing_if = "is_default")]
    pub until: Option<Time>,
    /// Up to 1,000 bytes.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(max = 1000)))]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct UnblockReply {
    /// Whether there was such a block.
    pub removed: bool,
}

impl From<BlockBody> for Block {
    fn from(body: BlockBody) -> Self {
        Self {
            entity: body.entity,
            resource: body.resource,
            until: body.until,
            reason: body.reason,
        }
    }
}
