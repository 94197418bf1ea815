//! `GET /healthz` and `GET /openapi.json`, which belong to no namespace.

use serde_json::value::RawValue;
use weir_api::{HealthReply, NoQuery};
use weir_reply::{Outcome, json};

use crate::request::RoutedRequest;

pub(super) fn health(request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let body = HealthReply {
        status: "ok".into(),
        version: env!("CARGO_PKG_VERSION").into(),
    };
    json(200, &body)
}

/// The committed file, so that the function need not hold the code that derives it.
pub(super) fn open_api(request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let file: &RawValue = serde_json::from_str(include_str!("../../openapi.json"))?;
    json(200, &file)
}
