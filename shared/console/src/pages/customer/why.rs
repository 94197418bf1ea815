//! Whether a customer is being refused, and why, in plain words.

use weir_api::{ErrorCode, RefusalRow, Standing};
use weir_rules::{Block, Id, Kind, Name, Quota};
use weir_words::counted;

use super::fields::{self, Offer};
use super::standing::{Facts, is_spent};
use crate::format;
use crate::visit::Visit;

/// How many limits are named for their recent refusals.
const MOST_RECENT: usize = 5;

pub struct Why {
    pub tone: &'static str,
    pub headline: &'static str,
    pub causes: Vec<Cause>,
}

pub struct Cause {
    pub text: String,
    pub offers: Vec<Offer>,
}

impl From<String> for Cause {
    fn from(text: String) -> Self {
        Self {
            text,
            offers: vec![],
        }
    }
}

impl Why {
    pub fn of(visit: &Visit<'_>, facts: &Facts) -> Self {
        let blocks = &facts.customer.blocks;
        let mut causes = Vec::from_iter(blocks.iter().map(|block| blocked(visit, facts, block)));
        let mut notes: Vec<Cause> = vec![];
        let mut closed: Vec<Cause> = vec![];
        let mut short: Vec<&Standing> = vec![];
        let mut passes = false;
        let mut is_unsure = false;
        for (resource, answer) in &facts.checks {
            match answer {
                Ok(decision) => {
                    passes |= decision.allowed;
                    is_unsure |= decision.degraded;
                    short.extend(decision.limits.iter().filter(|limit| limit.refuses()));
                }
                Err(failure) => match failure.problem().and_then(|problem| problem.error_code()) {
                    // The balances have the limit that is used up.
                    Some(ErrorCode::UsedUp) => {}
                    Some(ErrorCode::Disabled)
                        if blocks.iter().any(|block| block.covers(resource, visit.now)) => {}
                    Some(
                        ErrorCode::Disabled | ErrorCode::NoPolicy | ErrorCode::ExceedsCapacity,
                    ) => {
                        closed.push(
                            format!("Requests on {resource} are not let through: {failure}").into(),
                        );
                    }
                    _ => {
                        is_unsure = true;
                        notes.push(format!("{resource} could not be checked: {failure}").into());
                    }
                },
            }
        }
        short.extend(facts.limits().iter().filter(|limit| is_spent(limit)));
        short.sort_by_key(|limit| key(limit));
        short.dedup_by_key(|limit| key(limit));
        causes.extend(short.iter().map(|limit| shortage(visit, facts, limit)));
        // A plan that leaves out one resource is no emergency.
        if passes { &mut notes } else { &mut causes }.extend(closed);
        let is_refused = !causes.is_empty();

        let rows = facts.customer.refusals.iter().flat_map(|page| &page.items);
        let mut rows = Vec::from_iter(rows.filter(|row| row.refused > 0 && reaches(facts, row)));
        rows.sort_by_key(|row| std::cmp::Reverse(row.refused));
        causes.extend(
            rows.iter()
                .take(MOST_RECENT)
                .map(|row| lately(facts, row, &short)),
        );
        if rows.len() > MOST_RECENT {
            causes.push(
                format!(
                    "{} refused fewer.",
                    counted(rows.len() - MOST_RECENT, "more limit")
                )
                .into(),
            );
        }
        match &facts.customer.refusals {
            None => notes.push(
                "Recent refusals could not be read. Reload to try again."
                    .to_owned()
                    .into(),
            ),
            Some(page) if page.truncated => notes.push(
                "The last hour had too many refusals to count them all."
                    .to_owned()
                    .into(),
            ),
            Some(_) => {}
        }
        if facts.resources.len() < facts.resource_count {
            let text = format!(
                "A request was tried only on the {} shown below, of {}.",
                counted(facts.resources.len(), "resource"),
                facts.resource_count
            );
            notes.push(text.into());
        }
        let (tone, headline) = match (is_refused, rows.is_empty()) {
            (true, _) if passes => ("bad", "Some requests are being refused"),
            (true, _) => ("bad", "Requests are being refused"),
            (false, false) => ("warn", "Requests were refused in the last hour"),
            _ if is_unsure || !passes => ("warn", "Weir cannot tell whether requests would pass"),
            _ => {
                causes.push(
                    "A small request would pass now, and no limit or block stands in its way."
                        .to_owned()
                        .into(),
                );
                ("ok", "Not being refused")
            }
        };
        causes.extend(notes);
        Self {
            tone,
            headline,
            causes,
        }
    }
}

fn key(limit: &Standing) -> (&Id, &Id, &Name) {
    (&limit.entity, &limit.resource, &limit.name)
}

/// An ancestor's limit may be on a resource that this customer does not charge.
fn reaches(facts: &Facts, row: &RefusalRow) -> bool {
    row.entity == *facts.id()
        || facts
            .limits()
            .iter()
            .any(|limit| key(limit) == (&row.entity, &row.resource, &row.limit))
}

fn who(facts: &Facts, entity: &Id) -> String {
    match facts
        .customer
        .parents
        .iter()
        .position(|parent| parent.entity == *entity)
    {
        None => "this customer".into(),
        Some(0) => format!("its parent {entity}"),
        Some(_) => format!("its ancestor {entity}"),
    }
}

fn named(facts: &Facts, (entity, resource, limit): (&Id, &Id, &Name)) -> String {
    let budget = if facts.is_budget(resource) {
        "the shared budget "
    } else {
        ""
    };
    format!(
        "The limit “{limit}” of {}, on {budget}{resource},",
        who(facts, entity)
    )
}

fn blocked(visit: &Visit<'_>, facts: &Facts, block: &Block) -> Cause {
    let whom = block
        .entity
        .as_ref()
        .map_or("every customer".into(), |entity| who(facts, entity));
    let reason = block.reason.as_ref().map_or(String::new(), |reason| {
        format!(" The reason given: {reason}")
    });
    let offer = |entity: &Id| Offer {
        label: "Unblock",
        link: fields::link(visit, "unblock", entity).with_some("resource", block.resource.as_ref()),
    };
    Cause {
        text: format!(
            "There is a block on {whom}, {}.{reason}",
            fields::block_terms(visit, block)
        ),
        offers: block.entity.iter().map(offer).collect(),
    }
}

fn shortage(visit: &Visit<'_>, facts: &Facts, limit: &Standing) -> Cause {
    let left = limit.remaining.quantity();
    let unit = &limit.unit;
    let state = match limit.locked_until {
        Some(until) => format!("is locked until {}", visit.time(until)),
        None if left.is_negative() => format!("is {} in debt", format::amount(left.abs(), unit)),
        None if left.is_zero() => format!("has no {unit} left"),
        None => format!("has only {} left", format::amount(left, unit)),
    };
    let kind = facts
        .bucket_of(limit)
        .and_then(|bucket| bucket.rules.limits.get(&limit.name))
        .map(|rule| rule.kind());
    let outlook = match (limit.resets_at, kind) {
        _ if limit.locked_until.is_some() => " A reset lifts the lock.".into(),
        (Some(at), _) => format!(" It resets {}, at {}.", visit.relative(at), visit.time(at)),
        (_, Some(Kind::Quota(Quota::Lifetime))) => " It never resets, so it needs a top-up.".into(),
        (_, Some(Kind::Concurrent(_))) => {
            " There is room again when a running request ends.".into()
        }
        _ if limit.retry_after_ms > 0 => {
            let wait = i64::try_from(limit.retry_after_ms).unwrap_or_default();
            format!(" There is room again {}.", visit.relative(visit.now + wait))
        }
        (_, Some(Kind::Rate(_) | Kind::Rolling(_))) => " It refills with time.".into(),
        _ => String::new(),
    };
    Cause {
        text: format!("{} {state}.{outlook}", named(facts, key(limit))),
        offers: fields::offers(visit, limit, kind),
    }
}

fn lately(facts: &Facts, row: &RefusalRow, short: &[&Standing]) -> Cause {
    let own = (&row.entity, &row.resource, &row.limit);
    let whose = if row.entity == *facts.id() {
        ""
    } else {
        ", from this customer or others that share it"
    };
    let has_room = !short.iter().any(|limit| key(limit) == own);
    let now = facts
        .limits()
        .iter()
        .find(|limit| has_room && key(limit) == own)
        .map(|limit| {
            format!(
                " It has {} left now, so a larger request or a burst is still refused.",
                format::amount(limit.remaining, &limit.unit)
            )
        });
    let count = counted(row.refused, "request");
    format!(
        "{} refused {count} in the last hour{whose}.{}",
        named(facts, own),
        now.unwrap_or_default()
    )
    .into()
}
