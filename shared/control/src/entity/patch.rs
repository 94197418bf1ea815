//! Applying a JSON merge patch to a record.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use weir_document::{check_syntax, read_entity};
use weir_rules::{Decimals, Entity, Id, Invalid, Quantity};

use crate::change::to_json;
use crate::error::Error;

/// JSON whose numbers keep their digits. A `Value` would pass them through a float.
#[derive(Serialize)]
#[serde(untagged)]
enum Json {
    Object(BTreeMap<String, Json>),
    List(Vec<Json>),
    Scalar(Box<RawValue>),
}

/// A patch to an entity with no record makes one, since any entity exists without.
pub(super) fn patched(
    id: &Id,
    record: Option<&Entity>,
    text: &[u8],
    decimals: &Decimals,
) -> Result<Entity, Error> {
    let not_json = |cause| Invalid(format!("the patch is not JSON: {cause}"));
    let patch: &RawValue = serde_json::from_slice(text).map_err(not_json)?;
    if !patch.get().starts_with('{') {
        return Err(Invalid("the patch must be a JSON object".into()).into());
    }
    // This bounds the depth, and refuses two equal keys, of which a map would keep the last.
    check_syntax(text)?;
    let patch = Json::read(patch).map_err(not_json)?;
    let record = record.map(|record| Json::read(&to_json(record)));
    let merged = to_json(&patch.merged_into(record.transpose().map_err(not_json)?));
    read_entity(id, merged.get().as_bytes(), decimals)
        .map_err(|mistakes| mistakes.without_lines().into())
}

impl Json {
    fn read(value: &RawValue) -> serde_json::Result<Self> {
        let text = value.get();
        Ok(if text.starts_with('{') {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
            let read = |(key, value)| Ok((key, Self::read(value)?));
            Self::Object(
                fields
                    .into_iter()
                    .map(read)
                    .collect::<serde_json::Result<_>>()?,
            )
        } else if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text)?;
            Self::List(
                items
                    .into_iter()
                    .map(Self::read)
                    .collect::<Result<_, _>>()?,
            )
        } else {
            // Encoders write even whole numbers with an exponent, which a policy file may not.
            let number = text.parse::<Quantity>().ok();
            let plain = number.filter(|_| text.contains(['e', 'E']));
            Self::Scalar(plain.map_or_else(|| value.to_owned(), |number| to_json(&number)))
        })
    }

    /// RFC 7396.
    fn merged_into(self, target: Option<Self>) -> Self {
        let Self::Object(patch) = self else {
            return self;
        };
        let mut fields = match target {
            Some(Self::Object(fields)) => fields,
            _ => BTreeMap::new(),
        };
        for (key, value) in patch {
            let old = fields.remove(&key);
            if !matches!(&value, Self::Scalar(scalar) if scalar.get() == "null") {
                fields.insert(key, value.merged_into(old));
            }
        }
        Self::Object(fields)
    }
}
