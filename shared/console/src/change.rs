//! The one way to change something: a form, then a review of what it will do, then the change, once.
//!
//! All three are at one address. `GET` gives the form, which posts to `visit.here()`. That gives the review, which
//! posts the same fields again with a one-time id. That applies the change, and redirects to a page with a notice.

use askama::Template;

use crate::failure::{Failure, Outcome};
use crate::link::Link;
use crate::once::Applied;
use crate::response::{redirect, with_status};
use crate::visit::{DONE, GO_BACK, Visit};

/// Each step may be written as an `async fn`.
pub trait Change: Sync {
    /// The form, filled from `visit.field` if `visit.is_post`. `refusal` is why a later step failed.
    fn form(
        &self,
        visit: &Visit<'_>,
        refusal: Option<&Failure>,
    ) -> impl Future<Output = Outcome> + Send;

    /// Checks the fields and says what will happen: a [`Review`], or a template that calls `ui::confirm`.
    fn review(&self, visit: &Visit<'_>) -> impl Future<Output = Outcome> + Send;

    /// Checks the fields again and makes the change. Give `visit.form_id()` to a route that takes an `Idempotency-Key`.
    fn apply(&self, visit: &Visit<'_>) -> impl Future<Output = Result<Done, Failure>> + Send;
}

/// What a change did, and the page that says so.
pub struct Done {
    pub notice: String,
    pub to: Link,
}

/// The usual review.
#[derive(Template)]
#[template(path = "review.html")]
pub struct Review<'a> {
    pub visit: &'a Visit<'a>,
    /// Such as `Top up acme?`.
    pub title: String,
    /// What will happen, a sentence each.
    pub effects: Vec<String>,
    pub warnings: Vec<String>,
    pub button: &'a str,
    pub is_dangerous: bool,
    /// Fields to add for `apply`, such as the version that was reviewed.
    pub pinned: Vec<(&'static str, String)>,
}

/// Takes whichever step the visit is at.
pub async fn run(visit: &Visit<'_>, change: &impl Change) -> Outcome {
    if !visit.is_post || !visit.field(GO_BACK).is_empty() {
        return change.form(visit, None).await;
    }
    let outcome = if !visit.may_change {
        Err(Failure::Denied(
            "Your credentials may not change this namespace: that takes the admin grant.".into(),
        ))
    } else if visit.form_id().is_empty() {
        change.review(visit).await
    } else {
        let apply = async {
            let Done { notice, to } = change.apply(visit).await?;
            Ok(Applied {
                response: redirect(&to.with(DONE, visit.form_id()))?,
                notice: Some(notice),
            })
        };
        visit.forms.once(visit.form_id(), apply).await
    };
    match outcome {
        Ok(response) => Ok(response),
        // Weir may have made the change. A new form could make it twice, so this one is offered again.
        Err(failure) if failure.status() >= 500 => Err(failure),
        Err(refusal) => {
            let form = change.form(visit, Some(&refusal)).await?;
            Ok(with_status(form, refusal.status()))
        }
    }
}
