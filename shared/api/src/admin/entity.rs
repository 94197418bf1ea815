//! `/entity` and `/entities`. A record is an [`Entity`].

use serde::{Deserialize, Serialize};
use weir_rules::{Entity, Id};

use super::Change;
use crate::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EntityQuery {
    pub id: Id,
}

/// What changed in a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EditEntityReply {
    pub id: Id,
    // The first release gives none.
    #[serde(default)]
    pub change_count: usize,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct EntitiesQuery {
    /// Only this entity's children. The list can lag a moment.
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<Id>,
    /// Only entities whose id starts with this. Case matters. Not with `parent`.
    #[serde(skip_serializing_if = "is_default")]
    pub prefix: Option<Id>,
    /// Also entities without a record that have usage in this many UTC days, ending today. Not with `parent`.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 31)))]
    pub usage_days: Option<u8>,
    /// The most items on a page, which never has more than 1,000. By default 100.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1)))]
    pub limit: Option<usize>,
    /// The last page's `next`, with the same filters.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub cursor: Option<String>,
}

/// A record, with its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EntityRow {
    pub id: Id,
    /// True for an entity that is listed only for its usage, under `usage_days`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_record: bool,
    #[serde(flatten)]
    pub record: Entity,
}
