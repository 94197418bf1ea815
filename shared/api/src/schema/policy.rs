//! The JSON Schema of a policy file, for editors.
//!
//! It follows the reader more closely than the OpenAPI file does, with keywords that client generators cannot use.

use schemars::Schema;
use serde_json::{Value, json};
use weir_rules::Document;

use super::definitions::{self, edit_optional_keys};

/// The contents of `policy.schema.json`.
pub fn policy() -> Value {
    let mut generator = definitions::generator("/definitions");
    let root = generator.subschema_for::<Document>();
    let mut definitions = Value::Object(definitions::take(&mut generator));
    for schema in definitions
        .as_object_mut()
        .into_iter()
        .flat_map(|all| all.values_mut())
    {
        if let Ok(schema) = <&mut Schema>::try_from(schema)
            && schema.get("properties").is_some()
        {
            schema.insert("additionalProperties".into(), false.into());
            edit_optional_keys(schema, allow_null);
        }
    }
    // In YAML, a name with nothing after it.
    for may_be_empty in ["Entity", "Plan", "Rules", "TopRules"] {
        allow_null(&mut definitions[may_be_empty]);
    }
    allow_unquoted_text(&mut definitions["Entity"]["properties"]);
    require_one_kind(&mut definitions["Limit"]);
    definitions["Window"]["oneOf"] = json!([
        given("scale"),
        {"anyOf": [given("rate"), given("capacity")]},
    ]);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Weir policy",
        "description": "The shape of a policy file. `weir policy validate` also checks crons, zones, parents and \
                        plans, and accepts quoted numbers and unquoted ids.",
        "allOf": [root],
        "definitions": definitions,
    })
}

/// The reader takes a key that is null for absent.
fn allow_null(schema: &mut Value) {
    if let Some(own) = schema.get_mut("type") {
        *own = json!([own, "null"]);
    } else if let Some(target) = schema.as_object_mut().and_then(|keys| keys.remove("$ref")) {
        schema["anyOf"] = json!([{"$ref": target}, {"type": "null"}]);
    }
}

fn allow_unquoted_text(entity: &mut Value) {
    entity["name"]["type"] = json!(["string", "number", "boolean", "null"]);
    entity["metadata"]["additionalProperties"]["type"] = json!(["string", "number", "boolean"]);
}

fn require_one_kind(limit: &mut Value) {
    limit["oneOf"] = ["rate", "reset", "reset_after", "concurrent", "rolling"]
        .map(given)
        .into();
    limit["anyOf"] = ["rate", "capacity", "concurrent"].map(given).into();
}

/// Holds if a record has this key, and it is not null.
fn given(key: &str) -> Value {
    json!({"required": [key], "properties": {key: {"not": {"type": "null"}}}})
}
