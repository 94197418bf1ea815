//! The policy page: the policy in words, its history, its editor and its rollback.

mod diff;
mod edit;
mod history;
mod plan;
mod remote;
mod rollback;
mod summary;
mod yaml;

use crate::change;
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub async fn route(visit: &Visit<'_>) -> Outcome {
    match visit.path() {
        "/policy" => summary::page(visit).await,
        "/policy/history" => history::list(visit).await,
        "/policy/revision" => history::revision(visit).await,
        "/policy/edit" => change::run(visit, &edit::Edit).await,
        "/policy/rollback" => change::run(visit, &rollback::RollBack).await,
        _ => Err(Failure::no_page()),
    }
}
