//! The overview's usage, read in bounded steps.

use std::{collections::BTreeSet, sync::Arc};

use askama::Template;
use weir_api::{Amount, Route};
use weir_rules::Name;

use super::ranking::{Ranked, rank};
use super::readings::{Key, Reading};
use super::tally::{MAX_CUSTOMERS, Tally};
use crate::chart::Chart;
use crate::failure::Failure;
use crate::link::Link;
use crate::range::TimeRange;
use crate::session::random_hex;
use crate::visit::Visit;

/// The parameter by which the script asks for this panel alone.
pub(super) const PART: &str = "part";
/// The parameter that names the reading to go on with.
const READING: &str = "reading";

/// The most calls for usage before the page first appears, and in each later step.
const FIRST_CALLS: usize = 1;
const LATER_CALLS: usize = 4;

#[derive(Template)]
#[template(path = "overview/usage.html")]
pub(super) struct Usage<'a> {
    visit: &'a Visit<'a>,
    /// The page, in no reading.
    pub view: Link,
    pub range: TimeRange,
    unit: Name,
    units: BTreeSet<Name>,
    is_charged: bool,
    total: Amount,
    chart: Chart,
    customers: usize,
    ranking: Vec<Ranked>,
    has_overflowed: bool,
    is_complete: bool,
    progress: Option<Progress>,
    pub failure: Option<Failure>,
}

/// Of a reading that has not reached its end.
struct Progress {
    percent: i64,
    rows: usize,
    onward: Link,
}

impl<'a> Usage<'a> {
    /// Takes one step. If a call fails, what was read is kept, and the next step makes that call again.
    pub async fn read(
        visit: &'a Visit<'a>,
        range: &TimeRange,
        unit: Name,
    ) -> Result<Self, Failure> {
        let mut key = Key {
            id: visit.param(READING).unwrap_or_default().into(),
            namespace: visit.namespace.clone(),
            zone: range.zone.clone(),
            preset: range.preset,
            unit: unit.clone(),
        };
        let (reading, calls) = match Reading::find(&key) {
            Some(reading) => (reading, LATER_CALLS),
            None => {
                key.id = random_hex::<8>().map_err(|error| Failure::Internal(error.to_string()))?;
                let tally = Arc::new(Tally::new(range.clone(), unit).into());
                (Reading { key, tally }, FIRST_CALLS)
            }
        };
        let mut tally = reading.tally.lock().await;
        let failure = step(visit, &mut tally, calls).await.err();
        if tally.is_done() {
            reading.forget();
        } else {
            reading.keep();
        }
        Ok(Self::new(visit, &tally, &reading.key.id, failure))
    }

    fn new(visit: &'a Visit<'a>, tally: &Tally, id: &str, failure: Option<Failure>) -> Self {
        let Tally { range, unit, .. } = tally;
        let view = visit.here().without(READING).without(PART);
        let read = tally.read();
        let progress = (!tally.is_done()).then(|| Progress {
            percent: 100 * (read.end - read.start) / (range.span.end - range.span.start),
            rows: tally.rows,
            onward: view.with(READING, id),
        });
        let mut units = tally.units.clone();
        let is_charged = !units.insert(unit.clone());
        Self {
            visit,
            view,
            range: range.clone(),
            unit: unit.clone(),
            units,
            is_charged,
            total: tally.total(),
            chart: Chart::new(unit, range, tally.windows.clone()).known_only(read, "not read yet"),
            customers: tally.customers.len(),
            ranking: rank(&tally.customers, tally.total()),
            has_overflowed: tally.has_overflowed,
            is_complete: tally.is_complete,
            progress,
            failure,
        }
    }
}

async fn step(visit: &Visit<'_>, tally: &mut Tally, calls: usize) -> Result<(), Failure> {
    for _ in 0..calls {
        if tally.is_done() {
            break;
        }
        let page = visit.get(Route::Usage, &tally.next_query()).await?;
        tally.add(page);
    }
    Ok(())
}
