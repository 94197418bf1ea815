//! Strict JSON bodies, whose errors name the field.
//!
//! A derived `Deserialize` would take an array for an object, keep the last of two equal keys in a map,
//! and leave the field out of most messages.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use weir_rules::{Amounts, Invalid, MAX_AMOUNT, MAX_UNITS};

/// A JSON value that is not yet read, and its place in the body.
pub(crate) struct Field<'a> {
    path: String,
    json: &'a str,
}

pub(crate) struct Object<'a> {
    path: String,
    fields: BTreeMap<String, &'a RawValue>,
}

/// A JSON body without the byte-order mark that Windows tools put first.
pub fn without_byte_order_mark(body: &[u8]) -> Result<&[u8], Invalid> {
    match body {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Invalid(
            "the body starts with the byte-order mark of UTF-16: send it as UTF-8".into(),
        )),
        [0xef, 0xbb, 0xbf, json @ ..] | json => Ok(json),
    }
}

/// Reads a body that is an object with no field but the `known` ones.
pub(crate) fn read<'a>(body: &'a [u8], known: &[&str]) -> Result<Object<'a>, Invalid> {
    let body = without_byte_order_mark(body)?;
    if body.trim_ascii().is_empty() {
        return Err(Invalid(format!(
            "the body is empty: send a JSON object, with fields among {}",
            known.join(", ")
        )));
    }
    let json: &RawValue = serde_json::from_slice(body)
        .map_err(|cause| Invalid(format!("the body is not JSON: {cause}")))?;
    Field {
        path: String::new(),
        json: json.get(),
    }
    .object(known)
}

impl<'a> Object<'a> {
    pub fn optional(&self, name: &str) -> Option<Field<'a>> {
        self.fields.get(name).map(|json| Field {
            path: self.path_of(name),
            json: json.get(),
        })
    }

    pub fn required(&self, name: &str) -> Result<Field<'a>, Invalid> {
        self.optional(name)
            .ok_or_else(|| Invalid(format!("{} is missing", self.path_of(name))))
    }

    fn path_of(&self, name: &str) -> String {
        if self.path.is_empty() {
            name.into()
        } else {
            format!("{}.{name}", self.path)
        }
    }
}

impl<'a> Field<'a> {
    /// A string that holds an id, a name or a time.
    pub fn text<T: FromStr<Err = Invalid>>(self) -> Result<T, Invalid> {
        self.string()?.parse().map_err(|cause| self.wrong(cause))
    }

    pub fn string(&self) -> Result<String, Invalid> {
        serde_json::from_str(self.json).map_err(|_| self.is_not("a string of Unicode text"))
    }

    pub fn list(self, most: usize) -> Result<Vec<Self>, Invalid> {
        let items: Vec<&RawValue> =
            serde_json::from_str(self.json).map_err(|_| self.is_not("a list"))?;
        if items.len() > most {
            return Err(self.wrong(format_args!(
                "has {} items, and the most is {most}",
                items.len()
            )));
        }
        Ok(items
            .into_iter()
            .enumerate()
            .map(|(index, json)| Self {
                path: format!("{}[{index}]", self.path),
                json: json.get(),
            })
            .collect())
    }

    pub fn amount(self) -> Result<u64, Invalid> {
        let amount = self
            .json
            .parse()
            .ok()
            .filter(|amount| *amount <= MAX_AMOUNT);
        amount.ok_or_else(|| self.is_not("a whole number from 0 to 10^15, in digits only"))
    }

    pub fn amounts(self) -> Result<Amounts, Invalid> {
        let units = self.any_object()?;
        if units.fields.len() > MAX_UNITS {
            return Err(self.wrong(format_args!(
                "names {} units, and the most is {MAX_UNITS}",
                units.fields.len()
            )));
        }
        let amount = |unit: &String| {
            Ok((
                unit.parse().map_err(|cause| self.wrong(cause))?,
                units.required(unit)?.amount()?,
            ))
        };
        units.fields.keys().map(amount).collect()
    }

    pub fn object(self, known: &[&str]) -> Result<Object<'a>, Invalid> {
        let object = self.any_object()?;
        if let Some(name) = object
            .fields
            .keys()
            .find(|name| !known.contains(&name.as_str()))
        {
            return Err(self.wrong(Invalid::value(
                name,
                format_args!("is not a field: use {}", known.join(", ")),
            )));
        }
        Ok(object)
    }

    fn any_object(&self) -> Result<Object<'a>, Invalid> {
        let entries = serde_json::Deserializer::from_str(self.json).deserialize_map(Entries);
        let mut fields = BTreeMap::new();
        for (name, json) in entries.map_err(|_| self.is_not("a JSON object"))? {
            if fields.contains_key(&name) {
                return Err(self.wrong(Invalid::value(&name, "is given twice")));
            }
            fields.insert(name, json);
        }
        Ok(Object {
            path: self.path.clone(),
            fields,
        })
    }

    fn is_not(&self, wanted: &str) -> Invalid {
        let shown: String = self
            .json
            .chars()
            .filter(|c| !c.is_control())
            .take(40)
            .collect();
        let more = if self.json.chars().nth(40).is_some() {
            "..."
        } else {
            ""
        };
        self.wrong(format_args!("must be {wanted}, not {shown}{more}"))
    }

    fn wrong(&self, problem: impl fmt::Display) -> Invalid {
        Invalid(format!(
            "{}: {problem}",
            if self.path.is_empty() {
                "body"
            } else {
                &self.path
            }
        ))
    }
}

/// Collects an object's entries, repeats included.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
