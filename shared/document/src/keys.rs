//! Which keys may stand where. Asking for a key is all that it takes to make it known.

use std::sync::Arc;

use serde::Serialize;
use weir_rules::{
    Billing, Cron, Document, Entity, Invalid, Limit, LimitSpec, MAX_SHARDS, Policy, Reset, Rules, Scope, Time, Window,
    Zone,
};

use crate::MAX_BYTES;
use crate::walk::{At, Fields};

const MAX_ENTITY_BYTES: usize = 32 << 10;

/// The start of 2040, when every zone is on its standing rules. It is fixed so that validity needs no clock.
const SETTLED_MILLIS: i64 = 2_208_988_800_000;

/// Whose rules these are.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Namespace,
    Plan,
    Entity,
}

pub(crate) fn document(at: At) -> Document {
    let document = at.record(|fields| Document {
        policy: Policy {
            on_unavailable: fields.get("on_unavailable").and_then(At::parse),
            units: fields.get("units").and_then(|at| at.list(At::parse)).unwrap_or_default(),
            scope: scope(fields, Owner::Namespace),
            plans: fields.map("plans", |at| Some(at.record(|fields| scope(fields, Owner::Plan)))),
            prefixes: fields.map("prefixes", |at| at.remembered().parse()),
        },
        entities: fields.map("entities", |at| Some(entity(at))),
    });
    // Whatever is applied comes back as JSON, which must be small enough to apply again.
    check_size(&at, &document, MAX_BYTES);
    document
}

pub(crate) fn entity(at: At) -> Entity {
    let entity = at.record(|fields| Entity {
        plan: fields.get("plan").map(At::remembered).and_then(At::parse),
        parent: fields.get("parent").map(At::remembered).and_then(At::parse),
        billing: fields.get("billing").map(billing),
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
        mode: fields.get("mode").and_then(At::parse),
        cascade: fields.get("cascade").and_then(At::boolean),
        counts_toward: fields.get("counts_toward").map(At::remembered).and_then(|at| at.list(At::parse)),
        shards: fields.get("shards").and_then(|at| at.count(1..=MAX_SHARDS)),
        public: if owner == Owner::Namespace { fields.get("public").and_then(At::boolean) } else { None },
    }
}

fn limit(at: At) -> Option<Arc<Limit>> {
    let spec = |fields: &mut Fields| {
        let (tz, on_rate_limit) = (fields.get("tz").and_then(At::parse), fields.has("rate"));
        LimitSpec {
            unit: fields.get("unit").and_then(At::parse),
            rate: fields.get("rate").and_then(At::parse),
            capacity: fields.get("capacity").and_then(At::amount),
            reset: fields.get("reset").and_then(|at| reset(at, tz.as_ref())),
            reset_after: fields.get("reset_after").and_then(At::parse),
            tz,
            schedule: fields.get("schedule").and_then(|at| at.list(|at| window(at, on_rate_limit))).unwrap_or_default(),
            soft: fields.get("soft").and_then(At::boolean).unwrap_or(false),
        }
    };
    let spec = at.flawless(|| at.record(spec))?;
    Limit::try_from(spec).map(Arc::new).map_err(|cause| at.refuse(cause)).ok()
}

fn reset(at: At, zone: Option<&Zone>) -> Option<Reset> {
    if at.is_list() {
        at.list(|at| reset_cron(at, zone)).map(Reset::Crons)
    } else if at.clone().parse::<String>()? == "billing" {
        Some(Reset::Billing)
    } else {
        reset_cron(at, zone).map(Reset::Cron)
    }
}

fn reset_cron(at: At, zone: Option<&Zone>) -> Option<Cron> {
    at.scalar("a cron", |text| {
        let cron: Cron = text.parse()?;
        match zone.filter(|zone| cron.next_after(Time::from_millis(SETTLED_MILLIS), zone).is_none()) {
            Some(zone) => Err(Invalid::value(text, format_args!("never fires in {zone}: the clocks skip that time"))),
            None => Ok(cron),
        }
    })
}

fn window(at: At, on_rate_limit: bool) -> Option<Window> {
    let read = |fields: &mut Fields| {
        let cron = fields.require("cron").and_then(At::parse);
        let scale = fields.get("scale").and_then(At::parse);
        let (rate, capacity) = (fields.get("rate").and_then(At::parse), fields.get("capacity").and_then(At::amount));
        Some(Window { cron: cron?, scale, rate, capacity })
    };
    let window = at.flawless(|| at.record(read))??;
    window.check(on_rate_limit).map_err(|cause| at.refuse(cause)).ok().map(|()| window)
}

fn billing(at: At) -> Billing {
    at.record(|fields| Billing {
        day: fields.get("day").and_then(|at| at.count(1..=31)).unwrap_or(1),
        tz: fields.get("tz").and_then(At::parse),
    })
}

fn check_size(at: &At, value: &impl Serialize, most: usize) {
    let bytes = serde_json::to_vec(value).map_or(0, |json| json.len());
    if bytes > most {
        at.refuse(format_args!("this takes {bytes} bytes as JSON, and the most is {most}"));
    }
}
