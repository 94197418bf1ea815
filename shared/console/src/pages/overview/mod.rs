//! The overview: a namespace's usage and refusals over time, and its newest alerts and changes.

mod ranking;
mod readings;
mod refusals;
mod tally;
mod usage;

use askama::Template;
use futures_util::join;
use weir_api::{Alert, AlertsQuery, AuditEntry, AuditQuery, Page, RefusalsQuery, Route};

use crate::failure::{Failure, Outcome};
use crate::range::TimeRange;
use crate::visit::Visit;
use refusals::Refusals;
use usage::Usage;

/// How many alerts are shown, and how many changes.
const EVENTS: usize = 6;

/// The most rows that the API gives at once.
const REFUSAL_ROWS: usize = 1000;

/// A panel whose call failed says so, and the others are still shown.
#[derive(Template)]
#[template(path = "overview/page.html")]
struct Overview<'a> {
    visit: &'a Visit<'a>,
    usage: Usage<'a>,
    refusals: Result<Refusals<'a>, Failure>,
    alerts: Result<Vec<Alert>, Failure>,
    changes: Result<Vec<AuditEntry>, Failure>,
}

pub async fn route(visit: &Visit<'_>) -> Outcome {
    let range = TimeRange::of(visit)?;
    let unit = visit.parsed("unit")?.unwrap_or("requests".parse()?);
    if visit.param(usage::PART) == Some("usage") {
        return visit.render(&Usage::read(visit, &range, unit).await?);
    }
    let limit = Some(EVENTS);
    let refusals = RefusalsQuery {
        limit: Some(REFUSAL_ROWS),
        ..range.refusals_query()
    };
    let alerts = AlertsQuery {
        limit,
        ..AlertsQuery::default()
    };
    let changes = AuditQuery {
        limit,
        ..AuditQuery::default()
    };
    let (usage, refusals, alerts, changes) = join!(
        Usage::read(visit, &range, unit),
        visit.get(Route::Refusals, &refusals),
        visit.get::<Page<_>, _>(Route::Alerts, &alerts),
        visit.get::<Page<_>, _>(Route::Audit, &changes),
    );
    let usage = usage?;
    if let (Some(failure), Err(_), Err(_), Err(_)) = (&usage.failure, &refusals, &alerts, &changes)
    {
        return Err(failure.clone());
    }
    visit.render(&Overview {
        visit,
        usage,
        refusals: refusals.map(|page| Refusals::new(visit, &range, page)),
        alerts: alerts.map(|page| page.items),
        changes: changes.map(|page| page.items),
    })
}

impl Overview<'_> {
    /// Applying a policy is audited, so a namespace that has a trail is not new.
    fn is_new(&self) -> bool {
        self.changes.as_ref().is_ok_and(Vec::is_empty)
            && !self.visit.namespaces.contains(&self.visit.namespace)
    }
}
