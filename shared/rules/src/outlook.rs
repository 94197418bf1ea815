//! Where a bucket stands now, and when a request will fit it if nobody else draws.

use crate::charge::time_to_refill;
use crate::{Amounts, BucketId, Limits, Standing, State, Time, roll};

pub struct Outlook<'a> {
    limits: &'a Limits,
    state: State,
    /// The caller's time, or the bucket's if that is later.
    now: Time,
}

impl<'a> Outlook<'a> {
    pub fn new(limits: &'a Limits, stored: Option<&State>, now: Time) -> Self {
        let now = stored.map_or(now, |state| now.max(state.updated_at));
        let state = stored.filter(|state| state.is_current(limits, now)).cloned();
        Self { limits, state: state.unwrap_or_else(|| roll(stored, limits, now)), now }
    }

    pub fn fits(&self, amounts: &Amounts) -> bool {
        (0..self.limits.len()).all(|index| self.state.balance(index, self.now) >= self.need(index, amounts))
    }

    fn need(&self, index: usize, amounts: &Amounts) -> i128 {
        self.state.draws(amounts)[index].ticks
    }

    /// When one limit will hold its part of `amounts`: `None` is never.
    fn ready_at(&self, index: usize, amounts: &Amounts) -> Option<Time> {
        let (slot, need) = (&self.state.terms.slots[index], self.need(index, amounts));
        let short = need - self.state.balance(index, self.now);
        (short <= 0 || need <= slot.full() && slot.per_ms > 0).then(|| self.now + time_to_refill(short, slot.per_ms))
    }

    /// Each limit's figures, with waits by the caller's clock. The error is a limit that never will hold its part.
    pub fn standings(
        &self,
        bucket: &BucketId,
        amounts: &Amounts,
        admitted: bool,
        clock: Time,
    ) -> Result<Vec<Standing>, Box<Standing>> {
        let standing = |index: usize| {
            let (slot, balance) = (&self.state.terms.slots[index], self.state.balance(index, self.now));
            let ready_at = if admitted { Some(self.now) } else { self.ready_at(index, amounts) };
            let exceeded = ready_at != Some(self.now);
            let standing = Standing {
                entity: bucket.entity.clone(),
                resource: bucket.resource.clone(),
                name: slot.name.clone(),
                source: self.limits[index].source,
                unit: slot.unit.clone(),
                capacity: slot.capacity,
                requested: amounts.get(&slot.unit).copied().unwrap_or(0),
                remaining: i64::try_from(balance.div_euclid(slot.token)).unwrap_or(i64::MIN),
                exceeded,
                soft: false,
                retry_after_ms: ready_at.filter(|_| exceeded).map_or(0, |at| (at - clock) as u64),
                resets_at: None,
                full_in_ms: time_to_refill(slot.full() - balance, slot.per_ms) as u64,
                window_ms: time_to_refill(slot.full(), slot.per_ms) as u64,
            };
            if ready_at.is_some() { Ok(standing) } else { Err(Box::new(standing)) }
        };
        (0..self.limits.len()).map(standing).collect()
    }
}
