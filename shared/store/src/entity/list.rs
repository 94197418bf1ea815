//! Reading a namespace's entities, whole or by the page.

use std::collections::BTreeMap;

use futures_util::{TryStreamExt, future::try_join_all, stream::FuturesUnordered};
use weir_rules::{Id, Namespace};

use super::item::{LANES, identified, in_lane, weigh};
use crate::item::{Attributes, Item};
use crate::table::Partition;
use crate::{EntityItem, Page, Paging, Store, StoreError};

/// How many items of each lane are in memory at once while a whole namespace is read.
const VISITED_AT_ONCE: usize = 1000;

impl Store {
    /// Every entity item of a namespace, read consistently. It retries by itself, page by page.
    pub async fn entities(
        &self,
        namespace: &Namespace,
    ) -> Result<BTreeMap<Id, EntityItem>, StoreError> {
        let mut all = BTreeMap::new();
        self.visit_entities(namespace, |id, item| _ = all.insert(id, item))
            .await?;
        Ok(all)
    }

    /// The same, in no order, for a caller that keeps only a part of each.
    pub async fn visit_entities(
        &self,
        namespace: &Namespace,
        mut visit: impl FnMut(Id, EntityItem),
    ) -> Result<(), StoreError> {
        let read = |lane: u32, after: Option<String>| async move {
            let page = self
                .lane(
                    namespace,
                    lane,
                    None,
                    Paging {
                        after: after.as_deref(),
                        limit: VISITED_AT_ONCE,
                    },
                )
                .await?;
            Ok::<_, StoreError>((lane, page))
        };
        let mut reads: FuturesUnordered<_> = (0..LANES).map(|lane| read(lane, None)).collect();
        while let Some((lane, page)) = reads.try_next().await? {
            for item in &page.items {
                let (id, item) = identified(item)?;
                visit(id, item);
            }
            if page.next.is_some() {
                reads.push(read(lane, page.next));
            }
        }
        Ok(())
    }

    async fn lane(
        &self,
        namespace: &Namespace,
        lane: u32,
        prefix: Option<&Id>,
        paging: Paging<'_>,
    ) -> Result<Page<Item>, StoreError> {
        self.page_within(
            Partition::Ascending(in_lane(namespace, lane, "").pk),
            prefix.map(|prefix| &**prefix),
            paging,
        )
        .await
    }

    /// A namespace's entity items in order of id, or those whose id starts with `prefix`. It retries by itself.
    pub async fn list_entities(
        &self,
        namespace: &Namespace,
        prefix: Option<&Id>,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        let each = Paging {
            limit: paging.limit.min(paging.limit / 8 + 8),
            ..paging
        };
        let pages =
            try_join_all((0..LANES).map(|lane| self.lane(namespace, lane, prefix, each))).await?;
        // Past the first id at which a lane was cut short, that lane may hold more.
        let mut next = pages.iter().filter_map(|page| page.next.clone()).min();
        let mut items = BTreeMap::new();
        for item in pages.into_iter().flat_map(|page| page.items) {
            items.insert(item.required::<String>("sk")?, item);
        }
        items.retain(|id, _| next.as_ref().is_none_or(|next| id <= next));
        if items.len() > paging.limit {
            next = items.keys().take(paging.limit).next_back().cloned();
        }
        let mut page = Page {
            items: items.into_values().take(paging.limit).collect(),
            next,
        };
        page.cut_by_bytes(weigh)?;
        page.try_map(identified)
    }
}
