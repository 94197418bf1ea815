//! Blocks: refusals by an operator's order, which no policy overrides.

use serde::{Deserialize, Serialize};

use crate::value::{Id, Time, unset};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Block {
    /// Every entity, if none is named.
    #[serde(skip_serializing_if = "unset")]
    pub entity: Option<Id>,
    /// Every resource, if none is named.
    #[serde(skip_serializing_if = "unset")]
    pub resource: Option<Id>,
    #[serde(skip_serializing_if = "unset")]
    pub until: Option<Time>,
    #[serde(skip_serializing_if = "unset")]
    pub reason: Option<String>,
}

impl Block {
    pub fn is_in_force(&self, now: Time) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    pub fn covers(&self, resource: &Id, now: Time) -> bool {
        self.is_in_force(now) && self.resource.as_ref().is_none_or(|own| own == resource)
    }
}

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let named =
            |id: &Option<Id>, all: &str| id.as_ref().map_or(all.into(), |id| format!("{id:?}"));
        write!(
            f,
            "{} is blocked on {}",
            named(&self.entity, "every entity"),
            named(&self.resource, "every resource")
        )?;
        self.until
            .iter()
            .try_for_each(|until| write!(f, " until {until}"))?;
        self.reason
            .iter()
            .try_for_each(|reason| write!(f, ": {reason:?}"))
    }
}
