//! Reading the values that steps have.

use std::ops::RangeInclusive;

use serde_json::{Value, json};
use weir_api::{AcquireBody, AlsoRequest, ErrorCode};
use weir_document::{At, Fields};
use weir_rules::{Decimals, Id, Invalid, MAX_REQUESTS, Name, Period};

use crate::step::Placed;

/// What a step may expect. Any other error says that the step is wrong, not what the policy does.
const REFUSALS: [ErrorCode; 8] = [
    ErrorCode::QuotaExceeded,
    ErrorCode::UsedUp,
    ErrorCode::Disabled,
    ErrorCode::ExceedsCapacity,
    ErrorCode::NoPolicy,
    ErrorCode::LeaseExpired,
    ErrorCode::AlreadySettled,
    ErrorCode::KeyReused,
];

pub(crate) fn placed<'a, T>(
    at: At<'a>,
    read: impl FnOnce(At<'a>) -> Option<T>,
) -> Option<Placed<T>> {
    read(at.clone()).map(|value| Placed::new(&at, value))
}

pub(crate) fn count(at: At, range: RangeInclusive<u32>) -> Option<u32> {
    at.scalar("a number", |text| {
        let (least, most) = (range.start(), range.end());
        let count = text.parse().ok().filter(|count| range.contains(count));
        let problem = format!("is not a whole number from {least} to {most}");
        count.ok_or_else(|| Invalid::value(text, problem))
    })
}

/// `Period`'s own message for a month advises a quota, which is no help here.
pub(crate) fn period(at: At) -> Option<Period> {
    at.scalar("a period", |text| {
        let problem = "is not a period from 1ms to 366 days, such as 30s, 5min or 31d";
        text.parse().map_err(|_| Invalid::value(text, problem))
    })
}

pub(crate) fn limit_names(at: At) -> Option<Vec<Name>> {
    let names: Vec<_> = at.if_valid(|| at.clone().list(At::parse))??;
    if names.is_empty() {
        at.refuse("this names no limit");
    }
    Some(names)
}

/// A code, or a status for all the codes that have it.
pub(crate) fn refusal(at: At) -> Option<Vec<ErrorCode>> {
    at.scalar("a code or a status", |text| {
        let named = |code: &ErrorCode| code.as_str() == text || code.status().to_string() == text;
        let codes = Vec::from_iter(REFUSALS.into_iter().filter(named));
        if codes.is_empty() {
            let known = REFUSALS.map(ErrorCode::as_str).join(", ");
            let problem = format!("is not a refusal: use a status, or one of {known}");
            return Err(Invalid::value(text, problem));
        }
        Ok(codes)
    })
}

pub(crate) fn resource(fields: &mut Fields) -> Option<Id> {
    fields.get("resource").and_then(At::parse)
}

pub(crate) fn request(entity: At, fields: &mut Fields) -> Option<AcquireBody> {
    let other = |fields: &mut Fields| AlsoRequest {
        entity: fields.get("entity").and_then(At::parse),
        resource: resource(fields),
        consume: fields.map("consume", At::parse),
    };
    let resource = resource(fields);
    let consume = fields.map("consume", At::parse);
    let also = fields
        .get("also")
        .and_then(|at| at.short_list(MAX_REQUESTS - 1, "requests", |at| Some(at.record(other))));
    let body = AcquireBody {
        entity: entity.clone().parse()?,
        resource,
        consume,
        also: also.unwrap_or_default(),
        lease_ttl_s: None,
    };
    body.requests().map_err(|cause| entity.refuse(cause)).ok()?;
    Some(body)
}

/// A merge patch of an entity's record.
pub(crate) fn patch(id: &Id, at: At) -> Value {
    let members = at.clone().map::<String, _>(|at| Some(as_json(at)));
    // Values can be judged only once they are merged, but a misspelt key is a mistake already.
    let keys = Value::from_iter(members.keys().map(|key| (key.as_str(), Value::Null)));
    let checked = weir_document::read_entity(id, keys.to_string().as_bytes(), &Decimals::default());
    for mistake in checked.err().iter().flat_map(|mistakes| mistakes.iter()) {
        at.refuse(&mistake.message);
    }
    json!(members)
}

/// Scalars stay text, which keeps their digits. A record's reader takes `"10"` for a number where it wants one.
fn as_json(at: At) -> Value {
    match at.text() {
        _ if at.is_null() => Value::Null,
        Some(text) => text.into(),
        None if at.is_list() => at.list(|at| Some(as_json(at))).unwrap_or_default(),
        None => json!(at.map::<String, _>(|at| Some(as_json(at)))),
    }
}
