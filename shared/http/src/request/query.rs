//! Strict query strings: a mistyped `dry_run` must not apply a policy.

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use weir_rules::{Invalid, Time};

use super::message::naming_field;

pub(crate) fn read<T: DeserializeOwned>(query: &str) -> Result<T, Invalid> {
    query.split('&').try_for_each(check_utf8)?;
    let parameters = form_urlencoded::parse(query.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(parameters)).map_err(
        |error| {
            let field = error.path().to_string();
            let message = naming_field("query", error);
            if lost_its_plus(query, &field) {
                Invalid(format!(
                    "{message}; it has a space in place of a +: in a query, write + as %2B, as in %2B01:00"
                ))
            } else {
                message
            }
        },
    )
}

/// The library decodes lossily, which would turn a wrong byte into some other entity's id.
fn check_utf8(parameter: &str) -> Result<(), Invalid> {
    match percent_decode_str(parameter).decode_utf8() {
        Ok(_) => Ok(()),
        Err(_) => Err(Invalid::value(parameter, "is not percent-encoded UTF-8")),
    }
}

/// Whether the field is a time but for the `+` of its offset, which decoding made a space.
fn lost_its_plus(query: &str, field: &str) -> bool {
    form_urlencoded::parse(query.as_bytes())
        .filter(|(name, _)| name == field)
        .any(|(_, value)| {
            value
                .rsplit_once(' ')
                .is_some_and(|(time, offset)| format!("{time}+{offset}").parse::<Time>().is_ok())
        })
}
