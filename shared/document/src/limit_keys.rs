//! The keys of a limit, and of its windows.

use std::sync::Arc;

use weir_rules::{
    Cron, Decimals, Invalid, Limit, LimitSpec, MAX_CRONS, MAX_THRESHOLDS, Name, Reset, Window,
    Zone, places_of,
};

use crate::amount::Unit;
use crate::crons::Crons;
use crate::walk::{At, Fields};

/// What the limits of one text share.
pub(crate) struct Reading {
    decimals: Decimals,
    crons: Crons,
}

impl Reading {
    pub fn new(decimals: Decimals) -> Self {
        Self {
            decimals,
            crons: Crons::default(),
        }
    }
}

pub(crate) fn limit(at: At, reading: &Reading) -> Option<Arc<Limit>> {
    let spec = at.if_valid(|| at.record(|fields| spec(fields, reading)))?;
    checked(spec, &reading.decimals)
        .map_err(|cause| at.refuse(cause))
        .ok()
}

/// A limit by itself takes as many places as its numbers need, so it is also counted in those of its unit.
fn checked(spec: LimitSpec, decimals: &Decimals) -> Result<Arc<Limit>, Invalid> {
    let limit = Arc::new(Limit::try_from(spec)?);
    limit.in_steps(places_of(decimals, &limit.unit()))?;
    Ok(limit)
}

fn spec(fields: &mut Fields, reading: &Reading) -> LimitSpec {
    let Reading { decimals, crons } = reading;
    let tz = fields.get("tz").and_then(At::parse);
    let on_rate_limit = fields.has("rate");
    let stated_unit: Option<Name> = fields.get("unit").and_then(At::parse);
    let name = stated_unit.clone().unwrap_or_else(Name::requests);
    let unit = Unit {
        places: places_of(decimals, &name),
        name,
    };
    let read_window = |at: At| window(at, on_rate_limit, &unit, crons);
    LimitSpec {
        unit: stated_unit,
        rate: fields.get("rate").and_then(|at| unit.rate(at)),
        capacity: fields.get("capacity").and_then(|at| unit.capacity(at)),
        reset: fields
            .get("reset")
            .and_then(|at| reset(at, tz.as_ref(), crons)),
        reset_after: fields.get("reset_after").and_then(At::parse),
        tz,
        schedule: fields
            .get("schedule")
            .and_then(|at| at.short_list(MAX_CRONS, "windows", read_window))
            .unwrap_or_default(),
        soft: fields.get("soft").and_then(At::boolean).unwrap_or(false),
        concurrent: fields.get("concurrent").and_then(|at| unit.capacity(at)),
        timeout: fields.get("timeout").and_then(At::parse),
        rolling: fields.get("rolling").and_then(At::parse),
        lockout: fields.get("lockout").and_then(At::parse),
        shadow: fields.get("shadow").and_then(At::boolean).unwrap_or(false),
        alert_at: fields
            .get("alert_at")
            .and_then(|at| at.short_list(MAX_THRESHOLDS, "thresholds", At::parse))
            .unwrap_or_default(),
        alert_below: fields
            .get("alert_below")
            .and_then(|at| at.short_list(MAX_THRESHOLDS, "thresholds", |at| unit.amount_left(at)))
            .unwrap_or_default(),
    }
}

fn reset(at: At, zone: Option<&Zone>, crons: &Crons) -> Option<Reset> {
    if at.is_list() {
        return at
            .short_list(MAX_CRONS, "crons", |at| cron(at, zone, crons))
            .map(Reset::Crons);
    }
    match at.clone().parse::<String>()?.as_str() {
        "billing" => Some(Reset::Billing),
        "never" => Some(Reset::Never),
        _ => cron(at, zone, crons).map(Reset::Cron),
    }
}

fn cron(at: At, zone: Option<&Zone>, crons: &Crons) -> Option<Cron> {
    at.scalar("a cron", |text| crons.read(text, zone))
}

fn window(at: At, on_rate_limit: bool, unit: &Unit, crons: &Crons) -> Option<Window> {
    let read = |fields: &mut Fields| {
        let cron = fields.require("cron").and_then(|at| cron(at, None, crons));
        let scale = fields.get("scale").and_then(At::parse);
        let rate = fields.get("rate").and_then(|at| unit.rate(at));
        let capacity = fields.get("capacity").and_then(|at| unit.capacity(at));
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
