//! No limit gives out more than it has.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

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
        let in_doubt = charges_in_doubt(bills, position, limit);
        let mut taken = BTreeMap::<_, Vec<_>>::new();
        for bill in bills {
            for charge in bill.charges_to(position, limit) {
                let amount = charge.amount;
                let (from, to) = match bill.basis {
                    Basis::Admitted => {
                        let spans = in_doubt.get(&charge.meter).into_iter().flatten();
                        let open = spans.filter(|span| span.contains(&bill.began));
                        let from = open.map(|span| *span.start()).min();
                        (from.unwrap_or(bill.began), bill.ended)
                    }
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

/// When each bucket of a rate limit may have held the charge of a call that failed. A full bucket refills while such a
/// charge is out, and keeps that when it is returned. So an interval that starts meanwhile has its refill from the
/// call's start, which is the one call's delay that the guarantee allows.
fn charges_in_doubt(
    bills: &[Bill],
    position: usize,
    limit: &Limit,
) -> BTreeMap<Meter, Vec<RangeInclusive<i64>>> {
    let mut spans = BTreeMap::<_, Vec<_>>::new();
    let refills = matches!(limit.kind, Kind::Rate { .. });
    for bill in bills {
        if refills && bill.basis == Basis::Unknown {
            for charge in bill.charges_to(position, limit) {
                let span = bill.began..=bill.ended;
                spans.entry(charge.meter).or_default().push(span);
            }
        }
    }
    spans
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::ask::Ask;
    use crate::sim::model::Price;

    #[test]
    fn a_failed_call_excuses_the_refill_during_its_delay_and_no_more() {
        let bill = |basis, tokens, began, ended| Bill {
            charges: Ask::new("ada", tokens).cost(Price::default()),
            waived: vec![],
            basis,
            began,
            ended,
        };
        // A token a second. The first admission comes while the failed call may hold its 7.
        let limits = [Limit::rate("tokens", 60, 20)];
        let holds = |failed: RangeInclusive<i64>, last| {
            let bills = [
                bill(Basis::Unknown, 7, *failed.start(), *failed.end()),
                bill(Basis::Admitted, 3, 1000, 1000),
                bill(Basis::Admitted, last, 2000, 2000),
            ];
            never_over_admits(&bills, &limits, 0, 0).is_ok()
        };
        assert!(holds(0..=1100, 19) && !holds(0..=1100, 20));
        assert!(holds(0..=900, 18) && !holds(0..=900, 19));
    }
}
