//! The customers page: finding an entity, and creating one.

mod create;
mod list;

use crate::change;
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub async fn route(visit: &Visit<'_>) -> Outcome {
    match visit.path() {
        "/customers" => list::page(visit).await,
        "/customers/new" => change::run(visit, &create::Create).await,
        _ => Err(Failure::no_page()),
    }
}
