//! The promises, checked against what callers were told and what the table saw.

use std::collections::{BTreeMap, BTreeSet};

use weir_aggregation::{UsageQuery, Window, usage};
use weir_limiter::{Error, Settings};
use weir_rules::{Namespace, Time};

use super::fleet::Lost;
use super::model::Limit;
use super::table::Ledger;
use super::world::{Entry, Outcome, World};

/// What broke, if anything did.
pub(super) type Checked = Result<(), String>;

/// In no interval do the admissions that began and ended in it exceed what a limit allows, give or take the skew.
pub(super) fn never_over_admits(journal: &[Entry], limits: &[Limit], skew: i64) -> Checked {
    let first = journal.iter().map(|entry| entry.began).min().unwrap_or(0) - skew;
    let mut taken = BTreeMap::<_, Vec<_>>::new();
    // The journal is in order of answers.
    for entry in journal.iter().filter(|entry| entry.is_admitted()) {
        for (entity, unit, amount) in entry.ask.charges() {
            taken.entry((entity, unit)).or_default().push((entry.began, entry.ended, amount));
        }
    }
    for ((entity, unit), taken) in &taken {
        let starts: BTreeSet<_> = taken.iter().map(|(began, ..)| *began).collect();
        for (limit, &from) in limits
            .iter()
            .filter(|limit| limit.unit == *unit)
            .flat_map(|limit| starts.iter().map(move |from| (limit, from)))
        {
            let mut sum = 0;
            for (_, to, amount) in taken.iter().filter(|(began, ..)| *began >= from) {
                sum += amount;
                let allowed = limit.allowance(first, from - skew, to + skew);
                if sum as f64 > allowed + 1e-6 {
                    let (from, to) = (Time::from_millis(from), Time::from_millis(*to));
                    return Err(format!(
                        "over-admission: {entity} got {sum} from {from} to {to}, and {limit:?} allows {allowed}"
                    ));
                }
            }
        }
    }
    Ok(())
}

/// Every answer comes within the deadline, and a failure is one of the two that a fault can cause.
pub(super) fn fails_quickly_and_by_name(journal: &[Entry]) -> Checked {
    let deadline = Settings::default().deadline.as_millis() as i64;
    journal.iter().try_for_each(|entry| match &entry.outcome {
        _ if entry.ended - entry.began > deadline => Err(format!("missed deadline: {entry:?}")),
        Outcome::Failed(Error::Overloaded(_) | Error::Unavailable(_)) => Ok(()),
        Outcome::Failed(_) => Err(format!("wrong error: {entry:?}")),
        _ => Ok(()),
    })
}

/// Usage is, hour by hour, what the table saw charged. That is all that was admitted, and at most the unknown besides.
pub(super) async fn usage_is_exact(world: &World, since: i64) -> Checked {
    while !world.feed.deliver(&world.fleet).await {}
    let (from, now) = (Some(Time::from_millis(since - Time::HOUR)), world.operator.now());
    let (mut query, mut reported) = (UsageQuery { window: Window::Hour, from, ..UsageQuery::default() }, Ledger::new());
    loop {
        let page = usage(world.operator.store(), &Namespace::default(), &query, now).await.expect("usage can be read");
        for row in page.items {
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

    let mut bounds = BTreeMap::<_, (i128, i128)>::new();
    for entry in world.journal.borrow().iter() {
        let (surely, maybe) = match entry.outcome {
            Outcome::Admitted => (1, 1),
            Outcome::Refused { .. } | Outcome::Lost(Lost::NoInstance) => (0, 0),
            Outcome::Failed(_) | Outcome::Lost(Lost::Crashed) => (0, 1),
        };
        for (entity, unit, amount) in entry.ask.charges() {
            let (least, most) = bounds.entry((entity, unit)).or_default();
            (*least, *most) = (*least + surely * i128::from(amount), *most + maybe * i128::from(amount));
        }
    }
    bounds.into_iter().try_for_each(|((entity, unit), (least, most))| {
        let total: i128 = reported.iter().filter(|((e, u, _), _)| e == entity && u == unit).map(|(_, sum)| sum).sum();
        let wrong = || format!("wrong charge: {entity} used {total} {unit}, and its answers allow {least} to {most}");
        (least..=most).contains(&total).then_some(()).ok_or_else(wrong)
    })
}
