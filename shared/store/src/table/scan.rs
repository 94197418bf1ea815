//! Every item of one namespace. No function may do this: it reads the whole table.

use super::traced;
use crate::item::{Item, Key, text};
use crate::{Store, StoreError, persisting};
use weir_rules::Namespace;

/// How many of the table's items one call looks at. DynamoDB also stops at 1 MB.
const PAGE: i32 = 2000;

/// A pass over the table, a page at a time and in no order. Each page is read consistently, but at its own moment.
pub struct Scan<'a> {
    store: &'a Store,
    /// `None` for the heads of all namespaces.
    namespace: Option<&'a Namespace>,
    after: Option<Item>,
    is_done: bool,
}

impl Store {
    pub fn scan<'a>(&'a self, namespace: &'a Namespace) -> Scan<'a> {
        Scan {
            store: self,
            namespace: Some(namespace),
            after: None,
            is_done: false,
        }
    }

    /// Every policy head, and any other item with a head's sort key.
    pub(crate) fn scan_heads(&self) -> Scan<'_> {
        Scan {
            store: self,
            namespace: None,
            after: None,
            is_done: false,
        }
    }
}

impl Scan<'_> {
    /// The next page, which may be empty, or `None` after the last. It waits out throttling.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Item>>, StoreError> {
        if self.is_done {
            return Ok(None);
        }
        let (filter, value) = match self.namespace {
            // Only to send less: it also matches longer names, and ids.
            Some(namespace) => ("contains(pk, :value)", format!("#{namespace}")),
            None => ("sk = :value", "head".into()),
        };
        let call = self
            .store
            .client
            .scan()
            .table_name(&*self.store.table)
            .consistent_read(true)
            .limit(PAGE)
            .set_exclusive_start_key(self.after.clone())
            .filter_expression(filter)
            .expression_attribute_values(":value", text(value));
        let reply = persisting(|| async { Ok(traced("Scan", call.clone().send()).await?) }).await?;
        self.after = reply.last_evaluated_key;
        self.is_done = self.after.is_none();
        let mut items = reply.items.unwrap_or_default();
        if let Some(namespace) = self.namespace {
            let namespace: &str = namespace;
            items.retain(|item| {
                Key::of(item).is_ok_and(|key| key.kind_and_parts().1.first() == Some(&namespace))
            });
        }
        Ok(Some(items))
    }
}
