//! One limit of a policy, checked, with its capacity and speed in ticks.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::calendar::{Billing, Level, Schedule, Zone};
use crate::kind::{Gauge, Generation, Kind, Quota, Size, Start};
use crate::spec::{LimitSpec, MAX_CRONS, MAX_THRESHOLDS, Window};
use crate::terms::LimitTerms;
use crate::value::ticks::{MAX_PER_MS, MAX_TOKEN};
use crate::value::{
    Decimal, Invalid, MAX_AMOUNT, MAX_PLACES, Name, Quantity, Rate, Threshold, Time, require,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "LimitSpec")]
pub struct Limit {
    spec: LimitSpec,
    kind: Kind,
    /// The decimal places that its tokens stand for. As read, that is as many as its own numbers need.
    places: u8,
    /// The same limit in the places of its unit, where those are more.
    in_places: OnceLock<Result<Arc<Limit>, Invalid>>,
    /// Ticks in one token, chosen so that a millisecond refills a whole number of them in every window.
    token: i128,
    pub(crate) levels: Schedule,
    pub(crate) digest: [u8; 32],
    /// It is known only by its stored terms.
    is_stored: bool,
    /// If so: when its period ends, and how long that is.
    stored_period: Option<(Time, i64)>,
}

/// A capacity, and the tokens refilled each millisecond as a fraction in lowest terms.
struct Fraction {
    capacity: u64,
    tokens: i128,
    millis: i128,
}

impl Fraction {
    fn new(
        capacity: u64,
        rate: Option<Rate>,
        scale: Option<Decimal>,
        places: u8,
    ) -> Result<Self, Invalid> {
        let scale = i128::from(scale.map_or(1000, Decimal::thousandths));
        let rate = rate.unwrap_or(Rate::ZERO);
        let tokens = thousandths(rate, places)? * scale;
        let millis = i128::from(rate.period.millis()) * 1_000_000;
        let common = gcd(tokens, millis);
        Ok(Self {
            capacity: (i128::from(capacity) * scale / 1000) as u64,
            tokens: tokens / common,
            millis: millis / common,
        })
    }

    fn level(&self, window: Option<usize>, token: i128) -> Level {
        Level {
            window,
            capacity: self.capacity,
            full: token.saturating_mul(self.capacity.into()),
            per_ms: self.tokens.saturating_mul(token / self.millis),
        }
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// A rate's amount in thousandths of a step.
fn thousandths(rate: Rate, places: u8) -> Result<i128, Invalid> {
    let text = rate.to_string();
    let decimals = places + 3;
    require(
        rate.amount.places() <= decimals,
        Invalid::value(&text, format_args!("has more than {decimals} decimals")),
    )?;
    let amount = rate
        .amount
        .steps(decimals)
        .filter(|amount| *amount <= i128::from(MAX_AMOUNT) * 1000);
    amount.ok_or_else(|| Invalid::value(&text, format_args!("is more than 10^{}", 15 - places)))
}

fn steps(key: &str, quantity: Quantity, places: u8) -> Result<u64, Invalid> {
    let plain = Quantity::of_steps(
        quantity.steps(quantity.places()).unwrap_or(0),
        quantity.places(),
    );
    plain
        .amount(places)
        .map_err(|problem| Invalid(format!("{key} {problem}")))
}

fn capacity_of(spec: &LimitSpec, places: u8) -> Result<u64, Invalid> {
    match (spec.concurrent, spec.capacity, spec.rate) {
        (Some(slots), ..) => steps("concurrent", slots, places),
        (_, Some(capacity), _) => steps("capacity", capacity, places),
        (.., Some(rate)) => {
            let amount = thousandths(rate, places)?;
            let fractional = Invalid::value(
                &rate.to_string(),
                "has a fractional amount, so it needs a capacity",
            );
            require(amount % 1000 == 0, fractional).map(|()| (amount / 1000) as u64)
        }
        _ if spec.rolling.is_some() => Err(Invalid("a rolling limit needs a capacity".into())),
        _ => Err(Invalid("a quota needs a capacity".into())),
    }
}

/// The fewest places in which a limit's numbers can be counted.
fn places_needed(spec: &LimitSpec) -> u8 {
    let windows = || spec.schedule.iter();
    let capacity = spec
        .concurrent
        .or(spec.capacity)
        .or(spec.rate.map(|rate| rate.amount));
    let capacities = windows()
        .filter_map(|window| window.capacity)
        .chain(capacity)
        .chain(spec.alert_below.iter().copied())
        .map(Quantity::places);
    let rates = windows().filter_map(|window| window.rate).chain(spec.rate);
    let rates = rates.map(|rate| rate.amount.places().saturating_sub(3));
    capacities.chain(rates).max().unwrap_or(0).min(MAX_PLACES)
}

/// The ticks in a token, and the limit's levels through time.
fn levels_of(spec: &LimitSpec, places: u8) -> Result<(i128, Schedule), Invalid> {
    require(
        spec.schedule.len() <= MAX_CRONS,
        format_args!("a schedule has at most {MAX_CRONS} windows"),
    )?;
    let capacity = capacity_of(spec, places)?;
    let base = Fraction::new(capacity, spec.rate, None, places)?;
    let mut windows = vec![];
    for window in &spec.schedule {
        window.check(spec.rate.is_some())?;
        let own = window.capacity.map_or(Ok(capacity), |own| {
            steps("a window's capacity", own, places)
        })?;
        windows.push(Fraction::new(
            own,
            window.rate.or(spec.rate),
            window.scale,
            places,
        )?);
    }
    let all = || windows.iter().chain([&base]);
    let token = all().fold(1i128, |token, each| {
        (token / gcd(token, each.millis)).saturating_mul(each.millis)
    });
    let exact =
        token <= MAX_TOKEN && all().all(|each| each.level(None, token).per_ms <= MAX_PER_MS);
    require(
        exact,
        "the windows' rates are too unlike to count exactly: state them over one period",
    )?;

    let windows = spec.schedule.iter().zip(&windows).enumerate();
    let windows = windows
        .map(|(index, (window, each))| (window.cron.clone(), each.level(Some(index), token)));
    Ok((
        token,
        Schedule::new(
            base.level(None, token),
            windows.collect(),
            spec.tz.clone().unwrap_or_default(),
        ),
    ))
}

fn check_thresholds(spec: &LimitSpec, kind: &Kind, places: u8) -> Result<(), Invalid> {
    let thresholds = spec.thresholds();
    require(
        thresholds.is_empty() || matches!(kind, Kind::Quota(_)),
        "alert_at and alert_below stand only on a quota, which has reset or reset_after",
    )?;
    require(
        spec.alert_at.len().max(spec.alert_below.len()) <= MAX_THRESHOLDS,
        format_args!("alert_at and alert_below have at most {MAX_THRESHOLDS} thresholds each"),
    )?;
    if let Some([twice, _]) = thresholds.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Invalid(format!("the threshold {twice} is listed twice")));
    }
    let mut amounts = spec.alert_below.iter();
    amounts.try_for_each(|amount| steps("alert_below", *amount, places).map(drop))
}

fn digest(value: &impl Serialize) -> [u8; 32] {
    Sha256::digest(serde_json::to_vec(value).unwrap_or_default()).0
}

impl TryFrom<LimitSpec> for Limit {
    type Error = Invalid;

    fn try_from(spec: LimitSpec) -> Result<Self, Invalid> {
        Self::counted_in(places_needed(&spec), spec)
    }
}

impl Limit {
    fn counted_in(places: u8, spec: LimitSpec) -> Result<Self, Invalid> {
        let kind = Kind::of(&spec)?;
        check_thresholds(&spec, &kind, places)?;
        let (token, levels) = levels_of(&spec, places)?;
        Ok(Self {
            digest: digest(&spec),
            spec,
            kind,
            places,
            in_places: OnceLock::new(),
            token,
            levels,
            is_stored: false,
            stored_period: None,
        })
    }

    /// The limit in steps of its unit, which has `places`. It fails if its numbers have more places, or are too large.
    pub fn in_steps(self: &Arc<Self>, places: u8) -> Result<Arc<Self>, Invalid> {
        if places == self.places {
            return Ok(self.clone());
        }
        let count = || Self::counted_in(places.min(MAX_PLACES), self.spec.clone()).map(Arc::new);
        match self.in_places.get_or_init(count) {
            Ok(kept) if kept.places == places => Ok(kept.clone()),
            _ => count(),
        }
    }

    /// A limit that goes on as a bucket has stored it. Its windows and its cron are not stored, so it stays at its
    /// present size and speed, and its periods at their present length.
    pub(crate) fn from_stored(terms: &LimitTerms, places: u8) -> Self {
        let Size { capacity, token } = terms.size;
        let counting = terms.counting();
        let base = Level {
            window: None,
            capacity,
            full: terms.size.ticks(capacity),
            per_ms: counting.per_ms(),
        };
        let timing = counting.timing(Gauge::bare(terms.size), 0, Time::default(), Time::END, base);
        let mut spec = LimitSpec {
            unit: Some(terms.unit.clone()),
            soft: terms.soft,
            shadow: terms.shadow,
            ..LimitSpec::default()
        };
        for watch in terms.alerts.iter().flat_map(|alerts| &alerts.watches) {
            match watch.threshold {
                Threshold::Used(percent) => spec.alert_at.push(percent),
                Threshold::Below(amount) => spec.alert_below.push(amount),
            }
        }
        Self {
            spec,
            kind: Kind::continuing(&terms.kind),
            places,
            in_places: OnceLock::new(),
            token,
            levels: Schedule::new(base, vec![], Zone::default()),
            digest: digest(terms),
            is_stored: true,
            stored_period: timing.resets_at.map(|ends| (ends, timing.window_ms.max(1))),
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether a lock ends when the bucket takes this limit on.
    pub(crate) fn lifts_locks(&self) -> bool {
        self.spec.lockout.is_none() && !self.is_stored
    }

    pub fn unit(&self) -> Name {
        self.spec.unit.clone().unwrap_or_else(Name::requests)
    }

    /// The decimal places of its [capacity](Limit::capacity).
    pub fn places(&self) -> u8 {
        self.places
    }

    /// The capacity outside any window, in steps.
    pub fn capacity(&self) -> u64 {
        self.levels.base.capacity
    }

    /// The period that holds `at`, for a quota with a `reset`.
    pub fn period_at(&self, at: Time, billing: &Billing) -> Option<Range<Time>> {
        let Kind::Quota(Quota::Calendar(reset)) = &self.kind else {
            return None;
        };
        let Some((ends, length)) = self.stored_period else {
            return Some(reset.period_at(at, &self.levels.zone, billing));
        };
        let start = at - (at - ends).rem_euclid(length);
        Some(start..start + length)
    }

    pub fn window_at(&self, at: Time) -> Option<&Window> {
        self.spec.schedule.get(self.levels.level_at(at).window?)
    }

    /// When one of the schedule's windows is next in force, from `at` on. An earlier window can hide it for good.
    pub fn next_window(&self, index: usize, at: Time) -> Option<Range<Time>> {
        let (start, _) = self
            .levels
            .find(at..Time::END, |level| level.window == Some(index))?;
        Some(start..self.levels.next_edge(start))
    }

    /// What a generation that begins `now` starts from.
    pub(crate) fn start(&self, generation: Generation, now: Time, billing: &Billing) -> Start<'_> {
        let level = self.levels.level_at(now);
        let size = Size {
            capacity: level.capacity,
            token: self.token,
        };
        Start {
            generation,
            now,
            size,
            level,
            levels: &self.levels,
            period: self.period_at(now, billing),
        }
    }
}

impl Deref for Limit {
    type Target = LimitSpec;

    fn deref(&self) -> &LimitSpec {
        &self.spec
    }
}

impl PartialEq for Limit {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

impl Serialize for Limit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec.serialize(serializer)
    }
}
