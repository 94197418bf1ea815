//! Prices, and the exact sum of what a request comes to at them.

use std::{collections::BTreeMap, fmt, str::FromStr};

use num_bigint::BigUint;
use serde::{Deserialize, Serialize};

use super::amounts::{Amounts, MAX_AMOUNT};
use super::encoding::serde_as_text;
use super::invalid::Invalid;
use super::names::Name;
use super::quantity::Quantity;

const COUNTS: [(&str, u64); 3] = [("B", 1_000_000_000), ("M", 1_000_000), ("K", 1_000)];

/// So much money for so many of a unit: `2.50/1M`, or `0.04` for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Price {
    pub amount: Quantity,
    pub count: u64,
}

/// The places of each unit that has any.
pub type Decimals = BTreeMap<Name, u8>;

pub fn places_of(decimals: &Decimals, unit: &Name) -> u8 {
    decimals.get(unit).copied().unwrap_or(0)
}

/// The prices that one request pays: by the unit that is paid in, then by the unit that is paid for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PriceList(pub BTreeMap<Name, BTreeMap<Name, Price>>);

impl PriceList {
    pub fn count(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    /// Every unit that it names.
    pub fn units(&self) -> impl Iterator<Item = &Name> {
        self.0
            .iter()
            .flat_map(|(money, prices)| prices.keys().chain([money]))
    }

    /// The amounts that a caller `sent`, with what they cost added. Each sum is exact, and rounded up once.
    pub fn add_to(&self, sent: &Amounts, decimals: &Decimals) -> Result<Amounts, Invalid> {
        let mut amounts = sent.clone();
        for (money, prices) in &self.0 {
            let cost = cost(prices, sent, decimals, places_of(decimals, money));
            if cost == BigUint::ZERO {
                continue;
            }
            let total = cost + sent.get(money).copied().unwrap_or(0);
            let total = u64::try_from(total)
                .ok()
                .filter(|total| *total <= MAX_AMOUNT);
            let too_much = || {
                Invalid(format!(
                    "the request comes to more than 10^15 of the smallest steps of {money}"
                ))
            };
            amounts.insert(money.clone(), total.ok_or_else(too_much)?);
        }
        Ok(amounts)
    }
}

/// In steps of a unit with `places`.
fn cost(
    prices: &BTreeMap<Name, Price>,
    sent: &Amounts,
    decimals: &Decimals,
    places: u8,
) -> BigUint {
    let ten_to = |power: u8| BigUint::from(10u8).pow(power.into());
    let mut numerator = BigUint::ZERO;
    let mut denominator = BigUint::from(1u8);
    for (unit, steps) in sent {
        let Some(Price { amount, count }) = prices.get(unit) else {
            continue;
        };
        let digits = amount.steps(amount.places()).unwrap_or(0).unsigned_abs();
        let over = ten_to(amount.places()) * ten_to(places_of(decimals, unit)) * *count;
        numerator = numerator * &over + BigUint::from(digits) * *steps * &denominator;
        denominator *= over;
    }
    (numerator * ten_to(places) + &denominator - 1u8) / denominator
}

impl FromStr for Price {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let wrong = |cause: &dyn fmt::Display| {
            Invalid::value(text, format_args!("is not a price: {cause}"))
        };
        let (amount, count) = text.split_once('/').unwrap_or((text, "1"));
        let amount: Quantity = amount.parse().map_err(|cause| wrong(&cause))?;
        if amount.is_negative() {
            return Err(wrong(&"it cannot be negative"));
        }
        if amount.floor() > MAX_AMOUNT.into() {
            return Err(wrong(&"it is more than 10^15"));
        }
        let count = parse_count(count).ok_or_else(|| {
            wrong(&"after the / comes a count from 1 to 10^15, such as 1000, 1K or 1M")
        })?;
        Ok(Self { amount, count })
    }
}

fn parse_count(text: &str) -> Option<u64> {
    let text = text.trim().replace('k', "K");
    let suffixed = COUNTS
        .iter()
        .find_map(|(suffix, size)| Some((text.strip_suffix(suffix)?, *size)));
    let (digits, size) = suffixed.unwrap_or((&text, 1));
    let number: u64 = digits
        .parse()
        .ok()
        .filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
    number
        .checked_mul(size)
        .filter(|count| (1..=MAX_AMOUNT).contains(count))
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { amount, count } = self;
        match COUNTS.iter().find(|(_, size)| count.is_multiple_of(*size)) {
            _ if *count == 1 => write!(f, "{amount}"),
            Some((suffix, size)) => write!(f, "{amount}/{}{suffix}", count / size),
            None => write!(f, "{amount}/{count}"),
        }
    }
}

serde_as_text!(Price);
