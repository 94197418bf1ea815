//! Which keys may stand where. Asking for a key is all that it takes to make it known.

use std::sync::Arc;

use serde::Serialize;
use weir_rules::{Document, Entity, Limit, LimitSpec, Policy, Rules, Scope};

use crate::MAX_BYTES;
use crate::walk::{At, Fields};

const MAX_ENTITY_BYTES: usize = 32 << 10;

/// Whose rules these are.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Namespace,
    Entity,
}

pub(crate) fn document(at: At) -> Document {
    let document = at.record(|fields| Document {
        policy: Policy {
            on_unavailable: fields.get("on_unavailable").and_then(At::parse),
            units: fields.get("units").and_then(|at| at.list(At::parse)).unwrap_or_default(),
            scope: scope(fields, Owner::Namespace),
        },
        entities: fields.map("entities", |at| Some(entity(at))),
    });
    // Whatever is applied comes back as JSON, which must be small enough to apply again.
    check_size(&at, &document, MAX_BYTES);
    document
}

pub(crate) fn entity(at: At) -> Entity {
    let entity = at.record(|fields| Entity {
        name: fields.get("name").and_then(At::parse),
        metadata: fields.map("metadata", At::parse),
        scope: scope(fields, Owner::Entity),
    });
    check_size(&at, &entity, MAX_ENTITY_BYTES);
    entity
}

fn scope(fields: &mut Fields, owner: Owner) -> Scope {
    Scope {
        rules: rules(fields, owner),
        resources: fields.map("resources", |at| Some(at.record(|fields| rules(fields, owner)))),
    }
}

fn rules(fields: &mut Fields, owner: Owner) -> Rules {
    Rules {
        limits: fields.map("limits", |at| if at.is_null() { Some(None) } else { limit(at).map(Some) }),
        public: if owner == Owner::Namespace { fields.get("public").and_then(At::boolean) } else { None },
    }
}

fn limit(at: At) -> Option<Arc<Limit>> {
    let spec = |fields: &mut Fields| LimitSpec {
        unit: fields.get("unit").and_then(At::parse),
        rate: fields.get("rate").and_then(At::parse),
        capacity: fields.get("capacity").and_then(At::amount),
    };
    let spec = at.flawless(|| at.record(spec))?;
    Limit::try_from(spec).map(Arc::new).map_err(|cause| at.refuse(cause)).ok()
}

fn check_size(at: &At, value: &impl Serialize, most: usize) {
    let bytes = serde_json::to_vec(value).map_or(0, |json| json.len());
    if bytes > most {
        at.refuse(format_args!("this takes {bytes} bytes as JSON, and the most is {most}"));
    }
}
