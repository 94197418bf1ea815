//! `/top-up`.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use weir_rules::{Id, Invalid, MAX_AMOUNT, Name, Quantity, Time};

use crate::{Amount, is_default};

/// What to add to one limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TopUpBody {
    pub entity: Id,
    /// By default `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    pub limit: Name,
    /// With at most its unit's `decimals`. A negative amount takes credit back, as far as any is left.
    #[cfg_attr(feature = "schema", schemars(range(min = -(MAX_AMOUNT as i64), max = MAX_AMOUNT)))]
    pub amount: Amount,
    /// By default `reset`. With a negative `amount`, it names the credit to take back first.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<Expires>,
}

/// When what a top-up adds is gone: `reset`, `never` or an RFC 3339 time. The last two give a quota credit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expires {
    #[default]
    Reset,
    Never,
    At(Time),
}

/// The bucket that was topped up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopUpReply {
    pub entity: Id,
    pub resource: Id,
    /// Whether an earlier call with the same `Idempotency-Key` did it.
    pub replayed: bool,
    /// Less than was asked, if a rate limit filled up or less credit was left to take back.
    // Version 0.1 gives neither figure.
    #[serde(skip_serializing_if = "is_default")]
    pub added: Option<Amount>,
    /// The limit's balance just after the top-up. Only the repeat of one that version 0.1 made lacks it.
    #[serde(skip_serializing_if = "is_default")]
    pub remaining: Option<Amount>,
}

impl TopUpBody {
    /// `amount`, with its size checked, and its sign against `expires`.
    pub fn checked_amount(&self) -> Result<Quantity, Invalid> {
        let amount = self.amount.quantity();
        if amount.abs() > MAX_AMOUNT.into() {
            return Err(Invalid(format!(
                "amount: must be from -10^15 to 10^15, not {amount}"
            )));
        }
        if amount.is_negative() && self.expires == Some(Expires::Reset) {
            return Err(Invalid(
                "expires: a negative amount takes back credit, which does not expire at a reset: leave expires out".into(),
            ));
        }
        Ok(amount)
    }
}

impl fmt::Display for Expires {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reset => f.write_str("reset"),
            Self::Never => f.write_str("never"),
            Self::At(time) => time.fmt(f),
        }
    }
}

impl FromStr for Expires {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text {
            "reset" => Ok(Self::Reset),
            "never" => Ok(Self::Never),
            _ => text.parse().map(Self::At).map_err(|_| {
                Invalid::value(
                    text,
                    "is not an expiry: use reset, never or a time like 2027-03-01T10:00:00Z",
                )
            }),
        }
    }
}

impl Serialize for Expires {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Expires {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(D::Error::custom)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Expires {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Expires".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "description": "When what a top-up adds is gone. `never` or a time gives a quota credit, which outlasts resets.",
            "anyOf": [
                {"type": "string", "enum": ["reset", "never"]},
                {"type": "string", "format": "date-time"},
            ],
        })
    }
}
