//! `/entity` and `/entities`.

use weir_api::header::{self, etag};
use weir_api::{EditEntityReply, EntitiesQuery, EntityQuery, EntityRow};
use weir_control::{Control, Edited, EntityEdit, EntitySearch, Precondition, record_digest};
use weir_reply::{Outcome, WithHeader, json};
use weir_rules::{Entity, Id, Invalid};

use super::error::failure;
use super::etags::listed_in;
use super::paging::{WantedPage, page};
use crate::request::{RoutedRequest, without_byte_order_mark};

pub(super) async fn get(control: &Control, request: &RoutedRequest) -> Outcome {
    let EntityQuery { id } = request.query()?;
    let record = control
        .entity(&request.namespace()?, &id)
        .await
        .map_err(failure)?;
    Ok(json(200, &record)?.with(header::ETAG, etag(record_digest(&record))))
}

pub(super) async fn put(control: &Control, request: &RoutedRequest) -> Outcome {
    edit(control, request, EntityEdit::Put(&request.body)).await
}

pub(super) async fn patch(control: &Control, request: &RoutedRequest) -> Outcome {
    let patch = without_byte_order_mark(&request.body)?;
    edit(control, request, EntityEdit::Patch(patch)).await
}

pub(super) async fn delete(control: &Control, request: &RoutedRequest) -> Outcome {
    edit(control, request, EntityEdit::Delete).await
}

pub(super) async fn list(control: &Control, request: &RoutedRequest) -> Outcome {
    let query: EntitiesQuery = request.query()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let namespace = request.namespace()?;
    let search = EntitySearch {
        prefix: query.prefix.as_ref(),
        usage_days: query.usage_days,
    };
    if search.prefix.is_none() && search.usage_days.is_none() {
        let records = control
            .entities(&namespace, query.parent.as_ref(), wanted.paging())
            .await
            .map_err(failure)?;
        let rows = records.items.into_iter();
        return page(
            rows.map(|(id, record)| row(id, Some(record))).collect(),
            records.next,
        );
    }
    if query.parent.is_some() {
        return Err(Invalid("parent: cannot be combined with prefix or usage_days".into()).into());
    }
    let found = control
        .search_entities(&namespace, search, wanted.paging())
        .await
        .map_err(failure)?;
    let rows = found.items.into_iter();
    page(
        rows.map(|(id, record)| row(id, record)).collect(),
        found.next,
    )
}

fn row(id: Id, record: Option<Entity>) -> EntityRow {
    EntityRow {
        id,
        no_record: record.is_none(),
        record: record.unwrap_or_default(),
    }
}

async fn edit(control: &Control, request: &RoutedRequest, edit: EntityEdit<'_>) -> Outcome {
    let EntityQuery { id } = request.query()?;
    let precondition = Precondition {
        one_of: listed_in(&request.headers, header::IF_MATCH),
        none_of: listed_in(&request.headers, header::IF_NONE_MATCH),
    };
    let Edited { changes, digest } = control
        .edit_entity_if(&request.namespace()?, &id, edit, precondition)
        .await
        .map_err(failure)?;
    let body = EditEntityReply {
        id,
        change_count: changes.count,
        changes: changes.listed,
    };
    let reply = json(200, &body)?;
    Ok(match digest {
        Some(digest) => reply.with(header::ETAG, etag(digest)),
        None => reply,
    })
}
