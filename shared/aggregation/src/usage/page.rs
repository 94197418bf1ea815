//! Usage by hour, day or month, a page at a time.

use std::collections::BTreeMap;

use weir_api::{UsagePage, UsageQuery, UsageRow, UsageWindow};
use weir_limiter::Error;
use weir_rules::{Decimals, Invalid, Name, Namespace, Quantity, Time, places_of};
use weir_store::{Series, Store, UsageList, Used};

use super::cursor::Cursor;
use super::slice::Source;

/// The most rows in a page, and the default.
const MAX_ROWS: usize = 1000;

/// A page ends once its rows pass this as JSON: one row can have any number of units.
const MAX_BYTES: usize = 2 << 20;

/// A page ends early once it has taken this many slices, or read this many snapshots.
const MAX_SLICES: usize = 64;
const MAX_SNAPSHOTS: usize = 4000;

fn usage_row(
    start: Time,
    Series { resource, entity }: Series,
    units: &BTreeMap<Name, Used>,
    decimals: &Decimals,
) -> UsageRow {
    let column = |figure: fn(Used) -> i128| {
        units
            .iter()
            .filter(|(_, used)| figure(**used) != 0)
            .map(|(unit, used)| {
                let amount = Quantity::of_steps(figure(*used), places_of(decimals, unit));
                (unit.clone(), amount.into())
            })
            .collect()
    };
    UsageRow {
        entity,
        resource,
        start,
        consumed: column(|used| used.consumed),
        direct: column(Used::direct),
    }
}

/// One page of a namespace's usage.
pub async fn usage(
    store: &Store,
    namespace: &Namespace,
    query: &UsageQuery,
    now: Time,
) -> Result<UsagePage, Error> {
    let limit = query.limit.unwrap_or(MAX_ROWS).min(MAX_ROWS);
    if limit == 0 {
        return Err(Invalid("limit must be at least 1".into()).into());
    }
    let window = query.window;
    // Snapshots are days, so the hours of one day are read together.
    let span = if window == UsageWindow::Hour {
        UsageWindow::Day
    } else {
        window
    };
    let lists = UsageList::covering(namespace, query.entity.as_ref());
    let source = Source {
        store,
        lists,
        resource: query.resource.as_ref(),
        window,
    };
    let mut cursor = Cursor::of(namespace, query, now)?;
    let decimals = store.decimals(namespace).await?;
    let mut items = vec![];
    let mut snapshots = 0;
    let mut bytes = 0;

    for _ in 0..MAX_SLICES {
        if cursor.is_done() || snapshots >= MAX_SNAPSHOTS {
            break;
        }
        let span_end = span.end(cursor.start).min(cursor.end);
        let slice = source
            .slice(cursor.start, span_end, cursor.series.as_ref())
            .await?;
        snapshots += slice.snapshots;

        // Unless the slice has every series, rows of later windows must wait for another pass over the day.
        let whole = cursor.series.is_none() && slice.rest.is_none();
        cursor.following = cursor.following.min(span_end);
        for ((start, series), units) in slice.rows {
            if start > cursor.start && !whole {
                cursor.following = cursor.following.min(start);
            } else if items.len() < limit && bytes <= MAX_BYTES {
                let row = usage_row(start, series, &units, &decimals);
                bytes += serde_json::to_vec(&row).map_or(0, |json| json.len());
                items.push(row);
            } else {
                cursor.start = start;
                cursor.series = Some(series);
                cursor.following = window.end(start);
                return Ok(UsagePage {
                    items,
                    next: cursor.encode(),
                });
            }
        }

        if slice.rest.is_some() {
            cursor.series = slice.rest;
        } else if whole && slice.snapshots == 0 && span_end < cursor.end {
            let day = source.first_day(span_end, cursor.end).await?;
            cursor.open(day.map_or(cursor.end, |day| window.start(day)));
        } else {
            cursor.open(cursor.following);
        }
    }
    Ok(UsagePage {
        items,
        next: cursor.encode(),
    })
}
