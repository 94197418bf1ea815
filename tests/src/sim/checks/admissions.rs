//! No limit gives out more than it has.

use std::collections::BTreeMap;

use weir_rules::Time;

use super::intervals::{Taken, first_overfull};
use crate::sim::ask::Meter;
use crate::sim::checked::Checked;
use crate::sim::journal::{Basis, Bill};
use crate::sim::model::{Kind, Limit};
use crate::sim::world::World;

/// In no interval do the admissions that began and ended in it, less the refunds that may have landed in it, exceed
/// what a limit allows, give or take the skew.
pub fn never_over_admits(bills: &[Bill], limits: &[Limit], first: i64, skew: i64) -> Checked {
    for (position, limit) in limits.iter().enumerate() {
        let mut taken = BTreeMap::<_, Vec<_>>::new();
        for bill in bills {
            for charge in bill.charges_to(position, limit) {
                let amount = charge.amount;
                let (from, to) = match bill.basis {
                    Basis::Admitted => (bill.began, bill.ended),
                    Basis::Amended if amount < 0 => (bill.ended, bill.began),
                    _ => continue,
                };
                let part = Taken { from, to, amount };
                taken.entry(charge.meter).or_default().push(part);
            }
        }
        for (meter, taken) in taken {
            no_interval_is_over(meter, taken, limit, first, skew)?;
        }
    }
    Ok(())
}

fn no_interval_is_over(
    (entity, resource, _): Meter,
    taken: Vec<Taken>,
    limit: &Limit,
    first: i64,
    skew: i64,
) -> Checked {
    let allowed = |from, to| limit.allowance(first - skew, from - skew, to + skew);
    let Some(Taken { from, to, amount }) =
        first_overfull(taken, |from, to| allowed(from, to) + 1e-6)
    else {
        return Ok(());
    };
    let fault = match limit.kind {
        Kind::Rolling { .. } => "overfull stretch",
        _ => "over-admission",
    };
    let allowed = allowed(from, to);
    let from = Time::from_millis(from);
    let to = Time::from_millis(to);
    Err(format!(
        "{fault}: {entity} got {amount} of {resource} from {from} to {to}, and {limit:?} allows {allowed}"
    ))
}

/// No quota shows more than its capacity less what this period was surely charged. That finds tokens which were
/// minted, though nobody has spent them yet. No caller may be at work.
pub async fn balances_mint_nothing(world: &World, limits: &[Limit], skew: i64) -> Checked {
    let now = world.table.now();
    for (n, limit) in limits.iter().enumerate() {
        let Kind::Quota(reset) = limit.kind else {
            continue;
        };
        let period = reset.period_at(now);
        if now + skew >= period.end {
            continue;
        }
        let mut used = BTreeMap::<_, i64>::new();
        for bill in world
            .bills
            .borrow()
            .iter()
            .filter(|bill| bill.basis != Basis::Unknown)
        {
            for charge in bill.charges_to(n, limit) {
                let counts = if charge.amount < 0 {
                    bill.ended + skew
                } else {
                    bill.began - skew
                } >= period.start;
                *used.entry(charge.meter).or_default() += if counts { charge.amount } else { 0 };
            }
        }
        for (meter, used) in used {
            let (entity, resource, _) = meter;
            let remaining = world.status(meter, n).await?.remaining;
            if remaining > limit.capacity as i64 - used {
                return Err(format!(
                    "minted tokens: {entity} has used {used} of {limit:?} on {resource}, and has {remaining} left"
                ));
            }
        }
    }
    Ok(())
}
