//! One limit: as a policy states it, and in the whole numbers that a bucket counts in.

use std::ops::{Deref, Range};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::calendar::{Level, Schedule};
use crate::policy::unset;
use crate::{
    Billing, Cron, Decimal, Invalid, MAX_AMOUNT, Name, Period, Rate, Reset, Slot, Time, Zone,
};
use crate::{Kind, Quota, RateLimit};

/// The most windows in one schedule, and crons in one reset.
pub const MAX_CRONS: usize = 16;

/// These bounds keep a mark inside DynamoDB's 38 digits. Every limit without windows is within them.
pub(crate) const MAX_TOKEN: i128 = 10i128.pow(17);
pub(crate) const MAX_PER_MS: i128 = 10i128.pow(24);

/// A limit as written. [`Limit`] is the checked form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitSpec {
    #[serde(skip_serializing_if = "unset")]
    pub unit: Option<Name>,
    #[serde(skip_serializing_if = "unset")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "unset")]
    pub capacity: Option<u64>,
    #[serde(skip_serializing_if = "unset")]
    pub reset: Option<Reset>,
    #[serde(skip_serializing_if = "unset")]
    pub reset_after: Option<Period>,
    #[serde(skip_serializing_if = "unset")]
    pub tz: Option<Zone>,
    #[serde(skip_serializing_if = "unset")]
    pub schedule: Vec<Window>,
    #[serde(skip_serializing_if = "unset")]
    pub soft: bool,
}

/// Other terms for the minutes that `cron` matches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub cron: Cron,
    #[serde(default, skip_serializing_if = "unset")]
    pub scale: Option<Decimal>,
    #[serde(default, skip_serializing_if = "unset")]
    pub rate: Option<Rate>,
    #[serde(default, skip_serializing_if = "unset")]
    pub capacity: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "LimitSpec")]
pub struct Limit {
    spec: LimitSpec,
    kind: Kind,
    /// Ticks in one token, chosen so that a millisecond refills a whole number of them in every window.
    pub(crate) token: i128,
    pub(crate) levels: Schedule,
    pub(crate) digest: [u8; 32],
    /// For a calendar quota that is known only by its stored terms: when its period ends, and how long that is.
    stored_period: Option<(Time, i64)>,
}

/// A capacity, and the tokens refilled each millisecond as a fraction in lowest terms.
struct Size {
    capacity: u64,
    tokens: i128,
    millis: i128,
}

impl Size {
    fn new(capacity: u64, rate: Option<Rate>, scale: Option<Decimal>) -> Self {
        let scale = i128::from(scale.map_or(1000, Decimal::thousandths));
        let (amount, period) = rate.map_or((0, 1), |rate| {
            (rate.amount.thousandths(), rate.period.millis())
        });
        let (tokens, millis) = (i128::from(amount) * scale, i128::from(period) * 1_000_000);
        let common = gcd(tokens, millis);
        Self {
            capacity: (i128::from(capacity) * scale / 1000) as u64,
            tokens: tokens / common,
            millis: millis / common,
        }
    }
}

fn kind_of(spec: &LimitSpec) -> Kind {
    match (spec.rate, spec.reset_after) {
        (Some(rate), _) => Kind::Rate(RateLimit { rate }),
        (_, Some(period)) => Kind::Quota(Quota::Session(period)),
        _ => Kind::Quota(Quota::Calendar(
            spec.reset.clone().unwrap_or(Reset::Billing),
        )),
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn require(holds: bool, otherwise: impl ToString) -> Result<(), Invalid> {
    if holds {
        Ok(())
    } else {
        Err(Invalid(otherwise.to_string()))
    }
}

impl Window {
    /// What is wrong with the window on a rate limit, or on a quota.
    pub fn check(&self, on_rate_limit: bool) -> Result<(), Invalid> {
        require(
            self.scale.is_some() != (self.rate.is_some() || self.capacity.is_some()),
            "a window takes either scale, or rate and capacity",
        )?;
        require(
            on_rate_limit || self.rate.is_none(),
            "a quota's window cannot have a rate",
        )?;
        require(
            self.capacity.unwrap_or(0) <= MAX_AMOUNT,
            "a capacity is at most 10^15",
        )?;
        self.scale.map_or(Ok(()), |scale| {
            require(
                scale.thousandths() <= 1_000_000,
                format_args!("scale {scale} is more than 1000"),
            )
        })
    }
}

impl TryFrom<LimitSpec> for Limit {
    type Error = Invalid;

    fn try_from(spec: LimitSpec) -> Result<Self, Invalid> {
        let kinds = [
            spec.rate.is_some(),
            spec.reset.is_some(),
            spec.reset_after.is_some(),
        ];
        require(
            kinds.iter().filter(|given| **given).count() == 1,
            "a limit needs exactly one of rate, reset and reset_after",
        )?;
        require(
            spec.schedule.len() <= MAX_CRONS,
            format_args!("a schedule has at most {MAX_CRONS} windows"),
        )?;
        if let Some(Reset::Crons(crons)) = &spec.reset {
            require(
                (1..=MAX_CRONS).contains(&crons.len()),
                format_args!("a reset lists 1 to {MAX_CRONS} crons"),
            )?;
        }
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

        let mut sizes = vec![Size::new(capacity, spec.rate, None)];
        for window in &spec.schedule {
            window.check(spec.rate.is_some())?;
            sizes.push(Size::new(
                window.capacity.unwrap_or(capacity),
                window.rate.or(spec.rate),
                window.scale,
            ));
        }
        let token = sizes.iter().fold(1i128, |token, size| {
            (token / gcd(token, size.millis)).saturating_mul(size.millis)
        });
        let level = |window, size: &Size| Level {
            window,
            capacity: size.capacity,
            full: token.saturating_mul(size.capacity.into()),
            per_ms: size.tokens.saturating_mul(token / size.millis),
        };
        let exact = token <= MAX_TOKEN
            && sizes
                .iter()
                .all(|size| level(None, size).per_ms <= MAX_PER_MS);
        require(
            exact,
            "the windows' rates are too unlike to count exactly: state them over one period",
        )?;

        let windows = spec.schedule.iter().zip(&sizes[1..]).enumerate();
        let windows = windows
            .map(|(index, (window, size))| (window.cron.clone(), level(Some(index), size)))
            .collect();
        let levels = Schedule::new(
            level(None, &sizes[0]),
            windows,
            spec.tz.clone().unwrap_or_default(),
        );
        let digest = Sha256::digest(serde_json::to_vec(&spec).unwrap_or_default()).0;
        Ok(Self {
            kind: kind_of(&spec),
            spec,
            token,
            levels,
            digest,
            stored_period: None,
        })
    }
}

impl Limit {
    /// A limit that goes on as a bucket has stored it. Its windows and its cron are not stored, so it stays at its
    /// present size and speed, and its periods at their present length.
    pub(crate) fn from_stored(slot: &Slot) -> Self {
        let session = slot.quota.filter(|quota| quota.session);
        let calendar = slot.quota.filter(|quota| !quota.session);
        let spec = LimitSpec {
            unit: Some(slot.unit.clone()),
            capacity: Some(slot.capacity),
            // This only makes it a rate limit. Its speed is in the level.
            rate: "0/s".parse().ok().filter(|_| slot.quota.is_none()),
            reset_after: session.and_then(|quota| format!("{}ms", quota.length).parse().ok()),
            soft: slot.soft,
            ..LimitSpec::default()
        };
        let base = Level {
            window: None,
            capacity: slot.capacity,
            full: slot.ticks(slot.capacity),
            per_ms: slot.per_ms,
        };
        Self {
            kind: kind_of(&spec),
            spec,
            token: slot.token,
            levels: Schedule::new(base, vec![], Zone::default()),
            digest: Sha256::digest(serde_json::to_vec(slot).unwrap_or_default()).0,
            stored_period: calendar.and_then(|quota| Some((quota.ends?, quota.length.max(1)))),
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
        if let Some((ends, length)) = self.stored_period {
            let start = at - (at - ends).rem_euclid(length);
            return Some(start..start + length);
        }
        Some(
            self.spec
                .reset
                .as_ref()?
                .period_at(at, &self.levels.zone, billing),
        )
    }

    /// When one of the schedule's windows is next in force, from `at` on. An earlier window can hide it for good.
    pub fn next_window(&self, index: usize, at: Time) -> Option<Range<Time>> {
        let (start, _) = self
            .levels
            .find(at..Time::END, |level| level.window == Some(index))?;
        Some(start..self.levels.next_edge(start))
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
