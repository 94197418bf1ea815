//! A concurrency limit never has more holders than slots, and every slot comes back once.

use std::collections::BTreeMap;

use weir_rules::Time;

use crate::sim::checked::Checked;
use crate::sim::insist::DRAIN;
use crate::sim::journal::{Basis, Tenure};
use crate::sim::model::{Kind, Limit};
use crate::sim::world::World;

/// How long a hold lasts, given that one clock starts it and another ends it.
#[derive(Clone, Copy)]
struct Lasts {
    at_least: i64,
    at_most: i64,
}

/// Each concurrency limit, with its position.
fn concurrent(limits: &[Limit], skew: i64) -> impl Iterator<Item = (usize, &Limit, Lasts)> {
    limits
        .iter()
        .enumerate()
        .filter_map(move |(position, limit)| {
            let Kind::Concurrent { timeout_s } = limit.kind else {
                return None;
            };
            let timeout = timeout_s * Time::SECOND;
            let lasts = Lasts {
                at_least: timeout - 2 * skew,
                at_most: timeout + timeout / 8 + 2 * skew,
            };
            Some((position, limit, lasts))
        })
}

/// Until when a holder has every right to think that it has its slots.
fn entitled_until(tenure: &Tenure, lasts: Lasts) -> i64 {
    (tenure.started + lasts.at_least).min(tenure.let_go.unwrap_or(i64::MAX))
}

/// At no instant are more entitled to slots than there are, and none who renews in time is told that it is too late.
pub fn holders_fit_their_slots(tenures: &[Tenure], limits: &[Limit], skew: i64) -> Checked {
    for (position, limit, lasts) in concurrent(limits, skew) {
        let mut changes = vec![];
        for tenure in tenures {
            let from = tenure.admission.ended;
            let until = entitled_until(tenure, lasts);
            if tenure.was_late && tenure.answered < until {
                return Err(format!(
                    "lost hold: {tenure:?} renewed in time for {limit:?}"
                ));
            }
            for charge in tenure
                .admission
                .charges_to(position, limit)
                .filter(|_| from < until)
            {
                changes.extend([
                    (charge.meter, from, charge.amount),
                    (charge.meter, until, -charge.amount),
                ]);
            }
        }
        changes.sort_unstable();
        let mut held = 0;
        for (meter, at, change) in changes {
            held += change;
            if held > limit.capacity as i64 {
                let at = Time::from_millis(at);
                return Err(format!(
                    "too many holders: {meter:?} has {held} held at {at}, under {limit:?}"
                ));
            }
        }
    }
    Ok(())
}

/// What each bucket shows as held is at least what is surely held, and at most what may be. No caller may be at work.
pub async fn slots_are_accounted_for(world: &World, limits: &[Limit], skew: i64) -> Checked {
    for (position, limit, lasts) in concurrent(limits, skew) {
        let now = world.table.now();
        let mut bounds = BTreeMap::<_, (i64, i64)>::new();
        for tenure in world.tenures.borrow().iter() {
            let surely = now < entitled_until(tenure, lasts);
            let perhaps = tenure.let_go.is_none() && now < tenure.answered + lasts.at_most;
            for charge in tenure.admission.charges_to(position, limit) {
                let (least, most) = bounds.entry(charge.meter).or_default();
                *least += charge.amount * i64::from(surely);
                *most += charge.amount * i64::from(perhaps);
            }
        }
        for bill in world.bills.borrow().iter() {
            if bill.basis == Basis::Unknown && now < bill.ended + DRAIN + lasts.at_most {
                for charge in bill.charges_to(position, limit) {
                    bounds.entry(charge.meter).or_default().1 += charge.amount;
                }
            }
        }
        for (meter, (least, most)) in bounds {
            let held = limit.capacity as i64 - world.status(meter, position).await?.remaining;
            if !(least..=most).contains(&held) {
                return Err(format!(
                    "wrong slots: {meter:?} shows {held} held under {limit:?}, and the answers allow {least} to {most}"
                ));
            }
        }
    }
    Ok(())
}
