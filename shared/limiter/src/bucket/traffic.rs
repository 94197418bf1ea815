//! What one instance can tell of a bucket's traffic, from its own calls alone.

use std::collections::BTreeMap;

use weir_rules::{BackOff, Time};
use weir_store::BucketItem;

/// Above this many writes a second on one item, writers should expect each other.
pub(crate) const BUSY: u64 = 20;

/// The shortest time over which a rate is measured.
const SAMPLE: i64 = 200;

/// So many writes within a sample show a busy item before the sample is over.
const BURST: u64 = 8;

/// Fewer writes than this can fall close together by chance, on an item of any rate.
const TELLING: u64 = 5;

/// More than one refusal in this time, kept up for a second's worth of them, is a flood.
const REFUSAL_GAP: i64 = 125;

const BACK_OFF: std::ops::RangeInclusive<f64> = 10.0..=1000.0;

#[derive(Default)]
pub(crate) struct Traffic {
    /// For each item, a version and when it was seen.
    samples: BTreeMap<Option<u8>, (u64, Time)>,
    /// Writes a second on the item measured last.
    rate: u64,
    measured_at: Time,
    /// How many writes that was measured over.
    measured_writes: u64,
    /// The same from a sample that is not over yet: good for a guess, but too rough to refuse by, or to grow by unthrottled.
    burst: (u64, Time),
    /// When a write last found that another had come first.
    shared_at: Time,
    /// When another's write was last seen to be recent.
    active_at: Time,
    /// Runs ahead of the clock by one `REFUSAL_GAP` for each recent refusal.
    refusals: Time,
    throttled_at: Option<Time>,
    back_off_ms: f64,
    back_off: Option<BackOff>,
}

impl Traffic {
    pub fn see(&mut self, shard: Option<u8>, item: &BucketItem, now: Time) {
        let (version, then) = *self.samples.entry(shard).or_insert((item.version, now));
        let writes = item.version.saturating_sub(version);
        let millis = (now - then).abs();
        let rate = writes.saturating_mul(1000) / millis.max(1) as u64;
        if millis >= SAMPLE {
            self.rate = rate;
            self.measured_at = now;
            self.measured_writes = writes;
            self.samples.insert(shard, (item.version, now));
        } else if writes >= BURST {
            self.burst = (rate, now);
        }
    }

    /// The bucket now has another number of shards.
    pub fn resized(&mut self, from: u8, to: u8) {
        self.rate = self.rate.saturating_mul(from.into()) / u64::from(to.max(1));
        self.samples.clear();
        self.burst.0 = self.burst.0.saturating_mul(from.into()) / u64::from(to.max(1));
        self.throttled_at = None;
    }

    pub fn throttled(&mut self, now: Time) {
        self.throttled_at = Some(now);
    }

    pub fn recovered(&mut self) {
        self.throttled_at = None;
    }

    pub fn is_throttled(&self, now: Time) -> bool {
        self.throttled_at
            .is_some_and(|at| (now - at).abs() < Time::SECOND)
    }

    /// Writes a second on an item that was just read, by whichever measure is highest. Its generation's average needs
    /// no earlier sight of it, so it serves an instance that has only just started.
    pub fn highest_rate(&self, item: &BucketItem, now: Time) -> u64 {
        let average = item.writes.saturating_mul(1000)
            / (now - item.state.terms.since).max(2 * SAMPLE) as u64;
        let (burst, at) = self.burst;
        let is_telling = self.measured_writes >= TELLING;
        average
            .max(if is_telling { self.rate(now) } else { 0 })
            .max(if now - at < Time::SECOND { burst } else { 0 })
    }

    pub fn met_another_writer(&mut self, its_write: Time, now: Time) {
        self.shared_at = now;
        self.active_at = its_write;
    }

    /// Writes a second on one item, or 0 if that was not measured lately.
    pub fn rate(&self, now: Time) -> u64 {
        if now - self.measured_at < 2 * Time::SECOND {
            self.rate
        } else {
            0
        }
    }

    /// What a writer should expect of others: writes a second on one item, if they come often enough to meet.
    pub fn expected_rate(&self, now: Time) -> u64 {
        let (burst, at) = self.burst;
        self.shared_rate(now)
            .max(if now - self.shared_at.min(at) < Time::SECOND {
                burst
            } else {
                0
            })
    }

    fn shared_rate(&self, now: Time) -> u64 {
        if self.rate > BUSY && now - self.shared_at.min(self.measured_at) < 10 * Time::SECOND {
            self.rate
        } else {
            0
        }
    }

    /// Whether callers are competing right now, so that cheap answers matter more than exact ones.
    pub fn is_crowded(&self, now: Time) -> bool {
        self.is_flooded(now) || self.shared_rate(now) > 0 && now - self.active_at < Time::SECOND
    }

    pub fn refused(&mut self, now: Time) {
        self.refusals = (self.refusals.max(now) + REFUSAL_GAP).min(now + 3 * Time::SECOND);
    }

    pub fn is_flooded(&self, now: Time) -> bool {
        self.refusals - now > Time::SECOND
    }

    /// Others took what the view promised. Refuses requests like this one for twice as long as last time.
    /// `fill_time` is how long the limit takes to fill: a back-off that long would spill refill.
    pub fn back_off(&mut self, back_off: BackOff, fill_time: i64, jitter: f64) {
        self.back_off_ms = (self.back_off_ms * 2.0).clamp(*BACK_OFF.start(), *BACK_OFF.end());
        let millis = (self.back_off_ms.min(fill_time as f64 / 2.0) * (0.5 + jitter / 2.0)).ceil();
        self.back_off = Some(BackOff {
            until: back_off.until + (millis as i64).max(1),
            ..back_off
        });
    }

    pub fn admitted(&mut self) {
        self.back_off_ms *= 0.875;
    }

    pub fn backing_off(&self, now: Time) -> Option<BackOff> {
        self.back_off
            .filter(|back_off| (1..=2 * Time::SECOND).contains(&(back_off.until - now)))
    }
}
