//! The promises, checked against what callers were told and what the table saw.

use std::collections::{BTreeMap, BTreeSet};

use weir_aggregation::{UsageQuery, Window, usage};
use weir_limiter::{Error, Settings};
use weir_rules::{Namespace, Time};

use super::caller::{Basis, Bill};
use super::model::Limit;
use super::table::Ledger;
use super::world::{Entry, Outcome, World};

/// What broke, if anything did.
pub(super) type Checked = Result<(), String>;

/// In no interval do the admissions that began and ended in it, less the refunds that may have landed in it, exceed
/// what a limit allows, give or take the skew.
pub(super) fn never_over_admits(bills: &[Bill], limits: &[Limit], first: i64, skew: i64) -> Checked {
    let mut taken = BTreeMap::<_, Vec<_>>::new();
    for bill in bills {
        for charge in &bill.charges {
            // It counts in intervals that start by the first time and reach the second.
            let change = match bill.basis {
                Basis::Admitted => (bill.began, bill.ended, charge.amount),
                Basis::Amended if charge.amount < 0 => (bill.ended, bill.began, charge.amount),
                _ => continue,
            };
            taken.entry(charge.meter).or_default().push(change);
        }
    }
    taken.values_mut().for_each(|taken| taken.sort_by_key(|&(_, to, amount)| (to, amount)));
    for ((entity, resource, unit), taken) in &taken {
        let starts: BTreeSet<_> = taken.iter().map(|(began, ..)| *began).collect();
        for (limit, &from) in limits
            .iter()
            .filter(|limit| limit.unit == *unit)
            .flat_map(|limit| starts.iter().map(move |from| (limit, from)))
        {
            let mut sum = 0;
            for (_, to, amount) in taken.iter().filter(|(began, ..)| *began >= from) {
                sum += amount;
                if *amount <= 0 {
                    continue;
                }
                let allowed = limit.allowance(first - skew, from - skew, to + skew);
                if sum as f64 > allowed + 1e-6 {
                    let (from, to) = (Time::from_millis(from), Time::from_millis(*to));
                    return Err(format!(
                        "over-admission: {entity} got {sum} of {resource} from {from} to {to}, and {limit:?} allows {allowed}"
                    ));
                }
            }
        }
    }
    Ok(())
}

/// Every answer comes within the deadline, and a failure is one of the three that a fault can cause.
pub(super) fn fails_quickly_and_by_name(journal: &[Entry]) -> Checked {
    let deadline = Settings::default().deadline.as_millis() as i64;
    journal.iter().try_for_each(|entry| match &entry.outcome {
        _ if entry.ended - entry.began > deadline => Err(format!("missed deadline: {entry:?}")),
        Outcome::Failed(Error::Overloaded(_) | Error::Unavailable(_) | Error::InProgress) => Ok(()),
        Outcome::Failed(_) => Err(format!("wrong error: {entry:?}")),
        _ => Ok(()),
    })
}

/// Usage is, hour by hour, what the table saw charged. In sum it is what callers were billed, and at most the unknown besides.
pub(super) async fn usage_is_exact(world: &World, since: i64) -> Checked {
    while !world.feed.deliver(&world.fleet).await {}
    let (from, now) = (Some(Time::from_millis(since - Time::HOUR)), world.operator.now());
    let (mut query, mut reported) = (UsageQuery { window: Window::Hour, from, ..UsageQuery::default() }, Ledger::new());
    let mut totals = BTreeMap::<_, i128>::new();
    loop {
        let page = usage(world.operator.store(), &Namespace::default(), &query, now).await.expect("usage can be read");
        for row in page.items {
            for (column, amounts) in [("consumed", &row.consumed), ("direct", &row.direct)] {
                for (unit, amount) in amounts {
                    *totals.entry(format!("{column} {unit} of {} on {}", row.entity, row.resource)).or_default() +=
                        amount;
                }
            }
            for (unit, amount) in row.consumed {
                *reported.entry((row.entity.to_string(), unit.to_string(), row.start.millis())).or_default() += amount;
            }
        }
        query.cursor = page.next;
        if query.cursor.is_none() {
            break;
        }
    }
    let mut charged = world.table.lock().ledger.clone();
    charged.retain(|_, amount| *amount != 0);
    if reported != charged {
        return Err(format!("wrong usage: {reported:?} is reported, and {charged:?} was charged"));
    }
    matches_the_bills(&totals, &world.bills.borrow())
}

/// Bucket by bucket, so it holds for the sum of `direct` over the namespace too.
fn matches_the_bills(totals: &BTreeMap<String, i128>, bills: &[Bill]) -> Checked {
    let mut bounds: BTreeMap<_, (i128, i128)> = totals.keys().map(|name| (name.clone(), (0, 0))).collect();
    for bill in bills {
        for charge in &bill.charges {
            let ((entity, resource, unit), amount) = (charge.meter, i128::from(charge.amount));
            for column in ["consumed"].into_iter().chain(charge.direct.then_some("direct")) {
                let (least, most) = bounds.entry(format!("{column} {unit} of {entity} on {resource}")).or_default();
                *least += if bill.basis == Basis::Unknown { 0 } else { amount };
                *most += amount;
            }
        }
    }
    bounds.into_iter().try_for_each(|(name, (least, most))| {
        let total = totals.get(&name).copied().unwrap_or(0);
        let wrong = || format!("wrong charge: {name} is {total}, and the answers allow {least} to {most}");
        (least..=most).contains(&total).then_some(()).ok_or_else(wrong)
    })
}
