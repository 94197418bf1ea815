//! As much of JSON Schema as Weir's own schemas use. Any other keyword panics, so none is passed over.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::Value;
use weir_rules::Time;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

pub fn keys(map: &Value) -> BTreeSet<&str> {
    entries(map).map(|(key, _)| key.as_str()).collect()
}

/// What a `$ref` leads to, or the node itself.
pub fn follow<'a>(root: &'a Value, node: &'a Value) -> &'a Value {
    let Some(target) = node["$ref"].as_str() else {
        return node;
    };
    target
        .strip_prefix('#')
        .and_then(|at| root.pointer(at))
        .unwrap_or_else(|| panic!("{target} leads nowhere"))
}

/// The names that an error lists after `lead`.
pub fn listed<'a>(message: &'a str, lead: &str) -> BTreeSet<&'a str> {
    let (_, names) = message
        .split_once(lead)
        .unwrap_or_else(|| panic!("no {lead:?} in {message}"));
    names.split(", ").filter(|name| *name != "none").collect()
}

pub fn check(root: &Value, schema: &Value, value: &Value) -> Result<(), String> {
    if *schema == false {
        return Err("is not expected".into());
    }
    let passing = |options| {
        items(options)
            .filter(|option| check(root, option, value).is_ok())
            .count()
    };
    let inside = |key: &str, schema, value| {
        check(root, schema, value).map_err(|cause| format!("{key}: {cause}"))
    };
    for (keyword, rule) in entries(schema) {
        let at_least = |size: Option<f64>| size.is_none_or(|size| size >= rule.as_f64().unwrap());
        let at_most = |size: Option<f64>| size.is_none_or(|size| size <= rule.as_f64().unwrap());
        let holds = match keyword.as_str() {
            "$ref" => check(root, follow(root, schema), value).map(|()| true)?,
            "allOf" => items(rule)
                .try_for_each(|part| check(root, part, value))
                .map(|()| true)?,
            "anyOf" => passing(rule) > 0,
            "oneOf" => passing(rule) == 1,
            "type" => items(rule)
                .chain([rule])
                .filter_map(Value::as_str)
                .any(|name| has_type(value, name)),
            "const" => rule == value,
            "enum" => items(rule).any(|option| option == value),
            "minimum" => at_least(value.as_f64()),
            "maximum" => at_most(value.as_f64()),
            "minLength" => at_least(value.as_str().map(|text| text.chars().count() as f64)),
            "maxLength" => at_most(value.as_str().map(|text| text.chars().count() as f64)),
            "minItems" => at_least(value.as_array().map(|list| list.len() as f64)),
            "maxItems" => at_most(value.as_array().map(|list| list.len() as f64)),
            "maxProperties" => at_most(value.as_object().map(|map| map.len() as f64)),
            "pattern" => value
                .as_str()
                .is_none_or(|text| Regex::new(rule.as_str().unwrap()).unwrap().is_match(text)),
            "format" if rule == "date-time" => value
                .as_str()
                .is_none_or(|text| text.parse::<Time>().is_ok()),
            "required" => {
                !value.is_object()
                    || items(rule).all(|key| value.get(key.as_str().unwrap()).is_some())
            }
            "items" => items(value)
                .try_for_each(|item| inside("[]", rule, item))
                .map(|()| true)?,
            "propertyNames" => keys(value)
                .into_iter()
                .all(|key| check(root, rule, &key.into()).is_ok()),
            "properties" => entries(value)
                .try_for_each(|(key, field)| inside(key, &rule[key], field))
                .map(|()| true)?,
            "additionalProperties" => entries(value)
                .filter(|(key, _)| schema["properties"].get(key).is_none())
                .try_for_each(|(key, field)| inside(key, rule, field))
                .map(|()| true)?,
            "$schema" | "definitions" | "title" | "description" | "default" | "examples" => true,
            other => panic!("the checker does not know {other}: {rule}"),
        };
        if !holds {
            return Err(format!("{value} breaks {keyword}: {rule}"));
        }
    }
    Ok(())
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(number) => name == "number" || name == "integer" && !number.is_f64(),
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    }
}
