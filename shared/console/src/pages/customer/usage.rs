//! A customer's usage over a range, in one unit.

use std::collections::{BTreeMap, BTreeSet};

use weir_api::{Amount, Route, UsagePage, UsageQuery};
use weir_rules::{Id, Name};

use crate::chart::Chart;
use crate::failure::Failure;
use crate::format;
use crate::range::TimeRange;
use crate::visit::Visit;

const MAX_PAGES: usize = 8;

pub struct Usage {
    pub units: Vec<String>,
    pub unit: String,
    /// Those that have the unit, with their totals, largest first.
    pub resources: Vec<(String, String)>,
    /// The one that the chart shows. They are not added up, since a shared budget repeats what counts toward it.
    pub resource: String,
    pub chart: Option<Chart>,
    pub is_behind: bool,
    pub is_cut: bool,
}

impl Usage {
    pub async fn read(visit: &Visit<'_>, id: &Id, range: &TimeRange) -> Result<Self, Failure> {
        let mut query = UsageQuery {
            entity: Some(id.clone()),
            ..range.usage_query()
        };
        let mut rows = vec![];
        let mut is_behind = false;
        for _ in 0..MAX_PAGES {
            let page: UsagePage = visit.get(Route::Usage, &query).await?;
            rows.extend(page.items);
            is_behind = !page.complete;
            query.cursor = page.next;
            if query.cursor.is_none() {
                break;
            }
        }
        let units = BTreeSet::from_iter(rows.iter().flat_map(|row| row.consumed.keys()));
        let asked = visit.parsed::<Name>("unit")?;
        let known = [asked, Some(Name::requests())]
            .into_iter()
            .flatten()
            .find(|unit| units.contains(unit));
        let unit = known
            .or(units.first().copied().cloned())
            .unwrap_or_else(Name::requests);
        let mut totals = BTreeMap::<&Id, Amount>::new();
        for row in &rows {
            if let Some(amount) = row.consumed.get(&unit) {
                *totals.entry(&row.resource).or_default() += *amount;
            }
        }
        let mut totals = Vec::from_iter(totals);
        totals.sort_by_key(|(_, total)| std::cmp::Reverse(*total));
        let asked = visit.parsed::<Id>("resource")?;
        let chosen = totals
            .iter()
            .find(|(resource, _)| Some(*resource) == asked.as_ref());
        let resource = chosen.or(totals.first()).map(|(resource, _)| *resource);
        let is_cut = query.cursor.is_some();
        let known_end = rows
            .last()
            .filter(|_| is_cut)
            .map_or(range.span.end, |row| row.start);
        let chart = resource.map(|resource| {
            let own = rows.iter().filter(|row| row.resource == *resource);
            let amounts = own.filter_map(|row| Some((row.start, *row.consumed.get(&unit)?)));
            Chart::new(&unit, range, amounts).known_only(range.span.start..known_end, "not read")
        });
        Ok(Self {
            units: units.iter().map(ToString::to_string).collect(),
            unit: unit.to_string(),
            resources: totals
                .iter()
                .map(|(resource, total)| (resource.to_string(), format::total(*total, &unit)))
                .collect(),
            resource: resource.map(ToString::to_string).unwrap_or_default(),
            chart,
            is_behind,
            is_cut,
        })
    }
}
