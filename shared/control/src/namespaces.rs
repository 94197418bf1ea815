//! The namespaces of a table, each with its revision and last change.

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_api::{LastChange, NamespaceRow};
use weir_rules::Namespace;
use weir_store::{Page, Paging, Read, Store, StoreError, retrying};

/// Each row takes two reads.
const MOST_ON_A_PAGE: usize = 100;
const AT_ONCE: usize = 20;

/// Those that have a policy and are in the index, in order of name.
pub async fn list_namespaces(
    store: &Store,
    paging: Paging<'_>,
) -> Result<Page<NamespaceRow>, StoreError> {
    let limit = paging.limit.min(MOST_ON_A_PAGE);
    let names = store.namespaces(Paging { limit, ..paging }).await?;
    let mut items = rows(store, names.items).await?;
    items.retain(|row| row.revision > 0);
    Ok(Page {
        items,
        next: names.next,
    })
}

/// All that a scan of the table finds, with revision 0 for one that has only blocks or entity records.
/// Those with a policy are in the index afterwards.
pub async fn scan_namespaces(store: &Store) -> Result<Vec<NamespaceRow>, StoreError> {
    rows(store, store.scan_namespaces().await?).await
}

async fn rows(store: &Store, names: Vec<Namespace>) -> Result<Vec<NamespaceRow>, StoreError> {
    let rows = stream::iter(names).map(|name| row(store, name));
    rows.buffered(AT_ONCE).try_collect().await
}

async fn row(store: &Store, name: Namespace) -> Result<NamespaceRow, StoreError> {
    let head = retrying(|| store.head(&name, Read::Consistent)).await?;
    store.list_head(&name, &head).await?;
    let newest = Paging {
        after: None,
        limit: 1,
    };
    let mut trail = store.audit_trail(&name, None, newest).await?;
    let last_change = trail.items.pop().map(|entry| LastChange {
        at: entry.at,
        principal: entry.principal,
        action: entry.action,
    });
    Ok(NamespaceRow {
        name,
        revision: head.revision,
        last_change,
    })
}
