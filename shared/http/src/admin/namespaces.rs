//! `GET /namespaces`.

use weir_api::PageQuery;
use weir_control::{Error, list_namespaces};
use weir_store::Store;

use super::paging::{WantedPage, page};
use crate::reply::Outcome;
use crate::request::RoutedRequest;

pub(super) async fn list(store: &Store, request: &RoutedRequest) -> Outcome {
    let query: PageQuery = request.query()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let listed = list_namespaces(store, wanted.paging())
        .await
        .map_err(Error::from)?;
    page(listed.items, listed.next)
}
