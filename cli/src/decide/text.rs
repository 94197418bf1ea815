//! The replies of the deciding commands, for a person. All text is escaped.

use weir_api::{DecisionReply, Problem, Standing};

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
    text += &Table::new(HEADINGS, 3..6).page(decision.limits.iter().map(row));
    if let (Some(lease), Some(expires_at)) = (&decision.lease, decision.lease_expires_at) {
        text += &format!("Lease, until {expires_at}: {}\n", escape(lease));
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
    let note = if limit.bypassed {
        "bypassed"
    } else if limit.exceeded && limit.soft {
        "exceeded, but soft"
    } else if limit.exceeded {
        "exceeded"
    } else {
        ""
    };
    vec![
        limit.entity.to_string(),
        limit.resource.to_string(),
        limit.name.to_string(),
        grouped(limit.requested),
        grouped(limit.remaining),
        grouped(limit.capacity),
        limit.unit.to_string(),
        note.into(),
    ]
}
