//! The roll: the one way in which a bucket is created, or moved past an edge or to other terms.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::state::{MAX_DEBT, Quota, Retired};
use crate::{Generation, Limit, Limits, MAX_LIMITS, Slot, State, Terms, Time};

/// How long an idle bucket with windows is kept: how soon it fills cannot be read off its current rate.
const SCHEDULED_LIFE: i64 = 366 * Time::DAY;

/// How many removed quotas a bucket remembers. That many take up to a third of the largest item.
const MAX_RETIRED: usize = 256;

/// How many of a quota's absences from the policy a refund can reach back across.
const MAX_ABSENCES: usize = 8;

/// The next generation of a bucket, brought from its last write to `now` under `limits`.
pub fn roll(old: Option<&State>, limits: &Limits, now: Time) -> State {
    let now = old
        .map_or(now, |old| now.max(old.updated_at))
        .min(Time::END - 1);
    let generation = old
        .map_or(0, |old| old.terms.generation.saturating_add(1))
        .max(now.millis());
    let (fingerprint, until) = (limits.fingerprint(), Time::END);
    let mut terms = Terms {
        generation,
        fingerprint,
        since: now,
        until,
        shards: limits.shards(),
        least: limits.shards(),
        review: Time::default(),
        keep: now,
        slots: vec![],
        retired: vec![],
    };
    let mut marks = [0; MAX_LIMITS];
    let mut earlier = old.map_or(vec![], |old| old.retire_all(generation));

    for (named, mark) in limits.iter().zip(&mut marks) {
        let (limit, level) = (&named.limit, named.limit.levels.level_at(now));
        let mut slot = Slot {
            name: named.name.clone(),
            unit: limit.unit(),
            capacity: level.capacity,
            token: limit.token,
            per_ms: level.per_ms,
            epoch: generation,
            earlier: vec![],
            soft: limit.soft,
            quota: None,
        };
        // A name that now counts another unit, or in another way, is a new limit.
        let same = |before: &Slot| {
            (&before.name, &before.unit, before.quota.is_none())
                == (&slot.name, &slot.unit, limit.rate.is_some())
        };
        let before = earlier
            .iter()
            .position(|before| same(&before.slot))
            .map(|index| earlier.remove(index));
        *mark = match limit.rate {
            Some(_) => carry_balance(&mut slot, limit, before, now),
            None => carry_use(&mut slot, limit, limits, before, now),
        };
        let edge = limit.levels.next_edge(now);
        let ends = slot.quota.and_then(|quota| quota.ends);
        terms.until = terms.until.min(edge).min(ends.unwrap_or(Time::END));
        if limit.rate.is_some() && !limit.schedule.is_empty() {
            terms.keep = terms.keep.max(edge + SCHEDULED_LIFE);
        }
        terms.slots.push(slot);
    }

    // A quota that the policy dropped is remembered to the end of its period, in case it is restored.
    earlier.retain(|left| {
        left.slot
            .quota
            .is_some_and(|quota| quota.ends > Some(now) && (left.ticks != 0 || quota.extra > 0))
    });
    for Retired { slot, .. } in earlier
        .iter_mut()
        .filter(|left| left.slot.epoch < generation)
    {
        slot.earlier.insert(0, (slot.epoch, generation));
        slot.earlier.truncate(MAX_ABSENCES);
    }
    earlier.sort_by_key(|left| Reverse(left.ticks));
    earlier.truncate(MAX_RETIRED);
    terms.retired = earlier;
    State {
        terms: Arc::new(terms),
        marks,
        updated_at: now,
    }
}

/// A rate limit's new mark.
fn carry_balance(slot: &mut Slot, limit: &Limit, before: Option<Retired>, now: Time) -> i128 {
    let Some(before) = before else {
        return -slot.full();
    };
    slot.epoch = before.slot.epoch;
    -limit.levels.refill(
        rescale(before.ticks, slot.token, before.slot.token),
        before.at..now,
    )
}

/// A quota's new mark: what this period has used.
fn carry_use(
    slot: &mut Slot,
    limit: &Limit,
    limits: &Limits,
    before: Option<Retired>,
    now: Time,
) -> i128 {
    let before = before.and_then(|before| Some((before.slot.quota?, before)));
    let (quota, goes_on) = match limit.period_at(now, limits.billing()) {
        Some(period) => {
            let goes_on = before
                .as_ref()
                .is_some_and(|(_, before)| before.at >= period.start);
            (
                Quota {
                    ends: Some(period.end),
                    length: period.end - period.start,
                    session: false,
                    extra: 0,
                },
                goes_on,
            )
        }
        None => {
            let length = limit.reset_after.map_or(0, |period| period.millis());
            let opened = before
                .as_ref()
                .and_then(|(quota, before)| match quota.session {
                    true => quota.ends.map(|ends| ends - quota.length),
                    false => (before.ticks > 0).then_some(before.at),
                });
            let ends = opened.map(|opened| opened + length);
            (
                Quota {
                    ends: ends.filter(|ends| *ends > now),
                    length,
                    session: true,
                    extra: 0,
                },
                ends.is_none_or(|ends| ends > now),
            )
        }
    };
    let Some((earlier, before)) = before.filter(|_| goes_on) else {
        slot.quota = Some(quota);
        return 0;
    };
    slot.quota = Some(Quota {
        extra: earlier.extra,
        ..quota
    });
    slot.epoch = before.slot.epoch;
    slot.earlier = before.slot.earlier;
    before.ticks
}

impl State {
    /// Every limit as of the last write, then those that had already left. Those were not charged while they
    /// were away, so they come back with a new `epoch`.
    fn retire_all(&self, epoch: Generation) -> Vec<Retired> {
        let retire = |(index, slot): (usize, &Slot)| {
            let ticks = if slot.quota.is_some() {
                self.marks[index]
            } else {
                self.balance(index, self.updated_at)
            };
            Retired {
                slot: slot.clone(),
                ticks,
                at: self.updated_at,
            }
        };
        let restore = |left: &Retired| Retired {
            slot: Slot {
                epoch,
                ..left.slot.clone()
            },
            ..*left
        };
        self.terms
            .slots
            .iter()
            .enumerate()
            .map(retire)
            .chain(self.terms.retired.iter().map(restore))
            .collect()
    }

    /// Whether a charge must first open a session quota's period, which takes a new generation.
    pub fn has_closed_session(&self) -> bool {
        self.terms
            .slots
            .iter()
            .any(|slot| slot.quota.is_some_and(|quota| quota.ends.is_none()))
    }
}

/// `ticks * to / from`, rounded down. It divides first, so that nothing overflows.
pub(crate) fn rescale(ticks: i128, to: i128, from: i128) -> i128 {
    let whole = ticks.div_euclid(from).saturating_mul(to);
    whole
        .saturating_add(ticks.rem_euclid(from).saturating_mul(to) / from)
        .clamp(-MAX_DEBT, MAX_DEBT)
}
