//! One limit of a perfect limiter, starting from where its bucket stood before the run.

use std::collections::BTreeMap;

use weir_api::{Amount, BucketReply, DatedAmount, Standing};
use weir_rules::{Kind, Limit, Name, Period, Quota, Time, places_of};

use super::balance::Balance;

/// A scale of 1, in thousandths.
const UNSCALED: u64 = 1000;

pub struct IdealLimit {
    label: String,
    /// The decimal places of its unit.
    places: u8,
    balance: Balance,
    pub shadow: bool,
    lockout: Option<Period>,
    locked_until: Option<Time>,
    /// When these figures stop holding, and why.
    next_change: Option<(Time, &'static str)>,
}

/// A limit as its bucket was read.
struct Reading<'a> {
    limit: &'a Limit,
    status: &'a Standing,
    bucket: &'a BucketReply,
    places: u8,
}

impl IdealLimit {
    /// `None` if the bucket has no such limit.
    pub fn new(bucket: &BucketReply, name: &Name) -> Option<Self> {
        let status = bucket.limits.iter().find(|status| status.name == *name)?;
        let reading = Reading {
            limit: bucket.rules.limits.get(name)?,
            status,
            bucket,
            places: places_of(&bucket.rules.decimals, &status.unit),
        };
        Some(Self {
            label: format!("{name} of {} on {}", bucket.entity, bucket.resource),
            places: reading.places,
            balance: reading.balance(),
            shadow: reading.limit.shadow,
            lockout: reading.limit.lockout,
            locked_until: status.locked_until,
            next_change: reading.next_change(),
        })
    }

    /// The error says why the limit's balance is unknown by then.
    pub fn advance(&mut self, now: Time) -> Result<(), String> {
        if let Some((at, what)) = self.next_change.filter(|(at, _)| *at <= now) {
            return Err(format!("{} {what} at {at}, inside the run", self.label));
        }
        self.locked_until.take_if(|until| *until <= now);
        self.balance.advance(now);
        Ok(())
    }

    pub fn holds(&self, amount: Amount) -> bool {
        self.locked_until.is_none() && self.balance.holds(steps(amount, self.places))
    }

    pub fn debit(&mut self, amount: Amount, now: Time) {
        self.balance.debit(steps(amount, self.places), now);
    }

    /// Starts its lockout, unless one is running.
    pub fn refuse(&mut self, now: Time) {
        if self.locked_until.is_none() {
            self.locked_until = self.lockout.map(|length| now + length.millis());
        }
    }
}

impl Reading<'_> {
    fn balance(&self) -> Balance {
        let capacity = steps(self.status.capacity, self.places);
        let remaining = steps(self.status.remaining, self.places);
        let returning = |length: Period| {
            let returns = BTreeMap::from_iter(self.dated(&self.bucket.returns));
            Balance::Returning {
                capacity,
                length: length.millis(),
                used: returns.values().sum(),
                returns,
            }
        };
        match self.limit.kind() {
            Kind::Rate(rate_limit) => {
                let window = self.limit.window_at(self.bucket.checked_at);
                let rate = window.and_then(|window| window.rate);
                let rate = rate.unwrap_or(rate_limit.rate);
                let scale = window.and_then(|window| window.scale);
                let scale = scale.map_or(UNSCALED, |scale| scale.thousandths());
                let thousandths = rate.amount.steps(self.places + 3).unwrap_or(0);
                let ticks_per_step = i128::from(rate.period.millis()) * 1_000_000;
                Balance::Refilling {
                    ticks_per_step,
                    ticks_per_ms: thousandths * i128::from(scale),
                    capacity,
                    ticks: ticks_per_step * remaining,
                    refilled_at: self.bucket.checked_at,
                }
            }
            Kind::Quota(_) => {
                let mut parts = self.dated(&self.bucket.credits);
                let credit: i128 = parts.iter().map(|(_, left)| left).sum();
                let resets_at = self.resets_at().unwrap_or(Time::END);
                parts.insert(0, (resets_at, remaining - credit));
                parts.sort_by_key(|(expires, _)| *expires);
                Balance::Expiring(parts)
            }
            Kind::Concurrent(concurrent) => returning(concurrent.timeout),
            Kind::Rolling(rolling) => returning(rolling.length),
        }
    }

    fn dated(&self, by_limit: &BTreeMap<Name, Vec<DatedAmount>>) -> Vec<(Time, i128)> {
        let parts = by_limit.get(&self.status.name).into_iter().flatten();
        parts
            .map(|part| {
                (
                    part.until.unwrap_or(Time::END),
                    steps(part.amount, self.places),
                )
            })
            .collect()
    }

    fn resets_at(&self) -> Option<Time> {
        match self.limit.kind() {
            // A session that the run itself opens ends no sooner than this.
            Kind::Quota(Quota::Session(period)) if self.status.resets_at.is_none() => {
                Some(self.bucket.checked_at + period.millis())
            }
            _ => self.status.resets_at,
        }
    }

    fn next_change(&self) -> Option<(Time, &'static str)> {
        let at = self.bucket.checked_at;
        let mut changes = Vec::from_iter(self.resets_at().map(|reset| (reset, "resets")));
        // A locked limit shows no balance. Only the other kinds' can be worked out.
        if matches!(self.limit.kind(), Kind::Rate(_) | Kind::Quota(_)) {
            let unlocks = self.status.locked_until;
            changes.extend(unlocks.map(|until| (until, "ends an earlier lockout")));
        }
        for index in 0..self.limit.schedule.len() {
            match self.limit.next_window(index, at) {
                Some(next) if next.start > at => changes.push((next.start, "enters a window")),
                Some(current) => changes.push((current.end, "leaves a window")),
                None => {}
            }
        }
        changes.into_iter().min()
    }
}

/// A server's amounts have no more places than their unit.
fn steps(amount: Amount, places: u8) -> i128 {
    amount.quantity().steps(places).unwrap_or(0)
}
