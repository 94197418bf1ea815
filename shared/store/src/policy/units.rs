//! What a namespace remembers of its units, whose decimal places must never change.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde_json::value::RawValue;
use weir_rules::{Decimals, Document, Name, Namespace};

use super::revision::REVISION;
use crate::expression::Update;
use crate::item::Key;
use crate::{Read, Store, StoreError, retrying};

const CONCURRENT_WRITES: usize = 16;

fn key(namespace: &Namespace, unit: &Name) -> Key {
    Key::new(REVISION, &[namespace, "units"], unit.to_string())
}

/// These retry by themselves.
impl Store {
    /// The places of every unit that has had any. It costs one read.
    pub async fn decimals(&self, namespace: &Namespace) -> Result<Decimals, StoreError> {
        let head = retrying(|| self.head(namespace, Read::Consistent)).await?;
        Ok(head.decimals)
    }

    /// Which of these units a revision names.
    pub async fn units_named_by(
        &self,
        namespace: &Namespace,
        revision: u64,
        units: &BTreeSet<Name>,
    ) -> Result<BTreeSet<Name>, StoreError> {
        let Some(blob) = retrying(|| self.revision(namespace, revision)).await? else {
            return Ok(BTreeSet::new());
        };
        let text: Box<RawValue> = retrying(|| self.read_blob(REVISION, namespace, &blob)).await?;
        // A search of the text is far cheaper than reading a document, and clears nearly all.
        let mut quoted = units.iter().map(|unit| format!("\"{unit}\""));
        if !quoted.any(|unit| text.get().contains(&unit)) {
            return Ok(BTreeSet::new());
        }
        let document: Document = serde_json::from_str(text.get())
            .map_err(|cause| StoreError::Corrupt(format!("revision {revision}: {cause}")))?;
        Ok(&document.shared_policy().named_units() & units)
    }

    /// Comes before the write after which an entity's record no longer names these units.
    pub async fn remember_units(
        &self,
        namespace: &Namespace,
        units: BTreeSet<Name>,
    ) -> Result<(), StoreError> {
        let remember = |unit: &Name| {
            let update = Update::new(key(namespace, unit));
            async move { retrying(|| self.update(update.clone())).await }
        };
        for group in Vec::from_iter(units).chunks(CONCURRENT_WRITES) {
            let writes = Vec::from_iter(group.iter().map(remember));
            try_join_all(writes).await?;
        }
        Ok(())
    }

    /// Whether an entity's record once named this unit.
    pub async fn remembers_unit(
        &self,
        namespace: &Namespace,
        unit: &Name,
    ) -> Result<bool, StoreError> {
        let key = key(namespace, unit);
        let item = retrying(|| self.get(&key, Read::Consistent)).await?;
        Ok(item.is_some())
    }
}
