//! Which keys may stand where. Asking for a key is all that it takes to make it known.

use serde::Serialize;
use weir_rules::{
    Billing, Document, Entity, IPV6_PREFIXES, Id, Invalid, MAX_SHARDS, Name, Policy, Rules, Scope,
};

use crate::encoding::MAX_BYTES;
use crate::limit_keys::{Reading, limit};
use crate::money_keys::{decimals, prices};
use crate::walk::{At, Fields};

const MAX_ENTITY_BYTES: usize = 32 << 10;

const MISPLACED_CHILD_PLAN: &str =
    "child_plan stands only directly in a plan, as in plans: { team: { child_plan: team-key } }";

/// Whose rules these are.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Namespace,
    Plan,
    Entity,
}

pub(crate) fn document(at: At) -> Document {
    let document = at.record(|fields| {
        // Every amount is read in its unit's places, so those come first.
        let decimals = fields.get("decimals").map(decimals).unwrap_or_default();
        let reading = &Reading::new(decimals.clone());
        Document {
            policy: Policy {
                removed_plans: Default::default(),
                on_unavailable: fields.get("on_unavailable").and_then(At::parse),
                ipv6_prefix: fields
                    .get("ipv6_prefix")
                    .and_then(|at| at.count(IPV6_PREFIXES)),
                units: fields
                    .get("units")
                    .and_then(|at| at.list(At::parse))
                    .unwrap_or_default(),
                decimals,
                scope: scope(fields, Owner::Namespace, reading),
                plans: fields.map("plans", |at| {
                    Some(at.record(|fields| scope(fields, Owner::Plan, reading)))
                }),
                prefixes: fields.map("prefixes", |at| at.remembered().parse()),
            },
            entities: fields.map("entities", |at| Some(entity(at, None, reading))),
        }
    });
    // Whatever is applied comes back as JSON, which must be small enough to apply again.
    check_size(&at, &document, MAX_BYTES);
    document
}

/// A record may state `own_id` as its `id`, as lists give it.
pub(crate) fn entity(at: At, own_id: Option<&Id>, reading: &Reading) -> Entity {
    let entity = at.record(|fields| {
        if let Some(own_id) = own_id {
            check_id(fields, own_id);
        }
        Entity {
            plan: fields.get("plan").map(At::remembered).and_then(At::parse),
            parent: fields.get("parent").map(At::remembered).and_then(At::parse),
            billing: fields.get("billing").map(billing),
            name: fields.get("name").and_then(At::parse),
            metadata: fields.map("metadata", At::parse),
            scope: scope(fields, Owner::Entity, reading),
        }
    });
    check_size(&at, &entity, MAX_ENTITY_BYTES);
    entity
}

fn check_id(fields: &mut Fields, own_id: &Id) {
    if let Some(at) = fields.get("id")
        && let Some(id) = at.clone().parse::<Id>()
        && id != *own_id
    {
        let problem = format_args!("is not the id of this entity, {own_id:?}: leave it out");
        at.refuse(Invalid::value(&id, problem));
    }
}

fn scope(fields: &mut Fields, owner: Owner, reading: &Reading) -> Scope {
    Scope {
        rules: rules(fields, owner, reading),
        resources: fields.map("resources", |at| {
            Some(at.record(|fields| {
                fields.forbid("child_plan", MISPLACED_CHILD_PLAN);
                rules(fields, owner, reading)
            }))
        }),
        child_plan: child_plan(fields, owner),
    }
}

fn child_plan(fields: &mut Fields, owner: Owner) -> Option<Name> {
    if owner != Owner::Plan {
        fields.forbid("child_plan", MISPLACED_CHILD_PLAN);
        return None;
    }
    fields.get("child_plan")?.remembered().parse()
}

fn rules(fields: &mut Fields, owner: Owner, reading: &Reading) -> Rules {
    Rules {
        limits: fields.map("limits", |at| at.or_removal(|at| limit(at, reading))),
        mode: fields.get("mode").and_then(At::parse),
        cascade: fields.get("cascade").and_then(At::boolean),
        metered: fields.get("metered").and_then(At::boolean),
        prefetch: fields.get("prefetch").and_then(At::boolean),
        counts_toward: fields
            .get("counts_toward")
            .map(At::remembered)
            .and_then(|at| at.list(At::parse)),
        shards: fields.get("shards").and_then(|at| at.count(1..=MAX_SHARDS)),
        public: if owner == Owner::Namespace {
            fields.get("public").and_then(At::boolean)
        } else {
            None
        },
        prices: fields.get("prices").map(prices).unwrap_or_default(),
    }
}

fn billing(at: At) -> Billing {
    at.record(|fields| Billing {
        day: fields
            .get("day")
            .and_then(|at| at.count(1..=31))
            .unwrap_or(1),
        tz: fields.get("tz").and_then(At::parse),
    })
}

fn check_size(at: &At, value: &impl Serialize, most: usize) {
    let bytes = serde_json::to_vec(value).map_or(0, |json| json.len());
    if bytes > most {
        at.refuse(format_args!(
            "this takes {bytes} bytes as JSON, and the most is {most}"
        ));
    }
}
