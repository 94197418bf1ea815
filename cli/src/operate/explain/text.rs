//! An explanation in plain words.

use weir_api::{DecisionReply, ErrorCode, Standing};
use weir_rules::{Amounts, Kind, Name, PriceList, Quantity, Quota, Request, places_of};

use super::bucket_text;
use super::explanation::{Explanation, ReachedBucket};
use crate::client::Admission;
use crate::output::grouped;

const PENDING: &str = "A recent change has not reached the instance that answered. Ask again once its cache refreshes.";

/// The decision comes last, where it stays on the screen.
pub fn lines(explanation: &Explanation) -> Vec<String> {
    let mut lines = other_limits(&explanation.other_limits);
    for reached in &explanation.buckets {
        lines.extend(bucket_text::lines(reached));
        let mut naming = explanation
            .requests
            .iter()
            .filter(|request| reached.is(&request.entity, &request.resource))
            .peekable();
        if naming.peek().is_some() {
            lines.extend(bucket_text::prices(&reached.bucket));
        }
        lines.extend(naming.filter_map(|request| cost(request, reached)));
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

fn other_limits(limits: &[Standing]) -> Vec<String> {
    if limits.is_empty() {
        return vec![];
    }
    let mut lines = vec!["On other resources (name one to have it explained)".to_owned()];
    lines.extend(limits.iter().map(|limit| {
        format!(
            "  {} of \"{}\" on \"{}\": {} {} left",
            limit.name,
            limit.entity,
            limit.resource,
            grouped(limit.remaining),
            limit.unit
        )
    }));
    lines.push(String::new());
    lines
}

/// What a request comes to at its bucket's prices, unless that is nothing.
fn cost(request: &Request, reached: &ReachedBucket) -> Option<String> {
    let rules = &reached.bucket.rules;
    let places = |unit: &Name| places_of(&rules.decimals, unit);
    let sent: Amounts = request
        .consume
        .iter()
        .map(|(unit, quantity)| Some((unit.clone(), quantity.amount(places(unit)).ok()?)))
        .collect::<Option<_>>()?;
    let charged = PriceList(rules.prices.clone())
        .add_to(&sent, &rules.decimals)
        .ok()?;
    let priced = charged
        .iter()
        .filter(|(unit, steps)| sent.get(*unit) != Some(steps));
    let sums = Vec::from_iter(priced.map(|(unit, steps)| {
        let sum = Quantity::of_steps((*steps).into(), places(unit));
        format!("{} {unit}", grouped(sum))
    }));
    (!sums.is_empty()).then(|| format!("  the request comes to {}", sums.join(" and ")))
}

fn conclusion(explanation: &Explanation) -> Vec<String> {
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
        let causes = exceeded.flat_map(|status| why_exceeded(status, &explanation.buckets));
        [outcome].into_iter().chain(causes).collect()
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
            vec![
                format!("Refused: {cause}."),
                format!("  {}", problem.detail),
                format!("  {remedy}"),
            ]
        }
    }
}

fn why_exceeded(status: &Standing, buckets: &[ReachedBucket]) -> Vec<String> {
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
    let line = format!("  {name} of \"{entity}\" on \"{resource}\" {state}{during}");
    let wait_here = format!("{line}: wait {}", wait(status.retry_after_ms));
    let lockout = limit.and_then(|limit| limit.lockout);
    match (limit.map(|limit| limit.kind()), lockout) {
        _ if status.soft => vec![format!("{line}: soft, so it does not refuse")],
        _ if status.shadow => vec![line, "    shadow, so it does not refuse".into()],
        (Some(Kind::Quota(Quota::Lifetime)), _) => {
            vec![line, "    it never resets, so top it up".into()]
        }
        _ if status.locked_until.is_some() => vec![line, "    `weir reset` lifts the lock".into()],
        (_, Some(period)) => vec![
            wait_here,
            format!(
                "    an acquire now locks it for {}",
                wait(period.millis().unsigned_abs())
            ),
        ],
        (Some(Kind::Concurrent(_)), _) if window.is_none() => vec![
            line,
            "    the wait is a guess: it lasts until a lease is settled or times out".into(),
        ],
        _ => vec![wait_here],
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
