//! The named schemas of both files, and where they must differ from what `schemars` derives.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

/// Its references point under `path`.
pub(super) fn generator(path: &'static str) -> SchemaGenerator {
    let mut settings = SchemaSettings::draft2020_12().for_serialize();
    settings.definitions_path = path.into();
    settings
        .with_transform(RecursiveTransform(absent_rather_than_null))
        .with_transform(RecursiveTransform(maps_without_patterns))
        .with_transform(RecursiveTransform(without_rust_formats))
        .into_generator()
}

/// Every named schema that the generator has met. The policy's must be among them.
pub(super) fn take(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut definitions = generator.take_definitions(true);
    keep_public_at_the_top(&mut definitions, &generator.settings().definitions_path);
    keep_child_plan_in_plans(&mut definitions);
    definitions
}

/// Calls `edit` on the schema of each key that a record may leave out.
pub(super) fn edit_optional_keys(record: &mut Schema, mut edit: impl FnMut(&mut Value)) {
    let required = record.get("required").cloned().unwrap_or_default();
    let required = required.as_array().map_or(&[][..], Vec::as_slice);
    let properties = record.get_mut("properties").and_then(Value::as_object_mut);
    for (key, property) in properties.into_iter().flatten() {
        if !required.contains(&json!(key)) {
            edit(property);
        }
    }
}

/// Bodies refuse null, and replies leave out what they lack. Only a key that is always written can be null.
fn absent_rather_than_null(schema: &mut Schema) {
    edit_optional_keys(schema, |property| {
        let Some(property) = property.as_object_mut() else {
            return;
        };
        if let Some(Value::Array(types)) = property.get("type")
            && let [other, null] = &types[..]
            && null == "null"
        {
            property.insert("type".into(), other.clone());
        }
        if let Some(Value::Array(options)) = property.get("anyOf")
            && let [Value::Object(other), null] = &options[..]
            && null["type"] == "null"
        {
            let other = other.clone();
            property.remove("anyOf");
            property.extend(other);
        }
    });
}

/// Client generators do not read `patternProperties`, and would drop the map's entries.
fn maps_without_patterns(schema: &mut Schema) {
    if let Some(Value::Object(patterns)) = schema.remove("patternProperties") {
        for (pattern, values) in patterns {
            schema.insert("propertyNames".into(), json!({"pattern": pattern}));
            schema.insert("additionalProperties".into(), values);
        }
    }
}

/// Such as `uint8`, which other languages do not know.
fn without_rust_formats(schema: &mut Schema) {
    if schema
        .get("format")
        .is_some_and(|format| format != "date-time")
    {
        schema.remove("format");
    }
}

/// The top and an entity have a plan's Rust type too, but no `child_plan`.
fn keep_child_plan_in_plans(definitions: &mut Map<String, Value>) {
    for (_, schema) in definitions.iter_mut().filter(|(name, _)| *name != "Plan") {
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.remove("child_plan");
        }
    }
}

/// One Rust type holds the rules of every level, but plans and entities cannot set `public`.
fn keep_public_at_the_top(definitions: &mut Map<String, Value>, path: &str) {
    let top_rules = definitions["Rules"].clone();
    for (name, schema) in definitions.iter_mut() {
        if name == "Policy" {
            schema["properties"]["resources"]["additionalProperties"] =
                json!({"$ref": format!("#{path}/TopRules")});
        } else if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.remove("public");
        }
    }
    definitions.insert("TopRules".into(), top_rules);
}
