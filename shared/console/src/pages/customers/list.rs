//! Entities in order of id, searched by the start of the id or by name.

use askama::Template;
use serde::Deserialize;
use weir_api::{EntitiesQuery, EntityRow, ErrorCode, LARGEST_PAGE, Page, Route};
use weir_rules::{Id, Time};

use crate::failure::{Failure, Outcome};
use crate::link::Link;
use crate::visit::Visit;

const PAGE: usize = 50;

/// Names have no index, so one view reads this many of the API's largest pages, and offers to go on.
const NAME_CALLS: usize = 3;

/// How many days of usage may be searched for entities without a record.
const DAY_CHOICES: [u8; 4] = [0, 2, 7, 31];

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum By {
    #[default]
    Id,
    Name,
}

#[derive(Deserialize)]
#[serde(default)]
struct Search {
    q: String,
    by: By,
    days: u8,
    cursor: Option<String>,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            q: String::new(),
            by: By::Id,
            days: 7,
            cursor: None,
        }
    }
}

impl Search {
    fn text(&self) -> &str {
        self.q.trim()
    }

    fn is_by_name(&self) -> bool {
        self.by == By::Name && !self.text().is_empty()
    }
}

#[derive(Default)]
struct Found {
    rows: Vec<EntityRow>,
    next: Option<String>,
    /// How many records a search by name read.
    read: usize,
    /// The start of the usage that was searched for entities without a record.
    usage_since: Option<Time>,
    /// Why usage could not be searched.
    usage_failure: Option<Failure>,
}

#[derive(Template)]
#[template(path = "customers/list.html")]
struct List<'a> {
    visit: &'a Visit<'a>,
    search: Search,
    found: Found,
    /// Why the search could not be made.
    mistake: Option<Failure>,
}

impl List<'_> {
    /// What was typed, as an id. Spaces around it are most often pasted by mistake, but an id may have them.
    fn exact_ids(&self) -> Vec<Id> {
        let mut texts = vec![self.search.text(), self.search.q.as_str()];
        texts.dedup();
        let ids = texts.into_iter().filter_map(|text| text.parse().ok());
        ids.collect()
    }

    /// Each number of days, its words, and whether it is chosen.
    fn day_choices(&self) -> Vec<(u8, String, bool)> {
        let mut choices = Vec::from(DAY_CHOICES);
        choices.push(self.search.days);
        choices.sort_unstable();
        choices.dedup();
        let words = |days| match days {
            0 => "Leave them out".into(),
            1 => "Used today".into(),
            days => format!("Used in the last {days} days"),
        };
        let choice = |days| (days, words(days), days == self.search.days);
        choices.into_iter().map(choice).collect()
    }

    fn next_link(&self) -> Option<Link> {
        Some(self.visit.here().with("cursor", self.found.next.as_ref()?))
    }
}

pub async fn page(visit: &Visit<'_>) -> Outcome {
    let search: Search = visit.query()?;
    let found = if search.is_by_name() {
        by_name(visit, &search).await
    } else {
        by_id(visit, &search).await
    };
    let (found, mistake) = match found {
        Ok(found) => (found, None),
        Err(mistake) if mistake.status() == 400 => (Found::default(), Some(mistake)),
        Err(failure) => return Err(failure),
    };
    visit.render(&List {
        visit,
        search,
        found,
        mistake,
    })
}

async fn by_id(visit: &Visit<'_>, search: &Search) -> Result<Found, Failure> {
    let prefix = Some(search.text()).filter(|text| !text.is_empty());
    let mut query = EntitiesQuery {
        prefix: prefix.map(str::parse).transpose()?,
        usage_days: Some(search.days).filter(|days| *days > 0),
        limit: Some(PAGE),
        cursor: search.cursor.clone(),
        ..EntitiesQuery::default()
    };
    let mut usage_failure = None;
    let page: Page<EntityRow> = match visit.get(Route::Entities, &query).await {
        // The records can still be listed when the usage is on too many resources.
        Err(failure)
            if query.usage_days.is_some() && failure.has_code(ErrorCode::InvalidRequest) =>
        {
            usage_failure = Some(failure);
            query.usage_days = None;
            visit.get(Route::Entities, &query).await?
        }
        page => page?,
    };
    let today = visit.now - visit.now.millis().rem_euclid(Time::DAY);
    let first_day = |days: u8| today - i64::from(days - 1) * Time::DAY;
    Ok(Found {
        rows: page.items,
        next: page.next,
        read: 0,
        usage_since: query.usage_days.map(first_day),
        usage_failure,
    })
}

async fn by_name(visit: &Visit<'_>, search: &Search) -> Result<Found, Failure> {
    let wanted = search.text().to_lowercase();
    let matches = |row: &EntityRow| {
        let name = row.record.name.as_ref();
        name.is_some_and(|name| name.to_lowercase().contains(&wanted))
    };
    let mut found = Found {
        next: search.cursor.clone(),
        ..Found::default()
    };
    for _ in 0..NAME_CALLS {
        let query = EntitiesQuery {
            limit: Some(LARGEST_PAGE),
            cursor: found.next.take(),
            ..EntitiesQuery::default()
        };
        let page: Page<EntityRow> = visit.get(Route::Entities, &query).await?;
        found.read += page.items.len();
        found.rows.extend(page.items.into_iter().filter(matches));
        found.next = page.next;
        if found.next.is_none() || found.rows.len() >= PAGE {
            break;
        }
    }
    Ok(found)
}
