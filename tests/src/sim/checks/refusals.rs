//! Which limits may refuse, and what a lockout does.

use weir_rules::Time;

use crate::sim::checked::Checked;
use crate::sim::journal::{Attempt, Basis, Bill, Exceeded, Lock, Outcome};
use crate::sim::model::{Kind, Limit, NEVER, Standing, name, named};

/// How long a change may take to reach every instance.
const ARRIVAL_MS: i64 = 10 * Time::SECOND;

/// A shadow limit never refuses, an enforced one is never waived, and only one that needs top-ups refuses for good.
pub fn only_enforced_limits_refuse(journal: &[Attempt], limits: &[Limit], skew: i64) -> Checked {
    let is_shadow = |exceeded: &Exceeded, at: i64| match named(limits, &exceeded.name)
        .map(|limit| limit.standing)
    {
        Some(Standing::Shadow) => true,
        Some(Standing::Promoted(then)) => at < then,
        Some(Standing::Enforced) | None => false,
    };
    let is_right = |entry: &Attempt| match &entry.outcome {
        Outcome::Refused {
            retry_at: NEVER, ..
        } => limits
            .iter()
            .any(|limit| matches!(limit.kind, Kind::Funded(_))),
        Outcome::Refused { by, .. } => by.iter().any(|exceeded| !is_shadow(exceeded, entry.ended)),
        Outcome::Admitted {
            waived,
            replayed: false,
            ..
        } => waived
            .iter()
            .all(|exceeded| is_shadow(exceeded, entry.began - ARRIVAL_MS - skew)),
        _ => true,
    };
    journal
        .iter()
        .find(|entry| !is_right(entry))
        .map_or(Ok(()), |entry| {
            Err(format!("wrong verdict: {entry:?} under {limits:?}"))
        })
}

/// A lock lasts as stated from some request, no later one lengthens it, and nothing is charged to its limit meanwhile.
pub fn locks_hold(
    locks: &[Lock],
    journal: &[Attempt],
    bills: &[Bill],
    limits: &[Limit],
    skew: i64,
) -> Checked {
    for (position, limit) in limits.iter().enumerate() {
        let length = limit.lockout.unwrap_or(0) * Time::SECOND;
        let own = || {
            locks
                .iter()
                .filter(|lock| lock.limit.name == name(position))
                .filter_map(|lock| Some((lock, lock.limit.locked_until?)))
        };
        for (lock, until) in own() {
            let began = until - length;
            let started_it =
                |entry: &Attempt| (entry.began - skew..=entry.ended + skew).contains(&began);
            if began > lock.first_shown + skew || !journal.iter().any(started_it) {
                return Err(format!(
                    "wrong lock: {lock:?} does not last as {limit:?} says"
                ));
            }
            let lengthens = |(other, later): &(&Lock, i64)| {
                other.limit.entity == lock.limit.entity
                    && other.limit.resource == lock.limit.resource
                    && (until + 1..until + length).contains(later)
            };
            if let Some((other, _)) = own().find(lengthens) {
                return Err(format!("wrong lock: {other:?} lengthens {lock:?}"));
            }
            let gets_past = |bill: &&Bill| {
                bill.basis == Basis::Admitted
                    && lock.stored.is_some_and(|stored| bill.began > stored)
                    && bill.ended < until - skew
                    && bill
                        .charges_to(position, limit)
                        .any(|charge| lock.limit.is_on(charge.meter))
            };
            if let Some(bill) = bills.iter().find(gets_past) {
                return Err(format!("broken lock: {bill:?} got past {lock:?}"));
            }
        }
    }
    Ok(())
}
