//! `GET /refusals`.

use std::{cmp::Reverse, collections::BTreeMap};

use weir_api::{RefusalRow, RefusalsInWindow, RefusalsPage, RefusalsQuery, UsageWindow};
use weir_limiter::Limiter;
use weir_reply::{Outcome, json};
use weir_rules::{Id, Invalid, Name, Time, Zone};
use weir_store::{Paging, REFUSALS_KEPT, Refused};

use super::paging::{WantedPage, cursor};
use crate::request::RoutedRequest;

/// A row, in the order of the list.
type Rank = (Reverse<Refused>, (Id, Id, Name));

/// Whole minutes.
#[derive(Clone, Copy)]
struct Range {
    from: Time,
    to: Time,
}

/// What a cursor holds. Counts only rise, so a row never comes twice. The range keeps "the last hour" from moving.
struct Position {
    range: Range,
    after: Rank,
}

pub(super) async fn list(limiter: &Limiter, request: &RoutedRequest) -> Outcome {
    let query: RefusalsQuery = request.query()?;
    let namespace = request.namespace()?;
    let wanted = WantedPage::new(query.limit, query.cursor.as_deref())?;
    let Paging { after, limit } = wanted.paging();
    let position = after.map(Position::read).transpose()?;
    let now = limiter.now();
    let asked = match &position {
        Some(position) => position.range,
        None => Range::of(&query, now)?,
    };
    let range = asked.still_kept(now);
    let sum = limiter
        .store()
        .sum_refusals(&namespace, query.entity.as_ref(), range.from, range.to)
        .await?;
    let ranks = sum
        .counts
        .into_iter()
        .map(|(limit, count)| (Reverse(count), limit));
    let order = |one: &Rank, other: &Rank| {
        let shadowed = |(Reverse(count), _): &Rank| query.shadowed.then_some(count.shadowed);
        shadowed(other)
            .cmp(&shadowed(one))
            .then_with(|| one.cmp(other))
    };
    let mut ranks: Vec<_> = ranks
        .filter(|(Reverse(count), _)| !query.shadowed || count.shadowed > 0)
        .filter(|rank| {
            position
                .as_ref()
                .is_none_or(|last| order(rank, &last.after).is_gt())
        })
        .collect();
    ranks.sort_unstable_by(order);
    let next = (ranks.len() > limit).then(|| Position {
        range: asked,
        after: ranks[limit - 1].clone(),
    });
    let zone = query.tz.unwrap_or_default();
    let page = RefusalsPage {
        items: ranks.into_iter().take(limit).map(row).collect(),
        next: next.map(|position| cursor(&position.write())),
        from: sum.truncated_at.unwrap_or(range.from),
        to: range.to,
        truncated: sum.truncated_at.is_some(),
        windows: query
            .window
            .map(|window| by_window(&sum.minutes, window.into(), &zone)),
    };
    json(200, &page)
}

fn by_window(
    minutes: &BTreeMap<Time, Refused>,
    window: UsageWindow,
    zone: &Zone,
) -> Vec<RefusalsInWindow> {
    let mut windows = Vec::<RefusalsInWindow>::new();
    for (minute, count) in minutes {
        match windows.last_mut().filter(|last| *minute < last.end) {
            Some(last) => {
                last.refused = last.refused.saturating_add(count.refused);
                last.shadowed = last.shadowed.saturating_add(count.shadowed);
            }
            None => {
                let span = window.around(*minute, zone);
                windows.push(RefusalsInWindow {
                    start: span.start,
                    end: span.end,
                    refused: count.refused,
                    shadowed: count.shadowed,
                });
            }
        }
    }
    windows
}

fn row((Reverse(count), (entity, resource, limit)): Rank) -> RefusalRow {
    RefusalRow {
        entity,
        resource,
        limit,
        refused: count.refused,
        shadowed: count.shadowed,
    }
}

impl Range {
    fn of(query: &RefusalsQuery, now: Time) -> Result<Self, Invalid> {
        let end = query.to.unwrap_or(now + 1);
        let to = (end + (Time::MINUTE - 1)).start_of_minute();
        match query.from {
            Some(from) if from >= end => Err(Invalid(match query.to {
                Some(to) => format!("from: {from} is not before `to`, {to}"),
                None => format!("from: {from} is in the future"),
            })),
            from => Ok(Self {
                from: from.unwrap_or(to - Time::HOUR).start_of_minute(),
                to,
            }),
        }
    }

    /// DynamoDB deletes what has expired in its own time, so older minutes would have some of their counts.
    fn still_kept(self, now: Time) -> Self {
        let oldest = (now - REFUSALS_KEPT).start_of_minute();
        Self {
            from: self.from.max(oldest).min(self.to),
            to: self.to,
        }
    }
}

/// No id holds a line break.
impl Position {
    fn write(&self) -> String {
        let Range { from, to } = self.range;
        let (Reverse(Refused { refused, shadowed }), (entity, resource, limit)) = &self.after;
        format!("{from}\n{to}\n{refused}\n{shadowed}\n{entity}\n{resource}\n{limit}")
    }

    fn read(text: &str) -> Result<Self, Invalid> {
        Self::parse(text).ok_or_else(|| {
            Invalid(
                "cursor: is not one of /refusals: pass the last page's `next` as it came".into(),
            )
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let parts = Vec::from_iter(text.split('\n'));
        let [from, to, refused, shadowed, entity, resource, limit] = parts[..] else {
            return None;
        };
        let range = Range {
            from: from.parse().ok()?,
            to: to.parse().ok()?,
        };
        let count = Refused {
            refused: refused.parse().ok()?,
            shadowed: shadowed.parse().ok()?,
        };
        let limit = (
            entity.parse().ok()?,
            resource.parse().ok()?,
            limit.parse().ok()?,
        );
        Some(Self {
            range,
            after: (Reverse(count), limit),
        })
    }
}

/// A position that is accepted is written as the same position, and its range can be cut to what is kept.
#[cfg(fuzzing)]
pub fn fuzz_refusals_cursor(bytes: &[u8]) -> Option<()> {
    let position = Position::parse(str::from_utf8(bytes).ok()?)?;
    let again = Position::parse(&position.write()).unwrap();
    assert_eq!(again.write(), position.write());
    assert_eq!(again.after, position.after);
    let kept = position
        .range
        .still_kept(Time::from_millis(1_800_000_000_000));
    assert!(kept.from <= kept.to);
    Some(())
}
