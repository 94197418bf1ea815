//! The customer's page.

use askama::Template;
use weir_api::{Alert, AuditEntry, EntityRow, Route};
use weir_rules::Id;

use super::gauges::{self, Group};
use super::standing::{Facts, RESOURCES_A_PAGE};
use super::trail::{self, Listed};
use super::usage::Usage;
use super::why::Why;
use super::{fields, statement};
use crate::failure::{Failure, Outcome};
use crate::link::Link;
use crate::range::{Preset, TimeRange};
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "customer/page.html")]
struct CustomerPage<'a> {
    visit: &'a Visit<'a>,
    facts: &'a Facts,
    why: Why,
    groups: Vec<Group>,
    preset: Preset,
    plan_form: Link,
    block_form: Link,
    usage: Result<Usage, Failure>,
    children: Listed<EntityRow>,
    alerts: Listed<Alert>,
    changes: Listed<AuditEntry>,
    periods: Vec<(String, String)>,
}

pub async fn page(visit: &Visit<'_>, id: &Id) -> Outcome {
    let range = TimeRange::of(visit)?;
    let (facts, usage, children, alerts, changes) = tokio::join!(
        Facts::read(visit, id),
        Usage::read(visit, id, &range),
        trail::list(visit, "children", Route::Entities, "parent", id),
        trail::list(visit, "alerts", Route::Alerts, "entity", id),
        trail::list(visit, "changes", Route::Audit, "entity", id),
    );
    let facts = &facts?;
    visit.render(&CustomerPage {
        visit,
        facts,
        why: Why::of(visit, facts),
        groups: gauges::groups(visit, facts),
        preset: range.preset,
        plan_form: fields::link(visit, "plan", id),
        block_form: fields::link(visit, "block", id),
        usage,
        children,
        alerts,
        changes,
        periods: statement::periods(&facts.billing(id), visit.now),
    })
}

impl CustomerPage<'_> {
    fn metadata(&self) -> Vec<(&String, &String)> {
        let record = self.facts.records.get(self.facts.id());
        record
            .into_iter()
            .flat_map(|record| &record.metadata)
            .collect()
    }

    fn billing(&self) -> String {
        let billing = self.facts.billing(self.facts.id());
        format!(
            "Starts on day {} of the month, in {}",
            billing.day,
            billing.tz.unwrap_or_default()
        )
    }

    fn are_balances_cut(&self) -> bool {
        self.facts
            .customer
            .balances
            .as_ref()
            .is_some_and(|balances| balances.truncated)
    }

    fn earlier_resources(&self) -> Option<Link> {
        let skipped = self.facts.resources_skipped;
        (skipped > 0).then(|| {
            self.visit
                .here()
                .with("skip", skipped.saturating_sub(RESOURCES_A_PAGE))
        })
    }

    fn later_resources(&self) -> Option<Link> {
        let shown = self.facts.resources_skipped + RESOURCES_A_PAGE;
        (shown < self.facts.resource_count).then(|| self.visit.here().with("skip", shown))
    }

    fn details(&self, entry: &AuditEntry) -> Vec<String> {
        trail::details(self.visit, entry)
    }
}
