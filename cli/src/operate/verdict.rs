//! An explanation in plain words.

use std::{collections::BTreeSet, iter::once};

use serde::Deserialize;
use weir_rules::{Id, Limit, Mode, Name, Source, Time};

use super::explain::{Bucket, Explanation, Reached, Verdict};
use super::figure;
use crate::wording::{Wording, counted};

const PENDING: &str = "A recent change has not reached the instance that answered. Ask again once its cache refreshes.";

/// A limit's row in a reply.
#[derive(Deserialize)]
pub struct Row {
    entity: Id,
    resource: Id,
    name: Name,
    source: Source,
    unit: Name,
    capacity: u64,
    requested: u64,
    remaining: i64,
    exceeded: bool,
    #[serde(default)]
    soft: bool,
    retry_after_ms: u64,
    resets_at: Option<Time>,
}

impl Explanation {
    /// The verdict comes last, where it stays on the screen.
    pub fn lines(&self) -> Vec<String> {
        let buckets = self
            .buckets
            .iter()
            .flat_map(|reached| bucket(reached).into_iter().chain([String::new()]));
        let blocks = self
            .blocks
            .iter()
            .flat_map(|block| [format!("Block: {block}"), String::new()]);
        let pending = self.is_change_pending().then(|| PENDING.into());
        buckets
            .chain(blocks)
            .chain(self.verdict())
            .chain(pending)
            .collect()
    }

    /// Buckets and blocks are read afresh, but the verdict comes from an instance's cached rules.
    pub fn is_change_pending(&self) -> bool {
        let disabled = self
            .buckets
            .iter()
            .any(|reached| reached.bucket.rules.mode == Mode::Disabled);
        let forbidden = disabled || !self.blocks.is_empty();
        match &self.verdict {
            Verdict::Never { code, .. } => forbidden != (code == "disabled"),
            Verdict::Decided { limits, .. } => {
                let fresh = self
                    .buckets
                    .iter()
                    .filter(|reached| reached.charged)
                    .flat_map(|reached| &reached.bucket.limits);
                let terms = |row: &Row| {
                    (
                        row.entity.clone(),
                        row.resource.clone(),
                        row.name.clone(),
                        row.capacity,
                    )
                };
                forbidden
                    || BTreeSet::from_iter(fresh.map(terms))
                        != BTreeSet::from_iter(limits.iter().map(terms))
            }
        }
    }

    fn verdict(&self) -> Vec<String> {
        let amounts: Vec<_> = self
            .consume
            .iter()
            .map(|(unit, amount)| format!("{unit}={amount}"))
            .collect();
        let asked = format!("a request for {}", amounts.join(" "));
        match &self.verdict {
            Verdict::Decided {
                allowed,
                retry_after_ms,
                limits,
            } => {
                let head = if *allowed {
                    format!("Admitted: {asked} fits now.")
                } else {
                    format!("Refused: {asked} fits in {}.", wait(*retry_after_ms))
                };
                once(head)
                    .chain(
                        limits
                            .iter()
                            .filter(|row| row.exceeded)
                            .map(|row| self.cause(row)),
                    )
                    .collect()
            }
            Verdict::Never { code, detail } => {
                let (head, remedy) = match code.as_str() {
                    "exceeds-capacity" => (
                        format!("{asked} never fits"),
                        "Ask for less, or raise the capacity.",
                    ),
                    "no-policy" => (
                        "no policy covers it".into(),
                        "Give it a limit, or `mode: bypass`.",
                    ),
                    _ => (
                        "no request is let through".into(),
                        "`weir unblock` lifts a block. `mode: disabled` is in the entity's record or the policy.",
                    ),
                };
                vec![
                    format!("Refused: {head}."),
                    format!("  {detail}"),
                    format!("  {remedy}"),
                ]
            }
        }
    }

    fn cause(&self, row: &Row) -> String {
        let Row {
            entity,
            resource,
            name,
            unit,
            ..
        } = row;
        let mut buckets = self.buckets.iter().map(|reached| &reached.bucket);
        let own = buckets.find(|bucket| bucket.entity == *entity && bucket.resource == *resource);
        let window = own
            .and_then(|bucket| window_in_force(bucket.rules.limits.get(name)?, bucket.checked_at));
        let state = match &window {
            Some(_) if row.capacity == 0 => "is closed".into(),
            Some(_) if row.capacity < row.requested => {
                format!("holds only {} {unit}", figure(row.capacity))
            }
            _ if row.remaining < 0 => {
                format!("is {} {unit} in debt", figure(row.remaining.unsigned_abs()))
            }
            _ => format!(
                "has {} {unit} left, for {} asked",
                figure(row.remaining),
                figure(row.requested)
            ),
        };
        let during = window.map_or(String::new(), |cron| {
            format!(" during the window \"{cron}\"")
        });
        let then = if row.soft {
            "soft, so it does not refuse".into()
        } else {
            format!("wait {}", wait(row.retry_after_ms))
        };
        format!("  {name} of \"{entity}\" on \"{resource}\" {state}{during}: {then}")
    }
}

fn bucket(reached: &Reached) -> Vec<String> {
    let Reached {
        bucket,
        role,
        billing,
        ..
    } = reached;
    let mut facts = Vec::from_iter(role.clone());
    facts.extend(bucket.plan.iter().map(|plan| format!("plan {plan}")));
    facts.push(counted(bucket.shards.into(), "shard"));
    facts.extend(bucket.regrouping.then(|| "regrouping".into()));
    let mut lines = vec![format!(
        "\"{}\" on \"{}\" ({})",
        bucket.entity,
        bucket.resource,
        facts.join(", ")
    )];
    match bucket.rules.mode {
        Mode::Enforce => {}
        Mode::Disabled => lines.push("  mode disabled: every request is refused".into()),
        Mode::Bypass => {
            lines.push("  mode bypass: metered, but these limits are not charged".into())
        }
    }
    if !reached.charged {
        lines.push("  not charged, because `cascade` is false below it".into());
        return lines;
    }
    lines.extend(bucket.limits.is_empty().then(|| "  no limits".into()));
    for row in &bucket.limits {
        let Some(limit) = bucket.rules.limits.get(&row.name) else {
            continue;
        };
        let mut wording = Wording::new(limit, billing, bucket.checked_at).lines(&row.name);
        let facts = once(standing(row, bucket))
            .chain(shares(row, bucket))
            .map(|line| format!("  {line}"));
        // The wording of a session cannot know when the open one ends.
        let session = row
            .resets_at
            .filter(|_| limit.reset_after.is_some())
            .map(|at| format!("  resets {at}"));
        wording.splice(1..1, facts.chain(session));
        lines.extend(wording.iter().map(|line| format!("  {line}")));
    }
    lines
}

fn standing(row: &Row, bucket: &Bucket) -> String {
    let (plan, resource) = (bucket.plan.as_deref().unwrap_or_default(), &bucket.resource);
    let source = match row.source {
        Source::EntityResource => format!("the entity, for \"{resource}\""),
        Source::Entity => "the entity".into(),
        Source::PlanResource => format!("plan {plan}, for \"{resource}\""),
        Source::Plan => format!("plan {plan}"),
        Source::Resource => format!("resource \"{resource}\""),
        Source::Top => "the top of the policy".into(),
    };
    let debt = if row.remaining < 0 { " (in debt)" } else { "" };
    format!(
        "{} of {} left{debt}; set by {source}",
        figure(row.remaining),
        figure(row.capacity)
    )
}

fn shares(row: &Row, bucket: &Bucket) -> Option<String> {
    let shares = bucket
        .shard_states
        .iter()
        .filter_map(|state| state.remaining.get(&row.name));
    let shares: Vec<_> = shares.map(|share| share.floor() as i64).collect();
    let (least, most) = (figure(*shares.iter().min()?), figure(*shares.iter().max()?));
    let range = if least == most {
        least
    } else {
        format!("{least} to {most}")
    };
    (shares.len() > 1).then(|| format!("each shard holds {range}"))
}

fn window_in_force(limit: &Limit, now: Time) -> Option<String> {
    let open = |index: &usize| {
        limit
            .next_window(*index, now)
            .is_some_and(|stretch| stretch.contains(&now))
    };
    (0..limit.schedule.len())
        .find(open)
        .map(|index| limit.schedule[index].cron.to_string())
}

/// Rounded up to seconds: `2h 5s`.
fn wait(millis: u64) -> String {
    let seconds = millis.div_ceil(1000).max(1);
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "min"),
        (seconds % 60, "s"),
    ];
    let parts = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, unit)| format!("{count}{unit}"));
    parts.collect::<Vec<_>>().join(" ")
}
