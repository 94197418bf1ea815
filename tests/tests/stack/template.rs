//! Reads `template.yaml`.

use granit_parser::{Event, Parser};
use serde_json::Value;

/// The template, with every scalar as text and without CloudFormation's tags.
pub fn template() -> Value {
    let mut events =
        Parser::new_from_str(include_str!("../../../template.yaml")).map(|event| event.unwrap().0);
    node(&mut events).unwrap()
}

/// The properties of each resource of one type.
pub fn resources(kind: &str) -> Vec<Value> {
    let all = template()["Resources"].take();
    let wanted = all
        .as_object()
        .unwrap()
        .values()
        .filter(|resource| resource["Type"] == kind);
    wanted
        .map(|resource| resource["Properties"].clone())
        .collect()
}

/// A list of texts, or one that stands alone.
pub fn texts(value: &Value) -> Vec<&str> {
    let list = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().map(|text| text.as_str().unwrap()).collect()
}

fn node<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
    match events.next()? {
        Event::Scalar { value, .. } => Some(value.as_ref().into()),
        Event::Alias { .. } => Some(Value::Null),
        Event::SequenceStart { .. } => Some(std::iter::from_fn(|| node(events)).collect()),
        Event::MappingStart { .. } => Some(
            std::iter::from_fn(|| Some((node(events)?.as_str()?.to_owned(), node(events)?)))
                .collect(),
        ),
        Event::SequenceEnd { .. } | Event::MappingEnd { .. } => None,
        _ => node(events),
    }
}
