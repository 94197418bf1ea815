//! JSON of any shape, whose numbers keep their digits. `serde_json::Value` would take money through a float.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use weir_rules::Quantity;

/// Raw values escape the parser's own limit on nesting, which is this.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Json {
    Object(BTreeMap<String, Json>),
    Array(Vec<Json>),
    Text(String),
    /// A number, `true`, `false` or `null`, with the digits that it came with.
    Literal(Box<RawValue>),
}

impl Json {
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::to_string(value)?.parse()
    }

    pub fn empty_object() -> Self {
        Self::Object(BTreeMap::new())
    }

    pub fn read_as<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.to_string())
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Literal(literal) if literal.get() == "null")
    }

    fn from_raw(raw: &RawValue, depth: usize) -> serde_json::Result<Self> {
        if depth == MAX_DEPTH {
            return Err(Error::custom("the JSON is nested too deeply"));
        }
        let text = raw.get();
        let inner = |raw| Self::from_raw(raw, depth + 1);
        Ok(match text.chars().next() {
            Some('{') => {
                let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
                let fields = fields.into_iter().map(|(key, raw)| Ok((key, inner(raw)?)));
                Self::Object(fields.collect::<serde_json::Result<_>>()?)
            }
            Some('[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.into_iter().map(inner).collect::<Result<_, _>>()?)
            }
            Some('"') => Self::Text(serde_json::from_str(text)?),
            _ => Self::Literal(without_exponent(raw)?),
        })
    }
}

/// `2e-9`, as another encoder may write it, becomes `0.000000002`.
fn without_exponent(literal: &RawValue) -> serde_json::Result<Box<RawValue>> {
    match literal.get().parse::<Quantity>() {
        Ok(number) if literal.get().contains(['e', 'E']) => {
            RawValue::from_string(number.to_string())
        }
        _ => Ok(literal.to_owned()),
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(&Box::<RawValue>::deserialize(deserializer)?, 0).map_err(Error::custom)
    }
}

impl FromStr for Json {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }
}

/// On one line, with its keys in order.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::Json;

    #[test]
    fn keys_are_sorted_and_numbers_keep_their_digits() {
        let json: Json =
            r#" {"b": [1e-9, true, 1.0, 123456789012.345678901], "a": {"\u0041": null}} "#
                .parse()
                .unwrap();
        assert_eq!(
            json.to_string(),
            r#"{"a":{"A":null},"b":[0.000000001,true,1.0,123456789012.345678901]}"#
        );
    }

    #[test]
    fn deep_nesting_is_an_error() {
        let deep = "[".repeat(20_000) + &"]".repeat(20_000);
        assert!(deep.parse::<Json>().is_err());
    }
}
