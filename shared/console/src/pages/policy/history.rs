//! The revisions, and what each changed.

use askama::Template;
use weir_api::{Action, AuditDetails, AuditEntry, AuditQuery, Page, Route};
use weir_rules::Time;
use weir_words::grouped;

use super::diff::Diff;
use super::remote;
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

const PAGE: usize = 25;

/// The audit's `limit` counts entries of every action, so revisions can be far apart in it.
const TRAIL_PAGE: usize = 250;
const MOST_CALLS: usize = 8;

/// How many changed paths a row names.
const NAMED: usize = 2;

/// One apply.
pub struct Entry {
    pub revision: u64,
    pub at: Time,
    pub principal: String,
    pub changes: String,
}

#[derive(Template)]
#[template(path = "policy/history.html")]
struct History<'a> {
    visit: &'a Visit<'a>,
    page: Page<Entry>,
}

#[derive(Template)]
#[template(path = "policy/revision.html")]
struct Revision<'a> {
    visit: &'a Visit<'a>,
    number: u64,
    diff: Diff,
    is_in_force: bool,
}

/// Newest first. It stops once it has `wanted`, and may have more.
pub async fn entries(
    visit: &Visit<'_>,
    wanted: usize,
    cursor: Option<&str>,
) -> Result<Page<Entry>, Failure> {
    let mut items = vec![];
    let mut next = cursor.map(Into::into);
    for _ in 0..MOST_CALLS {
        let query = AuditQuery {
            action: Some(Action::ApplyPolicy),
            limit: Some(TRAIL_PAGE),
            cursor: next,
            ..AuditQuery::default()
        };
        let page: Page<AuditEntry> = visit.get(Route::Audit, &query).await?;
        items.extend(page.items.into_iter().map(entry));
        next = page.next;
        if next.is_none() || items.len() >= wanted {
            break;
        }
    }
    Ok(Page { items, next })
}

fn entry(audited: AuditEntry) -> Entry {
    let details: AuditDetails = serde_json::from_value(audited.details.into()).unwrap_or_default();
    let mut paths = details.paths.unwrap_or_default();
    paths.truncate(NAMED);
    let paths = paths.join(", ");
    Entry {
        revision: details.revision.unwrap_or_default(),
        at: audited.at,
        principal: audited.principal,
        changes: match details.change_count.unwrap_or_default() {
            0 => "None".into(),
            1..=NAMED => paths,
            count => format!("{paths} and {} more", grouped(count - NAMED)),
        },
    }
}

pub async fn list(visit: &Visit<'_>) -> Outcome {
    let page = entries(visit, PAGE, visit.param("cursor")).await?;
    visit.render(&History { visit, page })
}

pub async fn revision(visit: &Visit<'_>) -> Outcome {
    let number = visit.parsed::<u64>("number")?.filter(|number| *number > 0);
    let number = number.ok_or_else(|| Failure::invalid("number: name a revision, from 1 up."))?;
    let (document, before, next) = tokio::try_join!(
        remote::applied(visit, number),
        remote::applied(visit, number - 1),
        remote::find(visit, Some(number.saturating_add(1))),
    )?;
    visit.render(&Revision {
        visit,
        number,
        diff: Diff::between(&before, &document),
        is_in_force: next.is_none(),
    })
}
