//! Reading entity records.

use weir_rules::{Entity, Id, Namespace};
use weir_store::{Page, Paging, retrying};

use crate::context::Context;
use crate::error::Error;

pub(crate) async fn get(
    context: &Context,
    namespace: &Namespace,
    id: &Id,
) -> Result<Entity, Error> {
    retrying(|| context.store.entity(namespace, id))
        .await?
        .record
        .ok_or_else(|| Error::NoEntity(id.clone()))
}

pub(crate) async fn list(
    context: &Context,
    namespace: &Namespace,
    parent: Option<&Id>,
    paging: Paging<'_>,
) -> Result<Page<(Id, Entity)>, Error> {
    let Page { items, next } = match parent {
        Some(parent) => {
            context
                .store
                .list_children(namespace, parent, paging)
                .await?
        }
        None => context.store.list_entities(namespace, None, paging).await?,
    };
    Ok(Page {
        items: items
            .into_iter()
            .filter_map(|(id, item)| Some((id, item.record?)))
            .collect(),
        next,
    })
}
