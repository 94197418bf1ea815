//! The pages. Each module's `route` answers its own path and those below it.

mod customer;
mod customers;
mod overview;
mod playground;
mod policy;

use futures_util::FutureExt;

use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub fn owns(path: &str) -> bool {
    let section = path.split('/').nth(1).unwrap_or_default();
    path == "/" || matches!(section, "customers" | "customer" | "policy" | "playground")
}

pub async fn route(visit: &Visit<'_>) -> Outcome {
    match visit.section() {
        "" => overview::route(visit).boxed().await,
        "customers" => customers::route(visit).boxed().await,
        "customer" => customer::route(visit).boxed().await,
        "policy" => policy::route(visit).boxed().await,
        "playground" if visit.is_dev() => playground::route(visit).boxed().await,
        _ => Err(Failure::no_page()),
    }
}
