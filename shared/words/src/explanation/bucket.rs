//! One bucket of an explanation, in plain words.

use weir_api::{BucketReply, DatedAmount, Standing};
use weir_rules::{Kind, Mode, Quantity, Source, places_of};

use super::facts::ReachedBucket;
use crate::limit::{self, Wording};
use crate::numbers::{counted, grouped};
use crate::passage::Passage;

pub fn passage(reached: &ReachedBucket) -> Passage {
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
    let heading = Passage::new(format!(
        "\"{}\" on \"{}\" ({})",
        bucket.entity,
        bucket.resource,
        facts.join(", ")
    ));
    let mut details: Vec<Passage> = vec![];
    if let (Some(plan), Some(parent), Some(parent_plan)) =
        (&bucket.plan, &bucket.parent, &bucket.child_plan_of)
    {
        details.push(
            format!("plan {plan} is the child_plan of {parent_plan}, the plan of {parent:?}")
                .into(),
        );
    }
    let is_metered = bucket.rules.metered != Some(false);
    match bucket.rules.mode {
        Mode::Enforce => {}
        Mode::Disabled => details.push("mode disabled: every request is refused".into()),
        Mode::Bypass if is_metered => {
            details.push("mode bypass: metered, but these limits are not charged".into())
        }
        Mode::Bypass => details.push("mode bypass: these limits are not charged".into()),
    }
    if !is_metered {
        details.push("not metered: leaves no usage".into());
    }
    if bucket.rules.prefetch {
        details.push("prefetch: a busy process may hold some of its tokens for a second".into());
    }
    if !reached.charged {
        details.push("not charged, because `cascade` is false below it".into());
        return heading.with(details);
    }
    details.extend(bucket.limits.is_empty().then(|| "no limits".into()));
    for status in &bucket.limits {
        let Some(limit) = bucket.rules.limits.get(&status.name) else {
            continue;
        };
        let wording = Wording::new(limit, &bucket.rules.decimals, billing, bucket.checked_at);
        let mut facts = vec![balance(status, bucket)];
        facts.extend(
            status
                .locked_until
                .map(|until| format!("locked until {until}")),
        );
        facts.extend(
            bucket
                .credits
                .get(&status.name)
                .into_iter()
                .flatten()
                .map(credit),
        );
        let returns = bucket
            .returns
            .get(&status.name)
            .and_then(|returns| returns.first());
        facts.extend(returns.and_then(|first| next_return(first, limit.kind())));
        facts.extend(shard_balances(status, bucket));
        // Only the server knows when an open session ends.
        if let Some(at) = status.resets_at
            && !wording.lists_resets()
        {
            facts.push(format!("resets {at}"));
        }
        let mut described = wording.passage(&status.name);
        described
            .details
            .splice(..0, facts.into_iter().map(Passage::from));
        details.push(described);
    }
    heading.with(details)
}

/// The bucket's prices. Only a request that names the bucket itself pays them.
pub fn prices(bucket: &BucketReply) -> Vec<String> {
    let mut lines = vec![];
    for (paid_in, prices) in &bucket.rules.prices {
        for (unit, price) in prices {
            lines.push(format!("price: {}", limit::price(paid_in, unit, price)));
        }
    }
    lines
}

pub fn credit(credit: &DatedAmount) -> String {
    let amount = grouped(credit.amount);
    match credit.until {
        Some(at) => format!("{amount} is credit that expires {at}"),
        None => format!("{amount} is credit that never expires"),
    }
}

fn next_return(first: &DatedAmount, kind: &Kind) -> Option<String> {
    let amount = grouped(first.amount);
    let at = first.until?;
    Some(match kind {
        Kind::Concurrent(_) => format!("next to time out: {amount} at {at}"),
        _ => format!("next to come back: {amount} at {at}"),
    })
}

fn balance(status: &Standing, bucket: &BucketReply) -> String {
    format!("{}; set by {}", left(status), set_by(status, bucket))
}

/// The level of the policy that set a limit of the bucket.
pub fn set_by(status: &Standing, bucket: &BucketReply) -> String {
    let plan = bucket.plan.as_deref().unwrap_or_default();
    let resource = &bucket.resource;
    match status.source {
        Source::EntityResource => format!("the entity, for \"{resource}\""),
        Source::Entity => "the entity".into(),
        Source::PlanResource => format!("plan {plan}, for \"{resource}\""),
        Source::Plan => format!("plan {plan}"),
        Source::Resource => format!("resource \"{resource}\""),
        Source::Top => "the top of the policy".into(),
    }
}

/// `380 of 500 left`.
pub fn left(status: &Standing) -> String {
    let debt = if status.remaining.quantity().is_negative() {
        " (in debt)"
    } else {
        ""
    };
    let remaining = grouped(status.remaining);
    let capacity = grouped(status.capacity);
    let left = match status.credits {
        Some(_) if status.capacity.quantity().is_zero() => format!("{remaining} left"),
        Some(credit) if !credit.quantity().is_zero() => {
            format!("{remaining} left, of {capacity} and its credit")
        }
        _ => format!("{remaining} of {capacity} left"),
    };
    format!("{left}{debt}")
}

fn shard_balances(status: &Standing, bucket: &BucketReply) -> Option<String> {
    let shares = bucket
        .shard_states
        .iter()
        .filter_map(|state| state.remaining.get(&status.name));
    // The server gives these shares as estimates, in floating point.
    let places = places_of(&bucket.rules.decimals, &status.unit);
    let steps = |share: &f64| (share * 10f64.powi(places.into())).floor() as i128;
    let shares: Vec<_> = shares.map(steps).collect();
    let least = grouped(Quantity::of_steps(*shares.iter().min()?, places));
    let most = grouped(Quantity::of_steps(*shares.iter().max()?, places));
    let range = if least == most {
        least
    } else {
        format!("{least} to {most}")
    };
    (shares.len() > 1).then(|| format!("each shard holds {range}"))
}
