//! Each limit as a gauge, by bucket.

use weir_api::{BucketReply, Standing};
use weir_rules::{Id, Kind, Mode, Quota};
use weir_words::{Wording, explanation::set_by};

use super::fields::{self, Offer};
use super::standing::{Facts, is_spent};
use crate::format;
use crate::visit::Visit;

/// A gauge warns when less than this share is left.
const LOW: f64 = 0.2;

pub struct Group {
    pub resource: Id,
    /// The ancestor that has these limits, unless they are the customer's own.
    pub ancestor: Option<Id>,
    pub is_budget: bool,
    pub gauges: Vec<Gauge>,
}

pub struct Gauge {
    pub name: String,
    pub left: String,
    /// What is left, from 0 to 1.
    pub share: f64,
    pub tone: &'static str,
    pub marks: Vec<&'static str>,
    pub facts: Vec<String>,
    pub offers: Vec<Offer>,
}

pub fn groups(visit: &Visit<'_>, facts: &Facts) -> Vec<Group> {
    let family = [&facts.customer.own]
        .into_iter()
        .chain(&facts.customer.parents);
    let keys = family.flat_map(|member| {
        facts
            .resources
            .iter()
            .map(|resource| (member.entity.clone(), resource.clone()))
    });
    let is_charged = |bucket: &&BucketReply| {
        bucket.entity == *facts.id()
            || facts
                .limits()
                .iter()
                .any(|limit| limit.entity == bucket.entity && limit.resource == bucket.resource)
    };
    keys.filter_map(|key| facts.buckets.get(&key))
        .filter(|bucket| !bucket.limits.is_empty())
        .filter(is_charged)
        .map(|bucket| Group {
            resource: bucket.resource.clone(),
            ancestor: Some(bucket.entity.clone()).filter(|entity| entity != facts.id()),
            is_budget: facts.is_budget(&bucket.resource),
            gauges: bucket
                .limits
                .iter()
                .map(|limit| gauge(visit, facts, bucket, limit))
                .collect(),
        })
        .collect()
}

fn gauge(visit: &Visit<'_>, facts: &Facts, bucket: &BucketReply, limit: &Standing) -> Gauge {
    let balance = |left| format::balance(left, &limit.unit);
    let rule = bucket.rules.limits.get(&limit.name);
    let kind = rule.map(|rule| rule.kind());
    let credit = limit.credits.unwrap_or_default();
    let full = (limit.capacity + credit).max(limit.remaining);
    let share =
        (limit.remaining.approximate() / full.approximate().max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    let billing = facts.billing(&limit.entity);
    let wording = rule.map(|rule| Wording::new(rule, &bucket.rules.decimals, &billing, visit.now));
    let mut lines = Vec::from_iter(wording.map(|wording| format!("Allows {}", wording.summary())));
    lines.push(format!("Set by {}", set_by(limit, bucket)));
    lines.extend(
        limit
            .locked_until
            .map(|at| format!("Locked until {}", visit.time(at))),
    );
    lines.extend(
        limit
            .resets_at
            .map(|at| format!("Resets {}, at {}", visit.relative(at), visit.time(at))),
    );
    for credit in bucket.credits.get(&limit.name).into_iter().flatten() {
        let expiry = credit.until.map_or("never expires".into(), |at| {
            format!("expires {}", visit.time(at))
        });
        let amount = format::amount(credit.amount, &limit.unit);
        lines.push(format!("{amount} is credit that {expiry}"));
    }
    let is_bypassed = bucket.rules.mode == Mode::Bypass;
    let marks = [
        (limit.soft, "soft"),
        (limit.shadow, "shadow"),
        (is_bypassed, "bypassed"),
        (bucket.rules.mode == Mode::Disabled, "disabled"),
        (limit.remaining.quantity().is_negative(), "in debt"),
    ];
    let is_wallet =
        matches!(kind, Some(Kind::Quota(Quota::Lifetime))) && limit.capacity.quantity().is_zero();
    Gauge {
        name: limit.name.to_string(),
        left: if is_wallet {
            format!("{} left", balance(limit.remaining))
        } else {
            let of = balance(full);
            let of = of.strip_suffix(&format!(" {}", limit.unit)).unwrap_or(&of);
            format!("{} left of {of}", balance(limit.remaining))
        },
        share,
        tone: match share {
            _ if is_spent(limit) && !is_bypassed => "bad",
            ..LOW => "warn",
            _ => "",
        },
        marks: marks
            .into_iter()
            .filter_map(|(holds, mark)| holds.then_some(mark))
            .collect(),
        facts: lines,
        offers: fields::offers(visit, limit, kind),
    }
}
