//! Reading a header that the gate and the upstream must agree on.

use http::{HeaderMap, HeaderName};
use weir_rules::Invalid;

/// The header's value, unless it is missing or empty. Of several, servers differ on which counts, so that is an error.
pub(super) fn only<'a>(
    headers: &'a HeaderMap,
    name: &HeaderName,
) -> Result<Option<&'a [u8]>, Invalid> {
    let mut found = headers.iter().filter(|(other, _)| is_alike(other, name));
    match (found.next(), found.next()) {
        (None, _) => Ok(None),
        (Some((other, value)), None) if other == name => {
            Ok(Some(value.as_bytes().trim_ascii()).filter(|value| !value.is_empty()))
        }
        _ => Err(Invalid(format!(
            "the header {name} is repeated, or spelled with other punctuation"
        ))),
    }
}

/// CGI, PHP and WSGI servers read `X_API_Key` as `X-API-Key`.
fn is_alike(one: &HeaderName, other: &HeaderName) -> bool {
    let plain = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            byte
        } else {
            b'-'
        }
    };
    one.as_str()
        .bytes()
        .map(plain)
        .eq(other.as_str().bytes().map(plain))
}
