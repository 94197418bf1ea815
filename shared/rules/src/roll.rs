//! The roll: the one way in which a bucket is created or moved to other terms.

use std::sync::Arc;

use crate::state::MAX_DEBT;
use crate::{Limits, MAX_LIMITS, Slot, State, Terms, Time};

/// The next generation of a bucket, brought from its last write to `now` under `limits`.
pub fn roll(old: Option<&State>, limits: &Limits, now: Time) -> State {
    let now = old.map_or(now, |old| now.max(old.updated_at));
    let generation = old.map_or(0, |old| old.terms.generation.saturating_add(1)).max(now.millis());
    let mut terms =
        Terms { generation, fingerprint: limits.fingerprint(), since: now, until: Time::END, slots: vec![] };
    let mut marks = [0; MAX_LIMITS];
    for (named, mark) in limits.iter().zip(&mut marks) {
        let limit = &named.limit;
        let (capacity, per_ms) = (limit.base.capacity, limit.base.per_ms);
        let mut slot = Slot {
            name: named.name.clone(),
            unit: limit.unit(),
            capacity,
            token: limit.token,
            per_ms,
            epoch: generation,
        };
        let mut balance = slot.full();
        if let Some((old, index)) = old.and_then(|old| Some((old, position(old, &slot)?))) {
            let before = &old.terms.slots[index];
            let kept = rescale(old.balance(index, old.updated_at), slot.token, before.token);
            balance = balance.min(kept.saturating_add(per_ms.saturating_mul(i128::from(now - old.updated_at))));
            slot.epoch = before.epoch;
        }
        *mark = -balance;
        terms.slots.push(slot);
    }
    State { terms: Arc::new(terms), marks, updated_at: now }
}

/// Where `old` counted the same thing. A name that now counts another unit is a new limit.
fn position(old: &State, slot: &Slot) -> Option<usize> {
    old.terms.slots.iter().position(|before| before.name == slot.name && before.unit == slot.unit)
}

/// `ticks * to / from`, rounded down. It divides first, so that nothing overflows.
pub(crate) fn rescale(ticks: i128, to: i128, from: i128) -> i128 {
    let whole = ticks.div_euclid(from).saturating_mul(to);
    whole.saturating_add(ticks.rem_euclid(from).saturating_mul(to) / from).clamp(-MAX_DEBT, MAX_DEBT)
}
