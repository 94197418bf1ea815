//! Usage by window, a page at a time.

use std::ops::Range;

use weir_api::{UsagePage, UsageQuery, UsageWindow};
use weir_limiter::Error;
use weir_rules::{Decimals, Id, Namespace, Time};
use weir_store::{Store, StoreError, UsageList, day_of, retrying};

use super::billing::Billings;
use super::calendar::Calendar;
use super::cursor::Cursor;
use super::listing::Listing;
use super::rows::Rows;
use super::slice::Slice;

/// No billing period is shorter, or longer, whatever its clocks do.
const SHORTEST_PERIOD: i64 = 27 * Time::DAY;
const LONGEST_PERIOD: i64 = 32 * Time::DAY;

/// How many of an entity's snapshots from before the range are searched for its buckets.
const MAX_EARLIER: u16 = 200;

/// One page of a namespace's usage.
pub async fn usage(
    store: &Store,
    namespace: &Namespace,
    query: &UsageQuery,
    now: Time,
) -> Result<UsagePage, Error> {
    let rows = Rows::new(query.limit)?;
    let cursor = match &query.cursor {
        Some(text) => Cursor::resume(text, namespace, query)?,
        None => first_cursor(store, namespace, query, now).await?,
    };
    let mut page = Page {
        store,
        listing: Listing {
            store,
            lists: UsageList::covering(namespace, query.entity.as_ref()),
            resource: query.resource.as_ref(),
            now,
        },
        decimals: store.decimals(namespace).await?,
        cursor,
        rows,
    };
    match page.cursor.calendar() {
        Some(calendar) => page.fill_by_window(&calendar).await?,
        None => page.fill_by_series(namespace).await?,
    }
    Ok(page.finish())
}

async fn first_cursor(
    store: &Store,
    namespace: &Namespace,
    query: &UsageQuery,
    now: Time,
) -> Result<Cursor, Error> {
    let Some(entity) = &query.entity else {
        return Ok(Cursor::first(namespace, query, None, now)?);
    };
    let mut billing = None;
    if query.window == UsageWindow::Billing {
        let billings = Billings::read(store, namespace, [entity.clone()].into()).await?;
        billing = Some(billings.of(entity));
    }
    let mut cursor = Cursor::first(namespace, query, billing, now)?;
    let resource = query.resource.as_ref();
    cursor.is_behind =
        was_behind_before(store, namespace, entity, resource, cursor.range()).await?;
    Ok(cursor)
}

/// If the stream stopped before the range, the range has no snapshot to show that. A bucket's last one does.
async fn was_behind_before(
    store: &Store,
    namespace: &Namespace,
    entity: &Id,
    resource: Option<&Id>,
    range: Range<Time>,
) -> Result<bool, StoreError> {
    if range.is_empty() {
        return Ok(false);
    }
    let days = Time::default()..=day_of(range.start) - 1;
    let mut latest =
        retrying(|| store.latest_usage(namespace, entity, days.clone(), MAX_EARLIER)).await?;
    latest.retain(|snapshot| resource.is_none_or(|wanted| snapshot.series.resource == *wanted));
    let days = store.read_usage(&latest, range).await?;
    Ok(days.iter().any(|day| day.is_behind))
}

/// A page that is being filled.
struct Page<'a> {
    store: &'a Store,
    listing: Listing<'a>,
    decimals: Decimals,
    cursor: Cursor,
    rows: Rows,
}

impl Page<'_> {
    /// One window after another, each by series.
    async fn fill_by_window(&mut self, calendar: &Calendar) -> Result<(), StoreError> {
        let Self { cursor, rows, .. } = self;
        while !cursor.is_done() && rows.may_take_a_slice() {
            let (span_end, most) = match calendar {
                // Snapshots are days, so the hours of one day are read together.
                Calendar::Common(UsageWindow::Hour, _) => {
                    (day_of(cursor.start) + Time::DAY, usize::MAX)
                }
                _ => (calendar.around(cursor.start).end, rows.room_for_series(1)),
            };
            let span = cursor.start..span_end.min(cursor.end);
            let found = self
                .listing
                .find(span.clone(), cursor.series.as_ref(), most)
                .await?;
            let slice = Slice::by_calendar(self.store, found, calendar, span.clone()).await?;
            rows.count(&slice);
            cursor.is_behind |= slice.is_behind;

            // Unless the slice has every series, rows of later windows must wait for another pass over the day.
            let whole = cursor.series.is_none() && slice.rest.is_none();
            cursor.following = cursor.following.min(span.end);
            for ((start, series), sum) in slice.sums {
                if start > cursor.start && !whole {
                    cursor.following = cursor.following.min(start);
                } else if rows.is_full() {
                    cursor.start = start;
                    cursor.series = Some(series);
                    cursor.following = sum.end;
                    return Ok(());
                } else {
                    rows.add(start, series, &sum, &self.decimals);
                }
            }

            if slice.rest.is_some() {
                cursor.series = slice.rest;
            } else if whole && slice.snapshots == 0 && span.end < cursor.end {
                let day = self.listing.first_day(span.end, cursor.end).await?;
                cursor.open(day.map_or(cursor.end, |day| calendar.around(day).start.max(span.end)));
            } else {
                cursor.open(cursor.following);
            }
        }
        Ok(())
    }

    /// One series after another, each by its own billing periods. To go by window would take a pass over the namespace
    /// for each billing day and zone.
    async fn fill_by_series(&mut self, namespace: &Namespace) -> Result<(), StoreError> {
        let Self { cursor, rows, .. } = self;
        while !cursor.is_done() && rows.may_take_a_slice() {
            let range = cursor.start..cursor.end;
            let periods = (range.end - range.start) / SHORTEST_PERIOD + 2;
            let most = rows.room_for_series(periods.min(16) as usize);
            let reach = range.start - LONGEST_PERIOD..range.end + LONGEST_PERIOD;
            let found = self
                .listing
                .find(reach, cursor.series.as_ref(), most)
                .await?;
            let slice = Slice::by_own_periods(self.store, found, namespace, range).await?;
            rows.count(&slice);
            cursor.is_behind |= slice.is_behind;

            let mut sums = Vec::from_iter(slice.sums);
            sums.retain(|((start, series), _)| {
                (Some(series), Some(*start)) >= (cursor.series.as_ref(), cursor.period)
            });
            sums.sort_by(|((_, one), _), ((_, other), _)| one.cmp(other));
            for ((start, series), sum) in sums {
                if rows.is_full() {
                    cursor.series = Some(series);
                    cursor.period = Some(start);
                    return Ok(());
                }
                rows.add(start, series, &sum, &self.decimals);
            }

            cursor.open(if slice.rest.is_some() {
                cursor.start
            } else {
                cursor.end
            });
            cursor.series = slice.rest;
        }
        Ok(())
    }

    /// Only entities' own billing periods reach past the cursor's range.
    fn finish(self) -> UsagePage {
        let range = self.cursor.range();
        let items = self.rows.items;
        UsagePage {
            from: items
                .iter()
                .map(|row| row.start)
                .fold(range.start, Time::min),
            to: items.iter().map(|row| row.end).fold(range.end, Time::max),
            items,
            next: self.cursor.encode(),
            complete: !self.cursor.is_behind,
        }
    }
}
