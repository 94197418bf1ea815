//! One customer: where it stands, why it is refused, and the changes that mend that.

mod block;
mod fields;
mod gauges;
mod lookup;
mod plan;
mod reset;
mod standing;
mod statement;
mod top_up;
mod trail;
mod usage;
mod view;
mod why;

use futures_util::FutureExt;
use weir_rules::Id;

use crate::change;
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub async fn route(visit: &Visit<'_>) -> Outcome {
    let id: Option<Id> = visit.parsed("id")?;
    let id =
        id.ok_or_else(|| Failure::invalid("The address names no customer: it needs an id."))?;
    match visit.path() {
        "/customer" => view::page(visit, &id).boxed().await,
        "/customer/plan" => change::run(visit, &plan::ChangePlan(id)).boxed().await,
        "/customer/top-up" => change::run(visit, &top_up::TopUp(id)).boxed().await,
        "/customer/reset" => change::run(visit, &reset::Reset(id)).boxed().await,
        "/customer/block" => change::run(visit, &block::PutBlock(id)).boxed().await,
        "/customer/unblock" => change::run(visit, &block::Unblock(id)).boxed().await,
        "/customer/statement" => statement::download(visit, &id).boxed().await,
        _ => Err(Failure::no_page()),
    }
}
