//! `GET /namespaces`.

use weir_api::PageQuery;
use weir_control::list_namespaces;
use weir_reply::Outcome;
use weir_store::Store;

use super::paging::{WantedPage, page};
use crate::request::RoutedRequest;

pub(super) async fn list(store: &Store, request: &RoutedRequest) -> Outcome {
    let query: PageQuery = request.query()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let listed = list_namespaces(store, wanted.paging()).await?;
    page(listed.items, listed.next)
}
