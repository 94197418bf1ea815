//! `GET /balances`.

use weir_api::{BalancesQuery, BalancesReply, Standing};
use weir_limiter::Limiter;
use weir_reply::{Outcome, json};

use crate::request::RoutedRequest;

pub(super) async fn get(limiter: &Limiter, request: &RoutedRequest) -> Outcome {
    let query: BalancesQuery = request.query()?;
    let balances = limiter
        .balances(&request.namespace()?, query.entity)
        .await?;
    let body = BalancesReply {
        checked_at: balances.checked_at,
        limits: balances.limits.iter().map(Standing::from).collect(),
        truncated: balances.truncated,
    };
    json(200, &body)
}
