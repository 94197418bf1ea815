//! The audit trail. An entry is written in the same transaction as its change.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use weir_rules::{Id, Namespace, Time};

use crate::expression::Update;
use crate::item::{Attributes, Key, json};
use crate::retry::retrying_through_conflicts;
use crate::table::Partition;
use crate::{Committed, Page, Paging, Store, StoreError};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub at: Time,
    pub principal: String,
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entity: Option<Id>,
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

/// An entry with the key that it will have, which is the same on every attempt to write it.
#[derive(Clone, Debug)]
pub struct Audit {
    namespace: Namespace,
    sort_key: String,
    entry: AuditEntry,
}

/// The namespace's trail has an entry for every call that changed it. An entity's has a copy of those about it, and
/// its own part of each apply.
pub(crate) fn trail(namespace: &Namespace, entity: Option<&Id>, sort_key: &str) -> Key {
    match entity {
        Some(entity) => Key::new("audit", &[namespace, entity], sort_key),
        None => Key::new("audit", &[namespace], sort_key),
    }
}

impl Audit {
    pub fn new(namespace: &Namespace, entry: AuditEntry) -> Self {
        // Keeps one process's entries in order within a millisecond.
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let sort_key = format!(
            "{}-{:012x}-{:016x}",
            entry.at,
            COUNT.fetch_add(1, Relaxed),
            fastrand::u64(..)
        );
        Self {
            namespace: namespace.clone(),
            sort_key,
            entry,
        }
    }

    /// The same entry, with a detail that is known only as the change is written.
    pub fn with_detail(&self, name: &str, value: &impl Serialize) -> Self {
        let mut audit = self.clone();
        let value = serde_json::to_value(value).unwrap_or_default();
        audit.entry.details.insert(name.into(), value);
        audit
    }

    pub(crate) fn updates(&self) -> impl Iterator<Item = Update> {
        [self.update_in(None)]
            .into_iter()
            .chain(self.entitys_update())
    }

    /// Writes it to its entity's trail alone.
    pub(crate) fn entitys_update(&self) -> Option<Update> {
        Some(self.update_in(Some(self.entry.entity.as_ref()?)))
    }

    fn update_in(&self, entity: Option<&Id>) -> Update {
        let mut update = Update::new(trail(&self.namespace, entity, &self.sort_key));
        update.require_absent("entry");
        update.set("entry", json(&self.entry));
        update
    }
}

impl Store {
    /// Applies the updates with their entry. False if a condition of theirs failed. It retries by itself.
    pub(crate) async fn audited(
        &self,
        updates: Vec<Update>,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        let all: Vec<_> = audit.updates().chain(updates).collect();
        Ok(
            match retrying_through_conflicts(|| self.transact(all.clone())).await? {
                Committed::Applied => true,
                // The entry is there only if an attempt whose reply was lost has applied.
                Committed::Refused(refused) => refused.iter().any(|(position, _)| *position == 0),
            },
        )
    }

    /// For a change that is many writes, each safe to repeat: the entry goes first.
    pub async fn record_audit(&self, audit: &Audit) -> Result<(), StoreError> {
        self.audited(vec![], audit).await.map(drop)
    }

    /// Newest first.
    pub async fn audit_trail(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
        paging: Paging<'_>,
    ) -> Result<Page<AuditEntry>, StoreError> {
        self.page(
            Partition::Descending(trail(namespace, entity, "").pk),
            paging,
        )
        .await?
        .try_map(|item| {
            item.check_format()?;
            item.required_json("entry")
        })
    }
}
