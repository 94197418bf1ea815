//! An explanation in plain words.

use weir_api::{BucketReply, ErrorCode, Standing};
use weir_rules::{Limit, Mode, Source, Time};

use super::explanation::{Explanation, ReachedBucket};
use crate::client::Admission;
use crate::output::{counted, grouped};
use crate::wording::Wording;

const PENDING: &str = "A recent change has not reached the instance that answered. Ask again once its cache refreshes.";

/// The decision comes last, where it stays on the screen.
pub fn lines(explanation: &Explanation) -> Vec<String> {
    let mut lines = vec![];
    for reached in &explanation.buckets {
        lines.extend(bucket(reached));
        lines.push(String::new());
    }
    for block in &explanation.blocks {
        lines.push(format!("Block: {block}"));
        lines.push(String::new());
    }
    lines.extend(conclusion(explanation));
    if explanation.is_change_pending() {
        lines.push(PENDING.into());
    }
    lines
}

fn conclusion(explanation: &Explanation) -> Vec<String> {
    let amounts: Vec<_> = explanation
        .request
        .consume
        .iter()
        .map(|(unit, amount)| format!("{unit}={amount}"))
        .collect();
    let asked = format!("a request for {}", amounts.join(" "));
    match &explanation.admission {
        Admission::Decided(decision) => {
            let mut lines = vec![if decision.allowed {
                format!("Admitted: {asked} fits now.")
            } else {
                format!(
                    "Refused: {asked} fits in {}.",
                    wait(decision.retry_after_ms)
                )
            }];
            let exceeded = decision.limits.iter().filter(|status| status.exceeded);
            lines.extend(exceeded.map(|status| why_exceeded(status, &explanation.buckets)));
            lines
        }
        Admission::Never(problem) => {
            let (cause, remedy) = match problem.error_code() {
                Some(ErrorCode::ExceedsCapacity) => (
                    format!("{asked} never fits"),
                    "Ask for less, or raise the capacity.",
                ),
                Some(ErrorCode::NoPolicy) => (
                    "no policy covers it".into(),
                    "Give it a limit, or `mode: bypass`.",
                ),
                _ => (
                    "no request is let through".into(),
                    "`weir unblock` lifts a block. `mode: disabled` is in the entity's record or the policy.",
                ),
            };
            vec![
                format!("Refused: {cause}."),
                format!("  {}", problem.detail),
                format!("  {remedy}"),
            ]
        }
    }
}

fn why_exceeded(status: &Standing, buckets: &[ReachedBucket]) -> String {
    let Standing {
        entity,
        resource,
        name,
        unit,
        ..
    } = status;
    let window = buckets
        .iter()
        .map(|reached| &reached.bucket)
        .find(|bucket| bucket.entity == *entity && bucket.resource == *resource)
        .and_then(|bucket| window_in_force(bucket.rules.limits.get(name)?, bucket.checked_at));
    let state = match &window {
        Some(_) if status.capacity.get() == 0 => "is closed".into(),
        Some(_) if status.capacity < status.requested => {
            format!("holds only {} {unit}", grouped(status.capacity))
        }
        _ if status.remaining.get() < 0 => {
            format!(
                "is {} {unit} in debt",
                grouped(status.remaining.get().unsigned_abs())
            )
        }
        _ => format!(
            "has {} {unit} left, for {} asked",
            grouped(status.remaining),
            grouped(status.requested)
        ),
    };
    let during = window.map_or(String::new(), |cron| {
        format!(" during the window \"{cron}\"")
    });
    let then = if status.soft {
        "soft, so it does not refuse".into()
    } else {
        format!("wait {}", wait(status.retry_after_ms))
    };
    format!("  {name} of \"{entity}\" on \"{resource}\" {state}{during}: {then}")
}

fn bucket(reached: &ReachedBucket) -> Vec<String> {
    let ReachedBucket {
        bucket,
        role,
        billing,
        ..
    } = reached;
    let mut facts = Vec::from_iter(role.clone());
    facts.extend(bucket.plan.iter().map(|plan| format!("plan {plan}")));
    facts.push(counted(bucket.shards, "shard"));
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
    for status in &bucket.limits {
        let Some(limit) = bucket.rules.limits.get(&status.name) else {
            continue;
        };
        let wording = Wording::new(limit, billing, bucket.checked_at);
        let mut facts = vec![balance(status, bucket)];
        facts.extend(shard_balances(status, bucket));
        // Only the server knows when an open session ends.
        if let Some(at) = status.resets_at
            && !wording.lists_resets()
        {
            facts.push(format!("resets {at}"));
        }
        let mut described = wording.lines(&status.name);
        described.splice(1..1, facts.iter().map(|fact| format!("  {fact}")));
        lines.extend(described.iter().map(|line| format!("  {line}")));
    }
    lines
}

fn balance(status: &Standing, bucket: &BucketReply) -> String {
    let plan = bucket.plan.as_deref().unwrap_or_default();
    let resource = &bucket.resource;
    let source = match status.source {
        Source::EntityResource => format!("the entity, for \"{resource}\""),
        Source::Entity => "the entity".into(),
        Source::PlanResource => format!("plan {plan}, for \"{resource}\""),
        Source::Plan => format!("plan {plan}"),
        Source::Resource => format!("resource \"{resource}\""),
        Source::Top => "the top of the policy".into(),
    };
    let debt = if status.remaining.get() < 0 {
        " (in debt)"
    } else {
        ""
    };
    format!(
        "{} of {} left{debt}; set by {source}",
        grouped(status.remaining),
        grouped(status.capacity)
    )
}

fn shard_balances(status: &Standing, bucket: &BucketReply) -> Option<String> {
    let shares = bucket
        .shard_states
        .iter()
        .filter_map(|state| state.remaining.get(&status.name));
    let shares: Vec<_> = shares.map(|share| share.floor() as i64).collect();
    let least = grouped(shares.iter().min()?);
    let most = grouped(shares.iter().max()?);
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
            .is_some_and(|next| next.contains(&now))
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
