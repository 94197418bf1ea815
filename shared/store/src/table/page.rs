//! One page of a partition, in order of sort key.

use super::traced;
use crate::item::{Attributes, Item, text};
use crate::{INDEX, Store, StoreError, retrying};

/// A page that is gathered from several reads ends once it passes this. One read gives at most 1 MB.
const MAX_BYTES: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The sort key to go on after. A page can be empty and still have one.
    pub next: Option<String>,
}

/// Where a page starts, and how many items it has at most.
#[derive(Clone, Copy, Debug)]
pub struct Paging<'a> {
    pub after: Option<&'a str>,
    pub limit: usize,
}

#[derive(Clone)]
pub(crate) enum Partition {
    Ascending(String),
    Descending(String),
    /// In the index, which holds keys only and is eventually consistent.
    Listed(String),
}

impl<T> Page<T> {
    pub(crate) fn try_map<U>(
        self,
        read: impl Fn(&T) -> Result<U, StoreError>,
    ) -> Result<Page<U>, StoreError> {
        Ok(Page {
            items: self.items.iter().map(read).collect::<Result<_, _>>()?,
            next: self.next,
        })
    }
}

impl Page<Item> {
    /// Ends the page with the item that takes it past [`MAX_BYTES`], if another follows. True if it did.
    pub(crate) fn cut_by_bytes(&mut self, weigh: fn(&Item) -> usize) -> Result<bool, StoreError> {
        let mut bytes = 0;
        let last = self.items.iter().position(|item| {
            bytes += weigh(item);
            bytes > MAX_BYTES
        });
        let Some(last) = last.filter(|last| last + 1 < self.items.len()) else {
            return Ok(false);
        };
        self.items.truncate(last + 1);
        self.next = Some(self.items[last].required("sk")?);
        Ok(true)
    }
}

impl Store {
    /// It retries by itself.
    pub(crate) async fn page(
        &self,
        partition: Partition,
        paging: Paging<'_>,
    ) -> Result<Page<Item>, StoreError> {
        self.page_within(partition, None, paging).await
    }

    /// Only the items whose sort key starts with `prefix`, which needs an ascending partition.
    pub(crate) async fn page_within(
        &self,
        partition: Partition,
        prefix: Option<&str>,
        paging: Paging<'_>,
    ) -> Result<Page<Item>, StoreError> {
        let (index, forward, value) = match partition {
            Partition::Ascending(pk) => (None, true, pk),
            Partition::Descending(pk) => (None, false, pk),
            Partition::Listed(list) => (Some(INDEX), true, list),
        };
        // A key condition can say only one thing of the sort key.
        let (onward, bound) = match paging.after {
            after if after < prefix => (" AND begins_with(sk, :bound)", prefix),
            None => ("", None),
            after if forward => (" AND sk > :bound", after),
            after => (" AND sk < :bound", after),
        };
        let values = bound
            .map(|bound| (":bound".into(), text(bound)))
            .into_iter()
            .chain([(":partition".into(), text(value))]);
        let query = self
            .client
            .query()
            .table_name(&*self.table)
            .set_index_name(index.map(String::from))
            .consistent_read(index.is_none())
            .scan_index_forward(forward)
            // One more than is wanted shows whether there is a next page.
            .limit(i32::try_from(paging.limit.saturating_add(1)).unwrap_or(i32::MAX))
            .key_condition_expression(format!("#partition = :partition{onward}"))
            .expression_attribute_names("#partition", index.unwrap_or("pk"))
            .set_expression_attribute_values(Some(values.collect()));
        let reply = retrying(|| async { Ok(traced("Query", query.clone().send()).await?) }).await?;
        let mut items = reply.items.unwrap_or_default();
        let read = items.len();
        if let Some(prefix) = prefix {
            items.retain(|item| {
                item.required::<String>("sk")
                    .is_ok_and(|key| key.starts_with(prefix))
            });
        }
        let is_past_prefix = items.len() < read;
        let last = if items.len() > paging.limit {
            items.truncate(paging.limit);
            items.last()
        } else {
            reply
                .last_evaluated_key
                .as_ref()
                .filter(|_| !is_past_prefix)
        };
        Ok(Page {
            next: last.map(|item| item.required("sk")).transpose()?,
            items,
        })
    }
}
