//! Usage is what was charged, and what was charged is what callers were told.

use std::collections::BTreeMap;

use weir_aggregation::usage;
use weir_api::{Amount, UsageQuery, UsageWindow};
use weir_rules::{Id, Namespace, Time};

use super::quarters::quarters_are_exact;
use crate::sim::checked::Checked;
use crate::sim::journal::{Basis, Bill};
use crate::sim::model::places;
use crate::sim::world::World;

/// Net amounts by entity, resource, unit and the start of the hour.
type Hours = BTreeMap<(Id, Id, String, i64), i128>;

/// Pages have, hour by hour, what the table saw charged. In sum it is what callers were billed, and at most the unknown besides.
pub async fn usage_is_exact(world: &World, since: i64) -> Checked {
    world.feed.catch_up(&world.fleet).await;
    quarters_are_exact(world).await?;
    let from = Some(Time::from_millis(since - Time::HOUR));
    let now = world.operator.now();
    let mut query = UsageQuery {
        window: UsageWindow::Hour,
        from,
        ..UsageQuery::default()
    };
    let mut reported = Hours::new();
    let mut totals = BTreeMap::<_, i128>::new();
    loop {
        let page = usage(world.operator.store(), &Namespace::default(), &query, now)
            .await
            .expect("usage can be read");
        for row in page.items {
            for (column, amounts) in [("consumed", &row.consumed), ("direct", &row.direct)] {
                for (unit, amount) in amounts {
                    *totals
                        .entry(format!(
                            "{column} {unit} of {} on {}",
                            row.entity, row.resource
                        ))
                        .or_default() += steps(unit, *amount);
                }
            }
            for (unit, amount) in row.consumed {
                let cell = (
                    row.entity.clone(),
                    row.resource.clone(),
                    unit.to_string(),
                    row.start.millis(),
                );
                *reported.entry(cell).or_default() += steps(&unit, amount);
            }
        }
        if !page.complete {
            return Err(
                "wrong usage: a page is not complete, though the stream has caught up".into(),
            );
        }
        query.cursor = page.next;
        if query.cursor.is_none() {
            break;
        }
    }
    let charged = charged(world);
    if reported != charged {
        return Err(format!(
            "wrong usage: {reported:?} is reported, and {charged:?} was charged"
        ));
    }
    matches_the_bills(&totals, &world.bills.borrow())
}

fn charged(world: &World) -> Hours {
    let mut hours = Hours::new();
    for ((item, _), quarters) in &world.table.lock().ledger.days {
        let bucket = &item.bucket;
        for ((at, unit), amount) in quarters {
            let cell = (
                bucket.entity.clone(),
                bucket.resource.clone(),
                unit.clone(),
                at - at % Time::HOUR,
            );
            *hours.entry(cell).or_default() += amount;
        }
    }
    hours.retain(|_, amount| *amount != 0);
    hours
}

fn steps(unit: &str, amount: Amount) -> i128 {
    amount
        .quantity()
        .steps(places(unit))
        .expect("usage has no more places than its unit")
}

/// Bucket by bucket, so it holds for the sum of `direct` over the namespace too.
fn matches_the_bills(totals: &BTreeMap<String, i128>, bills: &[Bill]) -> Checked {
    let mut bounds: BTreeMap<_, (i128, i128)> =
        totals.keys().map(|name| (name.clone(), (0, 0))).collect();
    for bill in bills {
        for charge in &bill.charges {
            let (entity, resource, unit) = charge.meter;
            let amount = i128::from(charge.amount);
            for column in ["consumed"]
                .into_iter()
                .chain(charge.direct.then_some("direct"))
            {
                let (least, most) = bounds
                    .entry(format!("{column} {unit} of {entity} on {resource}"))
                    .or_default();
                *least += if bill.basis == Basis::Unknown {
                    0
                } else {
                    amount
                };
                *most += amount;
            }
        }
    }
    bounds.into_iter().try_for_each(|(name, (least, most))| {
        let total = totals.get(&name).copied().unwrap_or(0);
        let wrong =
            || format!("wrong charge: {name} is {total}, and the answers allow {least} to {most}");
        (least..=most)
            .contains(&total)
            .then_some(())
            .ok_or_else(wrong)
    })
}
