//! `/entity` and `/entities`.

use weir_api::header::{self, etag};
use weir_api::{EditEntityReply, EntitiesQuery, EntityQuery, EntityRow};
use weir_control::{Control, Edited, EntityEdit, Precondition, record_digest};

use super::etags::listed_in;
use super::paging::{WantedPage, page};
use crate::reply::{self, Outcome, WithHeader};
use crate::request::{RoutedRequest, without_byte_order_mark};

pub(super) async fn get(control: &Control, request: &RoutedRequest) -> Outcome {
    let EntityQuery { id } = request.query()?;
    let record = control.entity(&request.namespace()?, &id).await?;
    Ok(reply::json(200, &record)?.with(header::ETAG, etag(record_digest(&record))))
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
    let records = control
        .entities(
            &request.namespace()?,
            query.parent.as_ref(),
            wanted.paging(),
        )
        .await?;
    let rows = records
        .items
        .into_iter()
        .map(|(id, record)| EntityRow { id, record });
    page(rows.collect(), records.next)
}

async fn edit(control: &Control, request: &RoutedRequest, edit: EntityEdit<'_>) -> Outcome {
    let EntityQuery { id } = request.query()?;
    let precondition = Precondition {
        one_of: listed_in(&request.headers, header::IF_MATCH),
        none_of: listed_in(&request.headers, header::IF_NONE_MATCH),
    };
    let Edited { changes, digest } = control
        .edit_entity_if(&request.namespace()?, &id, edit, precondition)
        .await?;
    let body = EditEntityReply {
        id,
        change_count: changes.count,
        changes: changes.listed,
    };
    let reply = reply::json(200, &body)?;
    Ok(match digest {
        Some(digest) => reply.with(header::ETAG, etag(digest)),
        None => reply,
    })
}
