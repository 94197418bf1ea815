//! The overview's refusals, and who had the most.

use std::collections::BTreeMap;

use askama::Template;
use weir_api::{Amount, RefusalRow, RefusalsPage};
use weir_rules::Id;

use super::ranking::{Ranked, rank};
use crate::chart::Chart;
use crate::range::TimeRange;
use crate::visit::Visit;

#[derive(Template)]
#[template(path = "overview/refusals.html")]
pub(super) struct Refusals<'a> {
    visit: &'a Visit<'a>,
    page: RefusalsPage,
    chart: Chart,
    total: u64,
    shadowed: u64,
    has_expired: bool,
    /// More limits refused than one page lists.
    is_ranked_in_part: bool,
    ranking: Vec<Ranked>,
}

impl<'a> Refusals<'a> {
    pub fn new(visit: &'a Visit<'a>, range: &TimeRange, page: RefusalsPage) -> Self {
        let windows = || page.windows.iter().flatten();
        let total: u64 = windows().map(|window| window.refused).sum();
        let mut customers = BTreeMap::<Id, Amount>::new();
        for row in &page.items {
            *customers.entry(row.entity.clone()).or_default() += row.refused.into();
        }
        Self {
            visit,
            chart: Chart::of_refusals(range, &page),
            total,
            shadowed: windows().map(|window| window.shadowed).sum(),
            has_expired: page.from > range.span.start,
            is_ranked_in_part: page.items.iter().map(|row| row.refused).sum::<u64>() < total,
            ranking: rank(&customers, total.into()),
            page,
        }
    }

    /// The customer's limit that refused most.
    fn worst(&self, ranked: &Ranked) -> Option<&RefusalRow> {
        self.page.items.iter().find(|row| row.entity == ranked.id)
    }
}
