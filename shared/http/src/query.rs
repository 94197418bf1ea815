//! Strict query strings: a mistyped `dry_run` must not apply a policy.

use std::{collections::BTreeMap, fmt::Display, str::FromStr};

use percent_encoding::percent_decode_str;
use weir_rules::Invalid;

pub(crate) struct Query(BTreeMap<String, String>);

impl Query {
    /// Reads a query with no parameter but the `known` ones, each at most once.
    pub fn read(query: &str, known: &[&str]) -> Result<Self, Invalid> {
        let mut parameters = BTreeMap::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let name = decode(name)?;
            if !known.contains(&name.as_str()) {
                let known = if known.is_empty() {
                    "none".into()
                } else {
                    known.join(", ")
                };
                return Err(Invalid::value(
                    &name,
                    format_args!("is not a query parameter: this route takes {known}"),
                ));
            }
            let value = decode(value).map_err(|cause| Invalid(format!("{name}: {cause}")))?;
            if parameters.insert(name.clone(), value).is_some() {
                return Err(Invalid::value(&name, "is given twice in the query"));
            }
        }
        Ok(Self(parameters))
    }

    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let Some(text) = self.0.get(name) else {
            return Ok(None);
        };
        text.parse().map(Some).map_err(|cause| {
            let with_plus = text
                .rsplit_once(' ')
                .map(|(before, after)| format!("{before}+{after}"));
            if with_plus.is_some_and(|text| text.parse::<T>().is_ok()) {
                let problem =
                    "has a space in place of a +: in a query, write + as %2B, as in %2B01:00";
                Invalid(format!("{name}: {}", Invalid::value(text, problem)))
            } else {
                Invalid(format!("{name}: {cause}"))
            }
        })
    }

    pub fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, Invalid> {
        self.get(name)?
            .ok_or_else(|| Invalid(format!("{name} is missing from the query")))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Invalid> {
        self.plain(name, "is not a whole number in range")
    }

    pub fn flag(&self, name: &str) -> Result<bool, Invalid> {
        Ok(self
            .plain(name, "is neither true nor false")?
            .unwrap_or(false))
    }

    /// For the standard types, whose own errors leave out the value.
    fn plain<T: FromStr>(&self, name: &str, problem: &str) -> Result<Option<T>, Invalid> {
        let wrong = |text| Invalid(format!("{name}: {}", Invalid::value(text, problem)));
        self.0
            .get(name)
            .map(|text| text.parse().map_err(|_| wrong(text)))
            .transpose()
    }
}

/// Refuses what is not UTF-8, since lossy decoding would turn it into some other entity's id.
fn decode(text: &str) -> Result<String, Invalid> {
    let spaced = text.replace('+', " ");
    let decoded = percent_decode_str(&spaced).decode_utf8();
    decoded
        .map(String::from)
        .map_err(|_| Invalid::value(text, "is not percent-encoded UTF-8"))
}
