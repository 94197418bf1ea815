//! The error replies and the reply headers that operations share.

use schemars::SchemaGenerator;
use serde_json::{Value, json};

use crate::{ErrorCode, Problem, Refusal};

pub(super) const RATE_LIMIT_HEADERS: &[&str] = &[
    "X-RateLimit-Limit",
    "X-RateLimit-Remaining",
    "X-RateLimit-Reset",
    "RateLimit-Policy",
    "RateLimit",
];

/// The name of each status's response.
const ERRORS: &[(u16, &str)] = &[
    (400, "Invalid"),
    (402, "UsedUp"),
    (403, "Disabled"),
    (404, "NotFound"),
    (409, "Conflict"),
    (410, "Expired"),
    (412, "Outdated"),
    (413, "TooLarge"),
    (422, "Never"),
    (429, "Refused"),
    (500, "Internal"),
    (503, "Unavailable"),
];

pub(super) fn error_reference(status: u16) -> Value {
    let named = ERRORS.iter().find(|(own, _)| *own == status);
    let (_, name) = named.expect("every status of an operation is in ERRORS");
    json!({"$ref": format!("#/components/responses/{name}")})
}

pub(super) fn header_references(names: &[&str]) -> Value {
    let reference = |name| json!({"$ref": format!("#/components/headers/{name}")});
    names.iter().map(|&name| (name, reference(name))).collect()
}

pub(super) fn errors(generator: &mut SchemaGenerator) -> Value {
    ERRORS
        .iter()
        .map(|&(status, name)| (name, error(status, generator)))
        .collect()
}

fn error(status: u16, generator: &mut SchemaGenerator) -> Value {
    let codes = ErrorCode::ALL.iter().filter(|code| code.status() == status);
    let meanings: Vec<_> = codes
        .clone()
        .map(|code| format!("`{code}`: {}", code.meaning()))
        .collect();
    let codes: Vec<_> = codes.map(|code| code.as_str()).collect();
    let mut schema = match status {
        402 | 429 => generator.subschema_for::<Refusal>(),
        _ => generator.subschema_for::<Problem>(),
    };
    schema.insert(
        "properties".into(),
        json!({"status": {"const": status}, "code": {"enum": codes}}),
    );
    let mut response = json!({
        "description": meanings.join(" "),
        "content": {"application/problem+json": {"schema": schema}},
    });
    match status {
        402 => response["headers"] = header_references(RATE_LIMIT_HEADERS),
        429 => {
            response["headers"] =
                header_references(&[RATE_LIMIT_HEADERS, &["Retry-After"]].concat())
        }
        503 => response["headers"] = header_references(&["Retry-After"]),
        _ => {}
    }
    response
}

pub(super) fn headers() -> Value {
    let count = json!({"type": "integer", "minimum": 0});
    json!({
        "Retry-After": {
            "description": "Seconds to wait.",
            "required": true,
            "schema": {"type": "integer", "minimum": 1},
        },
        "ETag": {
            "description": "The policy's revision or the digest of an entity's record, quoted.",
            "required": true,
            "schema": {"type": "string", "pattern": "^\"[0-9a-f]+\"$"},
        },
        "X-RateLimit-Limit": {"description": "The tightest limit's capacity, in whole units.", "schema": count},
        "X-RateLimit-Remaining": {"description": "What it has left, in whole units.", "schema": count},
        "X-RateLimit-Reset": {
            "description": "Seconds until it is full or, if it refuses, until this request fits. A quota that never resets has none.",
            "schema": count,
        },
        "RateLimit-Policy": {
            "description": "Each limit's capacity and period.",
            "example": "\"rpm\";q=60;w=60",
            "schema": {"type": "string"},
        },
        "RateLimit": {
            "description": "Each limit's remaining and reset.",
            "example": "\"rpm\";r=0;t=1;a=0;w=1",
            "schema": {"type": "string"},
        },
    })
}
