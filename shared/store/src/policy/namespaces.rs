//! Which namespaces have a policy. Their heads are in the index, so that listing them takes no scan.

use std::collections::BTreeSet;

use weir_rules::Namespace;

use super::head::POLICY;
use crate::expression::Update;
use crate::item::{Item, Key, text};
use crate::retry::retrying_through_conflicts;
use crate::table::traced;
use crate::{Head, INDEX, Page, Paging, Store, StoreError, retrying};

/// The `list` of every head that has a revision. It names no namespace, so a head can be copied to another.
pub(crate) const LISTING: &str = "policy#";

impl Store {
    /// In order of name. The index is eventually consistent, so one may have been deleted. It retries by itself.
    pub async fn namespaces(&self, paging: Paging<'_>) -> Result<Page<Namespace>, StoreError> {
        // Every head has the same sort key, so the index has them in no order, and each page reads all their keys.
        let query = self
            .client
            .query()
            .table_name(&*self.table)
            .index_name(INDEX)
            .key_condition_expression("#list = :list")
            .expression_attribute_names("#list", INDEX)
            .expression_attribute_values(":list", text(LISTING));
        let mut names = BTreeSet::new();
        let mut start = None;
        loop {
            let query = query.clone().set_exclusive_start_key(start);
            let reply =
                retrying(|| async { Ok(traced("Query", query.clone().send()).await?) }).await?;
            let found = reply.items().iter().filter_map(namespace_of_head);
            names.extend(found.filter(|name| Some(&**name) > paging.after));
            start = reply.last_evaluated_key;
            if start.is_none() {
                break;
            }
        }
        let has_more = names.len() > paging.limit;
        let items = Vec::from_iter(names.into_iter().take(paging.limit));
        let next = items.last().filter(|_| has_more).map(ToString::to_string);
        Ok(Page { items, next })
    }

    /// Puts a head that version 0.1 wrote in the index. Any other costs no call. It retries by itself.
    pub async fn list_head(&self, namespace: &Namespace, head: &Head) -> Result<(), StoreError> {
        if head.is_listed || head.revision == 0 {
            return Ok(());
        }
        let mut update = Update::keeping_format(Head::key(namespace));
        update.require_present("revision");
        update.set(INDEX, text(LISTING));
        retrying_through_conflicts(|| self.update(update.clone()))
            .await
            .map(drop)
    }

    /// Every namespace that has a head, with a policy or without, in order. It reads the whole table, which no
    /// function may.
    pub async fn scan_namespaces(&self) -> Result<Vec<Namespace>, StoreError> {
        let mut names = vec![];
        let mut scan = self.scan_heads();
        while let Some(items) = scan.next_page().await? {
            names.extend(items.iter().filter_map(namespace_of_head));
        }
        names.sort();
        Ok(names)
    }
}

fn namespace_of_head(item: &Item) -> Option<Namespace> {
    let key = Key::of(item).ok()?;
    let namespace = key
        .pk
        .strip_prefix(POLICY)?
        .strip_prefix('#')?
        .parse()
        .ok()?;
    (key == Head::key(&namespace)).then_some(namespace)
}
