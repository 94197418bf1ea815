use std::{fmt, str::FromStr};

use weir_rules::{Invalid, MAX_AMOUNT, MAX_UNITS, Quantities, Quantity};

/// An exact decimal amount, for a unit that the policy gives `decimals`. Parse one from text, or convert a `u64`.
///
/// ```
/// use weir::{Amount, Request};
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), weir::Error> {
/// # let policy = "decimals: { usd: 6 }\nlimits: { budget: { unit: usd, capacity: 10, reset: billing } }";
/// # let limiter = weir::testing::limiter(policy, weir::testing::ManualClock::default()).await?;
///
/// // The policy gives `usd` six places, and a budget of 10.
/// let request = Request::new("ada", "chat").consume_exact("usd", "0.25".parse()?);
/// let budget = &limiter.acquire(&request).await?.limits()[0];
/// assert_eq!(budget.exact_remaining.to_string(), "9.75");
/// assert!(budget.exact_remaining < Amount::from(10));
/// assert_eq!(budget.remaining, 9);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(pub(crate) Quantity);

impl From<u64> for Amount {
    fn from(whole: u64) -> Self {
        Self(whole.into())
    }
}

/// Reads a number as JSON writes it, such as `12`, `0.25` or `1e-05`. Its places are checked when it is used.
impl FromStr for Amount {
    type Err = ParseAmountError;

    fn from_str(text: &str) -> Result<Self, ParseAmountError> {
        let written = Quantity::from_str(text).map_err(ParseAmountError)?;
        // A quantity remembers its spelling, but equal amounts must behave alike: `5.0` is `5`.
        let places = written.places();
        let steps = written.steps(places).unwrap_or_default();
        Ok(Self(Quantity::of_steps(steps, places)))
    }
}

/// Every digit, with no exponent and no zero at the end of a fraction.
impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // As a number is padded. As text, `{:.2}` would cut 125.5 to `12`.
        f.pad_integral(!self.0.is_negative(), "", &self.0.abs().to_string())
    }
}

impl fmt::Debug for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Why some text is not an [`Amount`]. It converts to an [`Error`](crate::Error) of the kind `InvalidRequest`.
#[derive(Clone, Debug)]
pub struct ParseAmountError(pub(crate) Invalid);

impl fmt::Display for ParseAmountError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for ParseAmountError {}

/// Checks what can be checked without the policy, which has each unit's places.
pub(crate) fn quantities(
    pairs: &[(impl AsRef<str>, impl Into<Amount> + Copy)],
) -> Result<Quantities, Invalid> {
    let mut quantities = Quantities::new();
    for (unit, amount) in pairs {
        let unit = unit.as_ref();
        let amount: Amount = (*amount).into();
        if !(Amount::from(0)..=Amount::from(MAX_AMOUNT)).contains(&amount) {
            return Err(Invalid::value(
                unit,
                format_args!("is given {amount}, which is not from 0 to 10^15"),
            ));
        }
        quantities.insert(unit.parse()?, amount.0);
    }
    if quantities.len() > MAX_UNITS {
        return Err(Invalid(format!(
            "{} units are named, and the most is {MAX_UNITS}",
            quantities.len()
        )));
    }
    Ok(quantities)
}
