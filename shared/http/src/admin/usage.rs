//! `GET /usage`.

use weir_api::UsageQuery;
use weir_limiter::Limiter;
use weir_reply::{Outcome, json};

use crate::request::RoutedRequest;

pub(super) async fn list(limiter: &Limiter, request: &RoutedRequest) -> Outcome {
    let query: UsageQuery = request.query()?;
    let namespace = request.namespace()?;
    let page = weir_aggregation::usage(limiter.store(), &namespace, &query, limiter.now()).await?;
    json(200, &page)
}
