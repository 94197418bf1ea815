//! Which keys may stand where. Asking for a key is all that it takes to make it known.

use std::sync::Arc;

use serde::Serialize;
use weir_rules::{
    Billing, Cron, Document, Entity, Limit, LimitSpec, MAX_CRONS, MAX_SHARDS, Policy, Reset, Rules,
    Scope, Window, Zone,
};

use crate::crons::Crons;
use crate::encoding::MAX_BYTES;
use crate::walk::{At, Fields};

const MAX_ENTITY_BYTES: usize = 32 << 10;

/// Whose rules these are.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Namespace,
    Plan,
    Entity,
}

pub(crate) fn document(at: At) -> Document {
    let crons = &Crons::default();
    let document = at.record(|fields| Document {
        policy: Policy {
            removed_plans: Default::default(),
            on_unavailable: fields.get("on_unavailable").and_then(At::parse),
            units: fields
                .get("units")
                .and_then(|at| at.list(At::parse))
                .unwrap_or_default(),
            scope: scope(fields, Owner::Namespace, crons),
            plans: fields.map("plans", |at| {
                Some(at.record(|fields| scope(fields, Owner::Plan, crons)))
            }),
            prefixes: fields.map("prefixes", |at| at.remembered().parse()),
        },
        entities: fields.map("entities", |at| Some(entity(at, crons))),
    });
    // Whatever is applied comes back as JSON, which must be small enough to apply again.
    check_size(&at, &document, MAX_BYTES);
    document
}

pub(crate) fn entity(at: At, crons: &Crons) -> Entity {
    let entity = at.record(|fields| Entity {
        plan: fields.get("plan").map(At::remembered).and_then(At::parse),
        parent: fields.get("parent").map(At::remembered).and_then(At::parse),
        billing: fields.get("billing").map(billing),
        name: fields.get("name").and_then(At::parse),
        metadata: fields.map("metadata", At::parse),
        scope: scope(fields, Owner::Entity, crons),
    });
    check_size(&at, &entity, MAX_ENTITY_BYTES);
    entity
}

fn scope(fields: &mut Fields, owner: Owner, crons: &Crons) -> Scope {
    Scope {
        rules: rules(fields, owner, crons),
        resources: fields.map("resources", |at| {
            Some(at.record(|fields| rules(fields, owner, crons)))
        }),
    }
}

fn rules(fields: &mut Fields, owner: Owner, crons: &Crons) -> Rules {
    Rules {
        limits: fields.map("limits", |at| {
            if at.is_null() {
                Some(None)
            } else {
                limit(at, crons).map(Some)
            }
        }),
        mode: fields.get("mode").and_then(At::parse),
        cascade: fields.get("cascade").and_then(At::boolean),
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
    }
}

fn limit(at: At, crons: &Crons) -> Option<Arc<Limit>> {
    let spec = |fields: &mut Fields| {
        let tz = fields.get("tz").and_then(At::parse);
        let on_rate_limit = fields.has("rate");
        LimitSpec {
            unit: fields.get("unit").and_then(At::parse),
            rate: fields
                .get("rate")
                .map(warn_of_thousands)
                .and_then(At::parse),
            capacity: fields
                .get("capacity")
                .map(warn_of_thousands)
                .and_then(At::amount),
            reset: fields
                .get("reset")
                .and_then(|at| reset(at, tz.as_ref(), crons)),
            reset_after: fields.get("reset_after").and_then(At::parse),
            tz,
            schedule: fields
                .get("schedule")
                .and_then(|at| {
                    at.short_list(MAX_CRONS, "windows", |at| window(at, on_rate_limit, crons))
                })
                .unwrap_or_default(),
            soft: fields.get("soft").and_then(At::boolean).unwrap_or(false),
        }
    };
    let spec = at.if_valid(|| at.record(spec))?;
    Limit::try_from(spec)
        .map(Arc::new)
        .map_err(|cause| at.refuse(cause))
        .ok()
}

fn reset(at: At, zone: Option<&Zone>, crons: &Crons) -> Option<Reset> {
    if at.is_list() {
        at.short_list(MAX_CRONS, "crons", |at| cron(at, zone, crons))
            .map(Reset::Crons)
    } else if at.clone().parse::<String>()? == "billing" {
        Some(Reset::Billing)
    } else {
        cron(at, zone, crons).map(Reset::Cron)
    }
}

fn cron(at: At, zone: Option<&Zone>, crons: &Crons) -> Option<Cron> {
    at.scalar("a cron", |text| crons.read(text, zone))
}

/// Much of the world writes ten thousand as `10.000`, which here is ten.
fn warn_of_thousands(at: At) -> At {
    let amount = at
        .text()
        .and_then(|text| text.split('/').next())
        .unwrap_or_default()
        .trim();
    if let Some(whole) = amount
        .strip_suffix(".000")
        .filter(|whole| whole.len() <= 3 && !whole.starts_with('0'))
    {
        at.warn(format_args!(
            "{amount} is read as {whole}: write {whole}000 if the point marks thousands"
        ));
    }
    at
}

fn window(at: At, on_rate_limit: bool, crons: &Crons) -> Option<Window> {
    let read = |fields: &mut Fields| {
        let cron = fields.require("cron").and_then(|at| cron(at, None, crons));
        let scale = fields.get("scale").and_then(At::parse);
        let rate = fields
            .get("rate")
            .map(warn_of_thousands)
            .and_then(At::parse);
        let capacity = fields
            .get("capacity")
            .map(warn_of_thousands)
            .and_then(At::amount);
        Some(Window {
            cron: cron?,
            scale,
            rate,
            capacity,
        })
    };
    let window = at.if_valid(|| at.record(read))??;
    if let Err(cause) = window.check(on_rate_limit) {
        at.refuse(cause);
        return None;
    }
    Some(window)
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
