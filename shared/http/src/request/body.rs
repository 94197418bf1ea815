//! Strict JSON bodies, whose errors name the field.

use std::{collections::BTreeSet, fmt};

use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess,
    Visitor,
};
use serde_path_to_error::Track;
use weir_rules::Invalid;

use super::message::naming_field;

/// A JSON body without the byte-order mark that Windows tools put first.
pub fn without_byte_order_mark(body: &[u8]) -> Result<&[u8], Invalid> {
    match body {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Err(Invalid(
            "the body starts with the byte-order mark of UTF-16: send it as UTF-8".into(),
        )),
        [0xef, 0xbb, 0xbf, json @ ..] | json => Ok(json),
    }
}

pub(super) fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Invalid> {
    let body = without_byte_order_mark(body)?;
    if body.trim_ascii().is_empty() {
        return Err(Invalid("the body is empty: send a JSON object".into()));
    }
    serde_json::from_slice::<IgnoredAny>(body)
        .map_err(|cause| Invalid(format!("the body is not JSON: {cause}")))?;
    check_strictly(body).map_err(|error| naming_field("body", error))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body))
        .map_err(|error| naming_field("body", error))
}

fn check_strictly(body: &[u8]) -> Result<(), serde_path_to_error::Error<serde_json::Error>> {
    let mut track = Track::new();
    let mut json = serde_json::Deserializer::from_slice(body);
    let tracked = serde_path_to_error::Deserializer::new(&mut json, &mut track);
    let checked = tracked.deserialize_map(Strict::Body);
    checked.map_err(|cause| serde_path_to_error::Error::new(track.path(), cause))
}

/// Refuses what a derived `Deserialize` would let through: null for an absent field, a map's key given twice, and
/// a list in place of an object. Each variant is a place where a value can stand.
#[derive(Clone, Copy, PartialEq)]
enum Strict {
    Body,
    Field,
    /// No body has a list of lists.
    Item,
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Body => "a JSON object",
            Self::Field | Self::Item => "a value, or nothing in its place",
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut keys = BTreeSet::new();
        while let Some(key) = map.next_key::<String>()? {
            if let Some(key) = keys.replace(key) {
                return Err(Error::custom(Invalid::value(&key, "is given twice")));
            }
            map.next_value_seed(Self::Field)?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if self != Self::Field {
            return Err(Error::custom("must not be a list"));
        }
        while list.next_element_seed(Self::Item)?.is_some() {}
        Ok(())
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        Ok(())
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        Ok(())
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        Ok(())
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        Ok(())
    }
}
