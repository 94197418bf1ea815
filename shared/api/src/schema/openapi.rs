//! The OpenAPI document as a whole.

use serde_json::{Value, json};
use weir_rules::Namespace;

use super::{definitions, operations, responses};
use crate::Route;

/// The contents of `openapi.json`.
pub fn openapi() -> Value {
    let mut generator = definitions::generator("/components/schemas");
    let namespace = json!({
        "name": "namespace",
        "in": "path",
        "required": true,
        "schema": generator.subschema_for::<Namespace>(),
        "example": "default",
    });
    let mut paths = json!({});
    for &route in Route::ALL {
        let path = &mut paths[route.path()];
        if route.path().contains("{namespace}") {
            path["parameters"] = json!([{"$ref": "#/components/parameters/namespace"}]);
        }
        path[route.method().to_lowercase()] = operations::describe(route, &mut generator);
    }
    let errors = responses::errors(&mut generator);
    let mut schemas = definitions::take(&mut generator);
    // A schema of its own for that body would rename a type in generated clients.
    schemas["Entity"]["properties"]["id"] = json!({
        "$ref": "#/components/schemas/Id",
        "description": "In the body of a call to `/entity`, the record may have its own id, as lists give it. A policy's records have none.",
    });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Weir",
            "version": env!("CARGO_PKG_VERSION"),
            "license": {"name": "MIT", "identifier": "MIT"},
            "description": "A serverless rate limiter. An unknown or repeated field or query parameter is a 400. \
                            A later version may add fields to a reply. On AWS, the gateway itself answers a call \
                            without valid credentials, an unknown route and traffic over its own limit: those \
                            replies are not described here.",
        },
        "servers": [{"url": "/"}],
        "security": [{"iam": []}, {}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "iam": {
                    "type": "apiKey",
                    "in": "header",
                    "name": "Authorization",
                    "description": "AWS Signature Version 4, for `execute-api`. `weir dev` needs none.",
                },
                "jwt": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"},
            },
            "parameters": {"namespace": namespace},
            "headers": responses::headers(),
            "responses": errors,
            "schemas": schemas,
        },
    })
}
