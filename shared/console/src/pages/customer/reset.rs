//! Filling one limit again.

use weir_api::{ResetBody, ResetReply, Route, header};
use weir_rules::Id;

use super::fields::{self, Form};
use crate::change::{Change, Done, Review};
use crate::failure::{Failure, Outcome};
use crate::format;
use crate::visit::Visit;

pub struct Reset(pub Id);

impl Change for Reset {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        // There is nothing to type.
        if !visit.is_post && visit.may_change {
            return self.review(visit).await;
        }
        let (resource, name) = fields::limit_in_address(visit)?;
        let about = format!("A reset fills the limit “{name}” on {resource} again.");
        Form {
            visit,
            id: &self.0,
            title: "Reset a limit",
            about,
            refusal,
            fields: vec![],
        }
        .show()
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let (limit, _) = fields::named_limit(visit, &self.0).await?;
        let [left, full] =
            [limit.remaining, limit.capacity].map(|amount| format::amount(amount, &limit.unit));
        visit.render(&Review {
            visit,
            title: format!("Reset a limit of {}?", self.0),
            effects: vec![
                format!("The limit “{}” on {} has {left} left, and starts afresh with {full}.", limit.name, limit.resource),
                "Any debt is forgiven, any lock is lifted, and a top-up that is not credit is dropped.".into(),
                "Its credit, its recorded usage and its parents' limits stay as they are.".into(),
            ],
            warnings: vec![],
            button: "Reset",
            is_dangerous: true,
            pinned: vec![],
        })
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let (resource, name) = fields::limit_in_address(visit)?;
        let notice = format!("The limit “{name}” on {resource} was reset.");
        let body = ResetBody {
            entity: self.0.clone(),
            resource: Some(resource),
            limits: Some(vec![name]),
        };
        let call = visit
            .call(Route::Reset)
            .json(&body)
            .header(header::IDEMPOTENCY_KEY, visit.form_id());
        call.fetch::<ResetReply>().await?;
        Ok(Done {
            notice,
            to: visit.customer_link(&self.0),
        })
    }
}
