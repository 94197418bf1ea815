//! The reply to a decision, for a person.

use serde::Deserialize;
use serde_json::Value;

use crate::operate::{Table, figure};
use crate::{Failure, terminal::safe};

const HEADINGS: &[&str] = &[
    "ENTITY", "RESOURCE", "LIMIT", "ASKED", "LEFT", "OF", "UNIT", "",
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    allowed: Option<bool>,
    /// Only a refusal has one.
    detail: Option<String>,
    retry_after_ms: u64,
    replayed: bool,
    lease: Option<String>,
    lease_expires_at: String,
    limits: Vec<Row>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Row {
    entity: String,
    resource: String,
    name: String,
    unit: String,
    requested: u64,
    remaining: i64,
    capacity: u64,
    exceeded: bool,
    soft: bool,
    bypassed: bool,
}

/// The verdict, each limit, and the lease.
pub fn text(route: &str, body: &Value) -> Result<String, Failure> {
    let answer = Answer::deserialize(body)?;
    let wait = figure(answer.retry_after_ms.div_ceil(1000).max(1));
    let verdict = match (route, answer.allowed, &answer.detail) {
        ("check", Some(false), _) => format!("Would be refused: retry in {wait} s"),
        (_, Some(false), _) => format!("Refused: retry in {wait} s"),
        (_, _, Some(detail)) => format!("Refused: {detail}"),
        ("check", ..) => "Would be allowed".into(),
        ("settle", ..) => "Settled".into(),
        ("release", ..) => "Released".into(),
        ("record", ..) => "Recorded".into(),
        _ => "Allowed".into(),
    };
    let repeat = if answer.replayed {
        " earlier; this repeat changed nothing"
    } else {
        ""
    };
    let limits = Table::new(HEADINGS, 3..6).page(answer.limits.into_iter().map(Row::cells));
    let lease = answer.lease.map(|lease| {
        safe(&format!(
            "Lease, until {}: {lease}",
            answer.lease_expires_at
        )) + "\n"
    });
    Ok(format!(
        "{}{repeat}\n{limits}{}",
        safe(&verdict),
        lease.unwrap_or_default()
    ))
}

impl Row {
    fn cells(self) -> Vec<String> {
        let note = match self {
            Self { bypassed: true, .. } => "bypassed",
            Self {
                exceeded: true,
                soft: true,
                ..
            } => "exceeded, but soft",
            Self { exceeded: true, .. } => "exceeded",
            _ => "",
        };
        let (asked, left, of) = (
            figure(self.requested),
            figure(self.remaining),
            figure(self.capacity),
        );
        vec![
            self.entity,
            self.resource,
            self.name,
            asked,
            left,
            of,
            self.unit,
            note.into(),
        ]
    }
}
