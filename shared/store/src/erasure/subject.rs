//! Which items hold something of what is being erased, and how each is rid of it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Map, Value};
use weir_rules::{Id, Namespace};

use crate::item::{Attributes, Item, Key, SEPARATOR};
use crate::{AuditEntry, StoreError, StoredAlert, refusals};

/// What is being erased.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub namespace: &'a Namespace,
    /// `None` for all that the namespace has.
    pub entities: Option<Entities<'a>>,
}

/// Some entities, and how to find them in the texts that the store does not interpret.
#[derive(Clone, Copy)]
pub struct Entities<'a> {
    pub ids: &'a BTreeSet<Id>,
    pub named_in_reply: fn(&str) -> Vec<Id>,
    /// Takes the ids out of the details of another's audit entry.
    pub redact: fn(&mut Map<String, Value>, &BTreeSet<Id>),
}

/// A kind of item, as a person would count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trace {
    Policy,
    Entity,
    Link,
    Block,
    Bucket,
    Usage,
    Alert,
    Refusals,
    Marker,
    Audit,
    Other,
}

pub(super) enum Remedy {
    Delete,
    /// An audit entry that is about something else, as it is to stay.
    Rewrite(AuditEntry),
    /// A refusal sheet, which has others' counts too.
    Strip,
}

impl Trace {
    pub(super) fn of(key: &Key) -> Self {
        let (kind, parts) = key.kind_and_parts();
        match (kind, parts.get(1).copied()) {
            ("policy" | "revision", _) => Self::Policy,
            ("entity", Some("children")) => Self::Link,
            ("entity", Some("blocks")) => Self::Block,
            ("entity", _) => Self::Entity,
            ("bucket", _) => Self::Bucket,
            ("usage", _) => Self::Usage,
            ("alert", _) => Self::Alert,
            ("refusals", _) => Self::Refusals,
            ("marker", _) => Self::Marker,
            ("audit", _) => Self::Audit,
            _ => Self::Other,
        }
    }
}

impl Subject<'_> {
    /// `None` if the item, which is one of the namespace's, is to be left as it is.
    pub(super) fn remedy(&self, key: &Key, item: &Item) -> Result<Option<Remedy>, StoreError> {
        let Some(entities) = self.entities else {
            return Ok(Some(Remedy::Delete));
        };
        let has = |id: &str| entities.ids.contains(id);
        let parts = key.kind_and_parts().1;
        let is_theirs = match Trace::of(key) {
            Trace::Policy | Trace::Other => false,
            Trace::Entity => has(&key.sk),
            Trace::Link => has(&key.sk) || parts.get(2).copied().is_some_and(has),
            Trace::Block => key.sk.split(SEPARATOR).next().is_some_and(has),
            Trace::Bucket | Trace::Usage => parts.get(1).copied().is_some_and(has),
            Trace::Alert => has(&item.required_json::<StoredAlert>("alert")?.entity),
            Trace::Marker => {
                let reply: String = item.required("reply")?;
                (entities.named_in_reply)(&reply).iter().any(|id| has(id))
            }
            Trace::Refusals => {
                return Ok(refusals::counts_any(item, entities.ids)?.then_some(Remedy::Strip));
            }
            Trace::Audit => {
                item.check_format()?;
                return Ok(entities.remedy_for(item.required_json("entry")?));
            }
        };
        Ok(is_theirs.then_some(Remedy::Delete))
    }
}

impl Entities<'_> {
    fn remedy_for(&self, entry: AuditEntry) -> Option<Remedy> {
        if entry
            .entity
            .as_ref()
            .is_some_and(|id| self.ids.contains(id))
        {
            return Some(Remedy::Delete);
        }
        let mut redacted = entry.clone();
        (self.redact)(&mut redacted.details, self.ids);
        (redacted != entry).then_some(Remedy::Rewrite(redacted))
    }
}
