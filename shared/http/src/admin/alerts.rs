//! `GET /alerts`.

use weir_aggregation::show_alert;
use weir_api::AlertsQuery;
use weir_reply::Outcome;
use weir_store::Store;

use super::paging::{WantedPage, page};
use crate::request::RoutedRequest;

pub(super) async fn list(store: &Store, request: &RoutedRequest) -> Outcome {
    let query: AlertsQuery = request.query()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let namespace = request.namespace()?;
    let stored = store
        .alerts(&namespace, query.entity.as_ref(), wanted.paging())
        .await?;
    page(
        stored.items.into_iter().map(show_alert).collect(),
        stored.next,
    )
}
