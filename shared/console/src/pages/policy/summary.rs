//! The policy in words, with its latest revisions and what its shadow limits would have refused.

use askama::Template;
use weir_api::{Page, RefusalsPage, RefusalsQuery, Route};
use weir_rules::{Document, Time};
use weir_words::{Overview, Passage, Section};

use super::history::{self, Entry};
use super::remote;
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

const LATEST_REVISIONS: usize = 5;
const SHADOWED_ROWS: usize = 20;
const MAX_SECTIONS: usize = 100;
const MAX_RULES: usize = 50;

/// Each as `range` names it, in words, and its length. The second is the default.
const RANGES: [(&str, &str, i64); 4] = [
    ("1h", "Hour", Time::HOUR),
    ("24h", "Day", Time::DAY),
    ("7d", "Week", 7 * Time::DAY),
    ("30d", "30 days", 30 * Time::DAY),
];

#[derive(Template)]
#[template(path = "policy/summary.html")]
struct Summary<'a> {
    visit: &'a Visit<'a>,
    /// None without a policy.
    words: Option<Words>,
    history: Page<Entry>,
    shadowed: Result<RefusalsPage, Failure>,
    /// Each range's name and label, and whether it is chosen.
    ranges: Vec<(&'static str, &'static str, bool)>,
}

struct Words {
    revision: u64,
    entity_count: usize,
    levels: Vec<Level>,
    more: usize,
}

struct Level {
    heading: String,
    rules: Vec<Passage>,
    more: usize,
}

pub async fn page(visit: &Visit<'_>) -> Outcome {
    let range = visit.param("range").unwrap_or(RANGES[1].0);
    let (_, _, length) = RANGES
        .into_iter()
        .find(|(name, ..)| *name == range)
        .ok_or_else(|| Failure::invalid("range: use 1h, 24h, 7d or 30d."))?;
    let query = RefusalsQuery {
        from: Some(visit.now - length),
        shadowed: true,
        limit: Some(SHADOWED_ROWS),
        cursor: visit.param("cursor").map(Into::into),
        ..RefusalsQuery::default()
    };
    let policy = async {
        let mut history = history::entries(visit, LATEST_REVISIONS, None).await?;
        history.items.truncate(LATEST_REVISIONS);
        let latest = history.items.iter().map(|entry| entry.revision).max();
        Ok::<_, Failure>((in_force(visit, latest).await?, history))
    };
    let (policy, shadowed) = tokio::join!(policy, visit.get(Route::Refusals, &query));
    let (policy, history) = policy?;
    visit.render(&Summary {
        visit,
        words: policy.map(|(revision, document)| Words::of(revision, &document, visit.now)),
        history,
        shadowed,
        ranges: RANGES
            .map(|(name, label, _)| (name, label, name == range))
            .into(),
    })
}

/// To ask by number spares reading every declared entity. The audit's `latest` is in force if no revision follows it.
async fn in_force(
    visit: &Visit<'_>,
    latest: Option<u64>,
) -> Result<Option<(u64, Document)>, Failure> {
    if let Some(latest) = latest {
        let next = remote::find(visit, Some(latest + 1));
        if let (Some(found), None) = tokio::try_join!(remote::find(visit, Some(latest)), next)? {
            return Ok(Some(found));
        }
    }
    remote::find(visit, None).await
}

impl Words {
    fn of(revision: u64, document: &Document, now: Time) -> Self {
        let sections = Overview::of(document, now).sections();
        Self {
            revision,
            entity_count: document.entities.len(),
            more: sections.len().saturating_sub(MAX_SECTIONS),
            levels: sections
                .into_iter()
                .take(MAX_SECTIONS)
                .map(Level::of)
                .collect(),
        }
    }
}

impl Level {
    fn of(Section { heading, lines }: Section) -> Self {
        let groups = lines.chunk_by(|_, next| next.starts_with(' '));
        let mut rules: Vec<_> = groups
            .map(|group| {
                Passage::new(&group[0]).with(group[1..].iter().map(|line| line.trim_start()))
            })
            .collect();
        let more = rules.len().saturating_sub(MAX_RULES);
        rules.truncate(MAX_RULES);
        Self {
            heading,
            rules,
            more,
        }
    }
}
