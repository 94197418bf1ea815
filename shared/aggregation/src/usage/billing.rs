//! Entities' billing days, as their records now give them.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use weir_rules::{Billing, Id, MAX_CHAIN, Namespace};
use weir_store::{Store, StoreError, retrying};

/// What a record says: the `billing`, or else the parent to ask.
#[derive(Default)]
struct Said {
    billing: Option<Billing>,
    parent: Option<Id>,
}

/// What some entities and their ancestors say.
pub(super) struct Billings(BTreeMap<Id, Said>);

impl Billings {
    /// Reads one generation of records at a time.
    pub async fn read(
        store: &Store,
        namespace: &Namespace,
        mut wanted: BTreeSet<Id>,
    ) -> Result<Self, StoreError> {
        let mut known = BTreeMap::new();
        for _ in 0..MAX_CHAIN {
            let ids = Vec::from_iter(wanted);
            let items = retrying(|| store.entities_named(namespace, &ids)).await?;
            for (id, item) in ids.into_iter().zip(items) {
                let said = item.record.map(|record| Said {
                    parent: record.parent.filter(|_| record.billing.is_none()),
                    billing: record.billing,
                });
                known.insert(id, said.unwrap_or_default());
            }
            let parents = known.values().filter_map(|said| said.parent.clone());
            wanted = parents
                .filter(|parent| !known.contains_key(parent))
                .collect();
        }
        Ok(Self(known))
    }

    /// The entity's own, or else that of its nearest ancestor, or else the default.
    pub fn of(&self, entity: &Id) -> Billing {
        let chain = successors(self.0.get(entity), |said| self.0.get(said.parent.as_ref()?));
        let nearest = chain.take(MAX_CHAIN).find_map(|said| said.billing.clone());
        nearest.unwrap_or_default()
    }
}
