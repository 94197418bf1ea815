//! An entity's children. The index lists them, but lags, so each also has a link that is written with its record.

use std::collections::BTreeSet;

use weir_rules::{Id, Namespace};

use super::item::{identified, key, weigh};
use crate::expression::Update;
use crate::item::{Attributes, Key};
use crate::table::Partition;
use crate::{EntityItem, Page, Paging, Read, Store, StoreError, retrying};

/// How many children are read at once. Each item can take 400 KB.
const BATCH: usize = 100;

/// The index partition that lists an entity's children.
pub(crate) fn listing(namespace: &Namespace, parent: &Id) -> String {
    Key::new("entity", &[namespace, parent], "").pk
}

pub(crate) fn link(namespace: &Namespace, parent: &Id, child: &str) -> Key {
    Key::new("entity", &[namespace, "children", parent], child)
}

/// What must be written with a record whose parent changes.
pub(super) fn relink(
    namespace: &Namespace,
    child: &Id,
    from: Option<&Id>,
    to: Option<&Id>,
) -> Vec<Update> {
    let mut updates = vec![];
    if from != to {
        updates.extend(to.map(|parent| Update::new(link(namespace, parent, child))));
        if let Some(parent) = from {
            let mut removal = Update::new(link(namespace, parent, child));
            removal.delete();
            updates.push(removal);
        }
    }
    updates
}

/// These retry by themselves.
impl Store {
    /// In order of id. One that was added a moment ago may be missing.
    pub async fn list_children(
        &self,
        namespace: &Namespace,
        parent: &Id,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        self.children_in(
            Partition::Listed(listing(namespace, parent)),
            namespace,
            parent,
            paging,
        )
        .await
    }

    /// Every child, however new, or else at least `enough` of them.
    pub async fn children(
        &self,
        namespace: &Namespace,
        parent: &Id,
        enough: usize,
    ) -> Result<Vec<Id>, StoreError> {
        let mut found = BTreeSet::new();
        // Version 0.1 writes no links, so only the index has the children that it stored.
        for partition in [
            Partition::Ascending(link(namespace, parent, "").pk),
            Partition::Listed(listing(namespace, parent)),
        ] {
            let mut after = None;
            while found.len() < enough {
                let paging = Paging {
                    after: after.as_deref(),
                    limit: enough.clamp(10, BATCH),
                };
                let page = self
                    .children_in(partition.clone(), namespace, parent, paging)
                    .await?;
                found.extend(page.items.into_iter().map(|(child, _)| child));
                after = page.next;
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(found.into_iter().collect())
    }

    /// Either listing can name an entity that has left, so each one's record has the last word.
    async fn children_in(
        &self,
        partition: Partition,
        namespace: &Namespace,
        parent: &Id,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        let listed = self
            .page(partition, paging)
            .await?
            .try_map(|item| Ok(key(namespace, &item.required("sk")?)))?;
        let mut page = Page {
            items: vec![],
            next: listed.next,
        };
        for keys in listed.items.chunks(BATCH) {
            page.items.extend(
                retrying(|| self.get_all(keys, Read::Consistent))
                    .await?
                    .into_iter()
                    .flatten(),
            );
            if page.cut_by_bytes(weigh)? {
                break;
            }
        }
        let mut page = page.try_map(identified)?;
        page.items.retain(|(_, item)| item.parent() == Some(parent));
        Ok(page)
    }
}
