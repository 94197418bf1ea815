//! The `blocks` attribute, which an entity's item and the policy's head both have.

use weir_rules::Block;

use crate::StoreError;
use crate::item::{Attributes, Item};

/// The blocks on one item, and the stored text that a change to them is conditional on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Blocks {
    pub list: Vec<Block>,
    pub(crate) stored: Option<String>,
}

impl Blocks {
    pub(crate) fn decode(item: &Item) -> Result<Self, StoreError> {
        Ok(Self {
            list: item.json("blocks")?.unwrap_or_default(),
            stored: item.optional("blocks")?,
        })
    }
}
