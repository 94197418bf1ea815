//! One limit of a policy, checked, with its capacity and speed in ticks.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::calendar::{Billing, Level, Schedule, Zone};
use crate::kind::{Kind, Quota, Size, Start};
use crate::spec::{LimitSpec, MAX_CRONS};
use crate::terms::LimitTerms;
use crate::value::ticks::{MAX_PER_MS, MAX_TOKEN};
use crate::value::{Decimal, Invalid, MAX_AMOUNT, Name, Rate, Time, require};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "LimitSpec")]
pub struct Limit {
    spec: LimitSpec,
    kind: Kind,
    /// Ticks in one token, chosen so that a millisecond refills a whole number of them in every window.
    token: i128,
    pub(crate) levels: Schedule,
    pub(crate) digest: [u8; 32],
    /// For a limit that is known only by its stored terms: when its period ends, and how long that is.
    stored_period: Option<(Time, i64)>,
}

/// A capacity, and the tokens refilled each millisecond as a fraction in lowest terms.
struct Fraction {
    capacity: u64,
    tokens: i128,
    millis: i128,
}

impl Fraction {
    fn new(capacity: u64, rate: Option<Rate>, scale: Option<Decimal>) -> Self {
        let scale = i128::from(scale.map_or(1000, Decimal::thousandths));
        let rate = rate.unwrap_or(Rate::ZERO);
        let tokens = i128::from(rate.amount.thousandths()) * scale;
        let millis = i128::from(rate.period.millis()) * 1_000_000;
        let common = gcd(tokens, millis);
        Self {
            capacity: (i128::from(capacity) * scale / 1000) as u64,
            tokens: tokens / common,
            millis: millis / common,
        }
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

fn capacity_of(spec: &LimitSpec) -> Result<u64, Invalid> {
    let capacity = match (spec.capacity, spec.rate) {
        (Some(capacity), _) => capacity,
        (None, None) => return Err(Invalid("a quota needs a capacity".into())),
        (None, Some(rate)) => rate.amount.whole().ok_or_else(|| {
            Invalid::value(
                &rate.to_string(),
                "has a fractional amount, so it needs a capacity",
            )
        })?,
    };
    require(
        capacity <= MAX_AMOUNT,
        format_args!("capacity {capacity} is more than 10^15"),
    )?;
    Ok(capacity)
}

/// The ticks in a token, and the limit's levels through time.
fn levels_of(spec: &LimitSpec) -> Result<(i128, Schedule), Invalid> {
    require(
        spec.schedule.len() <= MAX_CRONS,
        format_args!("a schedule has at most {MAX_CRONS} windows"),
    )?;
    let capacity = capacity_of(spec)?;
    let base = Fraction::new(capacity, spec.rate, None);
    let mut windows = vec![];
    for window in &spec.schedule {
        window.check(spec.rate.is_some())?;
        windows.push(Fraction::new(
            window.capacity.unwrap_or(capacity),
            window.rate.or(spec.rate),
            window.scale,
        ));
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

fn digest(value: &impl Serialize) -> [u8; 32] {
    Sha256::digest(serde_json::to_vec(value).unwrap_or_default()).0
}

impl TryFrom<LimitSpec> for Limit {
    type Error = Invalid;

    fn try_from(spec: LimitSpec) -> Result<Self, Invalid> {
        let kind = Kind::of(&spec)?;
        let (token, levels) = levels_of(&spec)?;
        Ok(Self {
            digest: digest(&spec),
            spec,
            kind,
            token,
            levels,
            stored_period: None,
        })
    }
}

impl Limit {
    /// A limit that goes on as a bucket has stored it. Its windows and its cron are not stored, so it stays at its
    /// present size and speed, and its periods at their present length.
    pub(crate) fn from_stored(terms: &LimitTerms) -> Self {
        let Size { capacity, token } = terms.size;
        let counting = terms.counting();
        let base = Level {
            window: None,
            capacity,
            full: terms.size.ticks(capacity),
            per_ms: counting.per_ms(),
        };
        let timing = counting.timing(terms.size, 0, Time::default(), Time::END, base);
        Self {
            spec: LimitSpec {
                unit: Some(terms.unit.clone()),
                soft: terms.soft,
                ..LimitSpec::default()
            },
            kind: Kind::continuing(&terms.kind),
            token,
            levels: Schedule::new(base, vec![], Zone::default()),
            digest: digest(terms),
            stored_period: timing.resets_at.map(|ends| (ends, timing.window_ms.max(1))),
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn unit(&self) -> Name {
        self.spec.unit.clone().unwrap_or_else(Name::requests)
    }

    /// The capacity outside any window.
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

    /// When one of the schedule's windows is next in force, from `at` on. An earlier window can hide it for good.
    pub fn next_window(&self, index: usize, at: Time) -> Option<Range<Time>> {
        let (start, _) = self
            .levels
            .find(at..Time::END, |level| level.window == Some(index))?;
        Some(start..self.levels.next_edge(start))
    }

    /// What a generation that begins `now` starts from.
    pub(crate) fn start(&self, now: Time, billing: &Billing) -> Start<'_> {
        let level = self.levels.level_at(now);
        let size = Size {
            capacity: level.capacity,
            token: self.token,
        };
        Start {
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
