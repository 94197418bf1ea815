//! `/entity` and `/entities`.

use weir_api::{EditEntityReply, EntitiesQuery, EntityQuery, EntityRow};
use weir_control::{Control, EntityEdit};

use super::paging::{WantedPage, page};
use crate::reply::{self, Outcome};
use crate::request::{RoutedRequest, without_byte_order_mark};

pub(super) async fn get(control: &Control, request: &RoutedRequest) -> Outcome {
    let EntityQuery { id } = request.query()?;
    reply::json(200, &control.entity(&request.namespace()?, &id).await?)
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
    let changes = control
        .edit_entity(&request.namespace()?, &id, edit)
        .await?;
    let body = EditEntityReply {
        id,
        change_count: changes.count,
        changes: changes.listed,
    };
    reply::json(200, &body)
}
