//! What this instance's callers have lately used of a bucket, and so how large a batch should be.

use std::collections::BTreeMap;

use tokio::time::Instant;
use weir_rules::{Counts, MAX_AMOUNT, Name};

use super::batch::{Tokens, sides};
use super::write::MAX_UNITS;

/// A batch is this part of a second's demand, so that it mostly runs out before it is due back, which saves a write.
const PART_OF_A_SECOND: f64 = 0.75;

/// Taking and returning a batch costs about as much as eight requests.
const LEAST_REQUESTS: f64 = 16.0;

/// A smaller batch would run out about as fast as the next could be taken.
const LEAST_PART_OF_A_SECOND: f64 = 1.0 / 16.0;

/// A unit that has faded to this is forgotten, so that a limit on it no longer keeps batches small.
const FADED_AWAY: f64 = 0.01;

/// Sums that fade by a factor of e each second. Under steady traffic, each is an amount a second.
#[derive(Default)]
pub(crate) struct Demand {
    requests: f64,
    /// With the two [`sides`] of each unit.
    units: BTreeMap<Name, [f64; 2]>,
    faded_at: Option<Instant>,
}

impl Demand {
    pub fn add(&mut self, counts: &Counts, now: Instant) {
        self.fade(now);
        self.requests += 1.0;
        for (unit, count) in counts {
            let sums = self.units.entry(unit.clone()).or_default();
            for (sum, amount) in sums.iter_mut().zip(sides(count)) {
                *sum += amount as f64;
            }
        }
    }

    fn fade(&mut self, now: Instant) {
        let elapsed = now - *self.faded_at.get_or_insert(now);
        if elapsed.as_millis() == 0 {
            return;
        }
        let factor = (-elapsed.as_secs_f64()).exp();
        self.faded_at = Some(now);
        self.requests *= factor;
        self.units.retain(|_, sums| {
            *sums = sums.map(|sum| sum * factor);
            sums[0] + sums[1] > FADED_AWAY
        });
    }

    pub fn is_busy(&self) -> bool {
        self.requests * PART_OF_A_SECOND >= LEAST_REQUESTS
    }

    /// A whole number of average requests, within what can be `spared` of each limited unit. `None` if that is too
    /// few to be worth taking.
    pub fn batch(&self, spared: impl Fn(&Name) -> Option<u64>) -> Option<Tokens> {
        let most_requests = self.units.iter().map(|(unit, [direct, indirect])| {
            let spared = spared(unit).unwrap_or(MAX_AMOUNT).min(MAX_AMOUNT);
            spared as f64 / ((direct + indirect) / self.requests)
        });
        let requests = most_requests
            .fold(self.requests * PART_OF_A_SECOND, f64::min)
            .floor();
        let share = |sum: f64| (requests * (sum / self.requests)).round() as u64;
        let tokens: Tokens = self
            .units
            .iter()
            .map(|(unit, sums)| (unit.clone(), sums.map(share)))
            .filter(|(_, tokens)| *tokens != [0, 0])
            .collect();
        let least = LEAST_REQUESTS.max(self.requests * LEAST_PART_OF_A_SECOND);
        (requests >= least && tokens.len() <= MAX_UNITS).then_some(tokens)
    }
}
