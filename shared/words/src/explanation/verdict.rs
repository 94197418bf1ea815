//! Whether a request fits, and why not.

use weir_api::{DecisionReply, ErrorCode, Standing};
use weir_rules::{Kind, Quota};

use super::facts::{Explanation, ReachedBucket};
use crate::admission::Admission;
use crate::numbers::grouped;
use crate::passage::Passage;

pub fn passage(explanation: &Explanation) -> Passage {
    let amounts: Vec<_> = explanation.requests[0]
        .consume
        .iter()
        .map(|(unit, amount)| format!("{unit}={amount}"))
        .collect();
    let others = match explanation.requests.len() - 1 {
        0 => String::new(),
        count => format!(", with {count} more,"),
    };
    let asked = format!("a request for {}{others}", amounts.join(" "));
    let with_causes = |outcome: String, decision: &DecisionReply| {
        let exceeded = decision.limits.iter().filter(|status| status.exceeded);
        let causes = exceeded.map(|status| why_exceeded(status, &explanation.buckets));
        Passage::new(outcome).with(causes)
    };
    match &explanation.admission {
        Admission::Decided(decision) if decision.allowed => {
            with_causes(format!("Admitted: {asked} fits now."), decision)
        }
        Admission::Decided(decision) => {
            let wait = wait(decision.retry_after_ms);
            with_causes(format!("Refused: {asked} fits in {wait}."), decision)
        }
        Admission::UsedUp(decision) => with_causes(
            format!("Refused: {asked} does not fit, and no wait helps."),
            decision,
        ),
        Admission::Never(problem) => {
            let (cause, remedy) = match problem.error_code() {
                Some(ErrorCode::ExceedsCapacity) => (
                    format!("{asked} never fits"),
                    "Ask for less, or raise the capacity. A quota can also be given credit.",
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
            Passage::new(format!("Refused: {cause}.")).with([problem.detail.as_str(), remedy])
        }
    }
}

fn why_exceeded(status: &Standing, buckets: &[ReachedBucket]) -> Passage {
    let Standing {
        entity,
        resource,
        name,
        unit,
        ..
    } = status;
    let bucket = buckets
        .iter()
        .find(|reached| reached.is(entity, resource))
        .map(|reached| &reached.bucket);
    let limit = bucket.and_then(|bucket| bucket.rules.limits.get(name));
    let window = bucket
        .and_then(|bucket| limit?.window_at(bucket.checked_at))
        .map(|window| &window.cron);
    let remaining = status.remaining.quantity();
    let state = match (window, status.locked_until) {
        (_, Some(until)) => format!("is locked until {until}"),
        (Some(_), _) if status.capacity.quantity().is_zero() => "is closed".into(),
        (Some(_), _) if status.capacity < status.requested => {
            format!("holds only {} {unit}", grouped(status.capacity))
        }
        _ if remaining.is_negative() => format!("is {} {unit} in debt", grouped(remaining.abs())),
        _ => format!(
            "has {} {unit} left, for {} asked",
            grouped(status.remaining),
            grouped(status.requested)
        ),
    };
    let during = window.map_or(String::new(), |cron| {
        format!(" during the window \"{cron}\"")
    });
    let line = format!("{name} of \"{entity}\" on \"{resource}\" {state}{during}");
    let wait_here = format!("{line}: wait {}", wait(status.retry_after_ms));
    let lockout = limit.and_then(|limit| limit.lockout);
    match (limit.map(|limit| limit.kind()), lockout) {
        _ if status.soft => format!("{line}: soft, so it does not refuse").into(),
        _ if status.shadow => Passage::new(line).with(["shadow, so it does not refuse"]),
        (Some(Kind::Quota(Quota::Lifetime)), _) => {
            Passage::new(line).with(["it never resets, so top it up"])
        }
        _ if status.locked_until.is_some() => {
            Passage::new(line).with(["`weir reset` lifts the lock"])
        }
        (_, Some(period)) => Passage::new(wait_here).with([format!(
            "an acquire now locks it for {}",
            wait(period.millis().unsigned_abs())
        )]),
        (Some(Kind::Concurrent(_)), _) if window.is_none() => Passage::new(line)
            .with(["the wait is a guess: it lasts until a lease is settled or times out"]),
        _ => wait_here.into(),
    }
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
