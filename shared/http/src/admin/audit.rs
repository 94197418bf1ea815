//! `GET /audit`.

use weir_api::{AuditEntry, AuditQuery};
use weir_reply::Outcome;
use weir_store::Store;

use super::paging::{WantedPage, page};
use crate::request::RoutedRequest;

pub(super) async fn list(store: &Store, request: &RoutedRequest) -> Outcome {
    let query: AuditQuery = request.query()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let trail = store
        .audit_trail(
            &request.namespace()?,
            query.entity.as_ref(),
            wanted.paging(),
        )
        .await?;
    let action = query.action.map(|action| action.to_string());
    let entries = trail
        .items
        .into_iter()
        .filter(|stored| {
            action
                .as_ref()
                .is_none_or(|action| *action == stored.action)
        })
        .map(|stored| AuditEntry {
            at: stored.at,
            principal: stored.principal,
            action: stored.action,
            entity: stored.entity,
            details: stored.details,
        });
    page(entries.collect(), trail.next)
}
