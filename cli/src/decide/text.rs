//! The replies of the deciding commands, for a person. All text is escaped.

use weir_api::{DecisionReply, Problem, RenewReply, Standing};
use weir_rules::Time;
use weir_words::standing_notes;

use crate::output::terminal::escape;
use crate::output::{Table, grouped};

const HEADINGS: &[&str] = &[
    "ENTITY", "RESOURCE", "LIMIT", "ASKED", "LEFT", "OF", "UNIT", "",
];

/// Yes or not yet, each limit, and the lease.
pub fn decision(decision: &DecisionReply, is_check: bool) -> String {
    let wait = grouped(decision.retry_after_ms.div_ceil(1000).max(1));
    let outcome = match (decision.allowed, is_check) {
        (true, false) => "Allowed".into(),
        (true, true) => "Would be allowed".into(),
        (false, false) => format!("Refused: retry in {wait} s"),
        (false, true) => format!("Would be refused: retry in {wait} s"),
    };
    let mut text = headline(&outcome, decision.replayed);
    text += &table(decision);
    if let (Some(lease), Some(expires_at)) = (&decision.lease, decision.lease_expires_at) {
        text += &lease_lines(lease, expires_at, decision.holds_end_at);
    }
    text
}

pub fn used_up(decision: &DecisionReply, is_check: bool) -> String {
    let outcome = if is_check {
        "Would be refused"
    } else {
        "Refused"
    };
    format!(
        "{outcome}: used up. Waiting does not help, but `weir top-up` does\n{}",
        table(decision)
    )
}

pub fn renewal(reply: &RenewReply) -> String {
    let lease = lease_lines(&reply.lease, reply.lease_expires_at, reply.holds_end_at);
    format!("Renewed\n{lease}")
}

fn lease_lines(lease: &str, expires_at: Time, holds_end_at: Option<Time>) -> String {
    let holds = holds_end_at.map_or(String::new(), |at| {
        format!("Its slots are held until {at}, unless it is renewed\n")
    });
    format!("{holds}Lease, until {expires_at}: {}\n", escape(lease))
}

/// Each limit, and then any locks.
fn table(decision: &DecisionReply) -> String {
    let mut text = Table::new(HEADINGS, 3..6).page(decision.limits.iter().map(row));
    for Standing {
        entity,
        resource,
        name,
        locked_until,
        ..
    } in &decision.limits
    {
        if let Some(until) = locked_until {
            text += &escape(&format!(
                "{name} of {entity:?} on {resource:?} is locked until {until}"
            ));
            text += "\n";
        }
    }
    text
}

pub fn refusal(problem: &Problem) -> String {
    format!("Refused: {}\n", escape(&problem.detail))
}

pub fn headline(outcome: &str, replayed: bool) -> String {
    if replayed {
        format!("{outcome} earlier; this repeat changed nothing\n")
    } else {
        format!("{outcome}\n")
    }
}

fn row(limit: &Standing) -> Vec<String> {
    vec![
        limit.entity.to_string(),
        limit.resource.to_string(),
        limit.name.to_string(),
        grouped(limit.requested),
        grouped(limit.remaining),
        grouped(limit.capacity),
        limit.unit.to_string(),
        standing_notes(limit).join("; "),
    ]
}
