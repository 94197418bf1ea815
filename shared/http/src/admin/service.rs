//! `GET /healthz` and `GET /openapi.json`, which belong to no namespace.

use serde_json::Value;
use weir_api::{HealthReply, NoQuery};

use crate::reply::{self, Outcome};
use crate::request::RoutedRequest;

pub(super) fn health(request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let body = HealthReply {
        status: "ok".into(),
        version: env!("CARGO_PKG_VERSION").into(),
    };
    reply::json(200, &body)
}

/// The file refers to the policy schema beside it. A client gets only one document, so the two are joined.
pub(super) fn open_api(request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let read = |text: &str| {
        let local = text
            .replace("policy.schema.json#", "#")
            .replace("#/definitions/", "#/components/schemas/");
        serde_json::from_str::<Value>(&local)
    };
    let (mut api, policy) = (
        read(include_str!("../../openapi.json"))?,
        read(include_str!("../../policy.schema.json"))?,
    );
    for (name, schema) in policy["definitions"].as_object().into_iter().flatten() {
        api["components"]["schemas"][name] = schema.clone();
    }
    reply::json(200, &api)
}
