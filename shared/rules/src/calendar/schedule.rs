//! A limit's level through time, as its windows set it.
//!
//! Days on which the same windows apply are alike, so each kind of day is worked out once. A walk then costs one
//! step a day, however many edges the day has.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::cron::Cron;
use super::zone::{HORIZON, Zone};
use crate::value::{Time, ticks::time_to_refill};

/// How many single windows a search for a wait steps through before it gives up.
const MAX_STEPS: usize = 100_000;

/// A limit's size and speed at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    /// Which window sets it, if any does.
    pub window: Option<usize>,
    pub capacity: u64,
    /// The capacity in ticks.
    pub full: i128,
    /// Ticks refilled each millisecond.
    pub per_ms: i128,
}

#[derive(Clone, Debug)]
pub(crate) struct Schedule {
    pub base: Level,
    pub zone: Zone,
    windows: Vec<(Cron, Level)>,
    /// By the set of windows that match the date, one bit each.
    days: Arc<Mutex<BTreeMap<u32, Arc<Day>>>>,
}

#[derive(Debug)]
struct Day {
    /// The minutes after midnight for which each level lasts.
    runs: Vec<(Range<u16>, Level)>,
    /// Each level that occurs, once.
    levels: Vec<Level>,
    effect: Effect,
}

/// What passing time does to a balance: it becomes `min(balance + gain, ceiling)`.
#[derive(Clone, Copy, Debug)]
struct Effect {
    gain: i128,
    ceiling: i128,
}

impl Effect {
    const NONE: Self = Self {
        gain: 0,
        ceiling: i128::MAX,
    };

    fn of(level: Level, millis: i64) -> Self {
        Self {
            gain: level.per_ms.saturating_mul(millis.into()),
            ceiling: level.full,
        }
    }

    fn on(self, balance: i128) -> i128 {
        balance.saturating_add(self.gain).min(self.ceiling)
    }

    fn then(self, later: Self) -> Self {
        Self {
            gain: self.gain.saturating_add(later.gain),
            ceiling: later.on(self.ceiling),
        }
    }
}

/// A local day, or as much of it as lies in a range and has no clock change.
struct Piece {
    day: Arc<Day>,
    /// In milliseconds. It is no `Time`, because the first day can begin before 1970.
    midnight: i64,
    range: Range<Time>,
}

impl Piece {
    fn runs(&self) -> impl Iterator<Item = (Range<Time>, Level)> {
        let at = |minute: u16| {
            Time::from_millis(self.midnight + i64::from(minute) * Time::MINUTE)
                .clamp(self.range.start, self.range.end)
        };
        let runs = self
            .day
            .runs
            .iter()
            .map(move |(minutes, level)| (at(minutes.start)..at(minutes.end), *level));
        runs.filter(|(range, _)| !range.is_empty())
    }

    fn effect(&self) -> Effect {
        if self.range.end - self.range.start == Time::DAY {
            return self.day.effect;
        }
        self.runs().fold(Effect::NONE, |effect, (range, level)| {
            effect.then(Effect::of(level, range.end - range.start))
        })
    }
}

impl Schedule {
    pub fn new(base: Level, windows: Vec<(Cron, Level)>, zone: Zone) -> Self {
        Self {
            base,
            zone,
            windows,
            days: Arc::default(),
        }
    }

    fn levels(&self) -> impl Iterator<Item = Level> {
        self.windows
            .iter()
            .map(|(_, level)| *level)
            .chain([self.base])
    }

    fn day(&self, matching: u32) -> Day {
        let mut day = Day {
            runs: vec![],
            levels: vec![],
            effect: Effect::NONE,
        };
        for minute in 0..24 * 60 {
            let mut windows = self
                .windows
                .iter()
                .enumerate()
                .filter(|(index, _)| matching >> index & 1 == 1);
            let level = windows
                .find(|(_, (cron, _))| cron.matches_minute(minute))
                .map_or(self.base, |(_, (_, level))| *level);
            match day.runs.last_mut() {
                Some((minutes, last)) if *last == level => minutes.end += 1,
                _ => day.runs.push((minute..minute + 1, level)),
            }
            if !day.levels.contains(&level) {
                day.levels.push(level);
            }
            day.effect = day.effect.then(Effect::of(level, Time::MINUTE));
        }
        day
    }

    /// The piece of `within` that holds `at`.
    fn piece(&self, at: Time, within: &Range<Time>) -> Piece {
        let (offset, steady) = self.zone.steady(at);
        let date = offset.to_datetime(at.timestamp()).date();
        let matching = self
            .windows
            .iter()
            .enumerate()
            .map(|(index, (cron, _))| u32::from(cron.matches_date(date)) << index)
            .sum();
        let mut days = self.days.lock().unwrap_or_else(PoisonError::into_inner);
        let day = days
            .entry(matching)
            .or_insert_with(|| Arc::new(self.day(matching)))
            .clone();
        let midnight = at.millis()
            - (at.millis() + i64::from(offset.seconds()) * Time::SECOND).rem_euclid(Time::DAY);
        let start = Time::from_millis(midnight);
        let end = Time::from_millis(midnight + Time::DAY);
        let range = start.max(steady.start).max(within.start)..end.min(steady.end).min(within.end);
        Piece {
            day,
            midnight,
            range,
        }
    }

    fn pieces(&self, range: Range<Time>) -> impl Iterator<Item = Piece> {
        let mut at = range.start;
        std::iter::from_fn(move || {
            let piece = (at < range.end).then(|| self.piece(at, &range))?;
            at = piece.range.end.max(at + 1);
            Some(piece)
        })
    }

    /// The first instant in `range` whose level is `wanted`.
    pub fn find(
        &self,
        range: Range<Time>,
        wanted: impl Fn(Level) -> bool,
    ) -> Option<(Time, Level)> {
        if range.is_empty() || !self.levels().any(&wanted) {
            return None;
        }
        if self.windows.is_empty() {
            return Some((range.start, self.base));
        }
        let pieces = self.pieces(range.start..range.end.min(range.start + HORIZON));
        let mut likely = pieces.filter(|piece| piece.day.levels.iter().copied().any(&wanted));
        likely
            .find_map(|piece| piece.runs().find(|(_, level)| wanted(*level)))
            .map(|(run, level)| (run.start, level))
    }

    pub fn level_at(&self, at: Time) -> Level {
        self.find(at..at + 1, |_| true)
            .map_or(self.base, |(_, level)| level)
    }

    /// When the level at `at` ends. One that lasts over a year is looked at again then.
    pub fn next_edge(&self, at: Time) -> Time {
        let level = self.level_at(at);
        let year = at + 366 * Time::DAY;
        let unchanged = if self.windows.is_empty() {
            Time::END
        } else {
            year
        };
        self.find(at..year, |other| other != level)
            .map_or(unchanged, |(edge, _)| edge)
    }

    /// What a rate limit's balance has become after `range`.
    pub fn refill(&self, balance: i128, range: Range<Time>) -> i128 {
        if self.windows.is_empty() {
            return Effect::of(self.base, (range.end - range.start).max(0)).on(balance);
        }
        // Walks backwards, and stops as soon as even an empty bucket would have filled: earlier time cannot matter.
        let mut effect = Effect::of(self.level_at(range.end), 0);
        let mut end = range.end;
        while end > range.start && effect.on(balance.min(0)) < effect.ceiling {
            let piece = self.piece(end - 1, &(range.start..end));
            effect = piece.effect().then(effect);
            end = piece.range.start.min(end - 1);
        }
        effect.on(balance)
    }

    /// When a rate limit with `balance` at `from` first holds `need`: `None` is never.
    pub fn refilled_at(&self, mut balance: i128, from: Time, need: i128) -> Option<Time> {
        let within = |level: Level, balance: i128| {
            let reachable = level.full >= need && (balance >= need || level.per_ms > 0);
            reachable.then(|| time_to_refill(need - balance, level.per_ms))
        };
        if self.windows.is_empty() || self.levels().all(|level| level.full < need) {
            return within(self.base, balance).map(|wait| from + wait);
        }
        let start = balance;
        let mut gained = 0i128;
        let mut steps = 0;
        // A day that failed fails again from the same balance, so it must not use up the steps.
        let mut tried = BTreeSet::new();
        for piece in self.pieces(from..from + HORIZON) {
            let effect = piece.effect();
            let hours = [piece.range.start, piece.range.end].map(|at| at.millis() - piece.midnight);
            if balance.saturating_add(effect.gain) >= need
                && piece.day.levels.iter().any(|level| level.full >= need)
                && tried.insert((Arc::as_ptr(&piece.day), hours, balance))
            {
                let mut balance = balance;
                for (run, level) in piece.runs() {
                    if let Some(wait) =
                        within(level, balance).filter(|wait| *wait < run.end - run.start)
                    {
                        return Some(run.start + wait);
                    }
                    balance = Effect::of(level, run.end - run.start).on(balance);
                    steps += 1;
                }
            }
            (balance, gained) = (effect.on(balance), gained.saturating_add(effect.gain));
            if steps > MAX_STEPS {
                break;
            }
        }
        // A balance that no window has clamped is still climbing out of debt. Any other goes round in circles.
        (gained > 0 && balance == start.saturating_add(gained)).then_some(Time::END)
    }
}

#[cfg(test)]
mod tests;
