//! `GET /openapi.json`.

use serde_json::Value;

use crate::reply::{self, Outcome};
use crate::{Call, query::Query};

/// The file refers to the policy schema beside it. A client gets only one document, so the two are joined.
pub(crate) fn get(call: &Call) -> Outcome {
    Query::read(&call.query, &[])?;
    let read = |text: &str| {
        let local = text
            .replace("policy.schema.json#", "#")
            .replace("#/definitions/", "#/components/schemas/");
        serde_json::from_str::<Value>(&local)
    };
    let (mut api, policy) = (
        read(include_str!("../openapi.json"))?,
        read(include_str!("../policy.schema.json"))?,
    );
    for (name, schema) in policy["definitions"].as_object().into_iter().flatten() {
        api["components"]["schemas"][name] = schema.clone();
    }
    reply::json(200, &api)
}
