//! The playground: calls on `weir dev`, their answers, and the code for them.
//!
//! Every form posts to the page's own address, applies once, and redirects. So a reload only reads.

mod actions;
mod answer;
mod json;
mod snippet;
mod view;

use self::actions::Action;
use crate::failure::{Failure, Outcome};
use crate::response::with_status;
use crate::visit::Visit;

pub async fn route(visit: &Visit<'_>) -> Outcome {
    if visit.path() != "/playground" {
        return Err(Failure::no_page());
    }
    if !visit.is_post {
        return view::page(visit, None).await;
    }
    let action = Action::of(visit)?;
    match visit.forms.once(visit.form_id(), action.apply(visit)).await {
        Ok(response) => Ok(response),
        Err(refusal) => {
            let page = view::page(visit, Some((action, &refusal))).await?;
            Ok(with_status(page, refusal.status()))
        }
    }
}
