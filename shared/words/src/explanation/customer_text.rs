//! A customer in plain words.

use weir_api::{BalancesReply, RefusalRow, RefusalsPage, Standing};
use weir_rules::Zone;

use super::bucket::{credit, left};
use super::customer::{Credit, Customer, Member};
use crate::numbers::grouped;
use crate::passage::Passage;
use crate::times::{local_minute, local_span};

/// For balances that are `truncated`.
pub const BALANCES_CUT: &str =
    "Not all are shown: it has more resources than one reply holds, and these are the last used.";

const UNREAD: &str = "unknown, since the server did not give them";

/// Who it is, its blocks, its balances and its refusals.
pub fn customer_passages(customer: &Customer) -> Vec<Passage> {
    let children = [&customer.own].into_iter().chain(&customer.parents);
    let parents = customer.parents.iter().zip(children).enumerate();
    let parents = parents.map(|(depth, (parent, child))| match depth {
        0 => format!("parent: {}", member(parent)),
        _ => format!("parent of {:?}: {}", child.entity, member(parent)),
    });
    let blocks = customer.blocks.iter().map(|block| block.to_string().into());
    vec![
        Passage::new(format!("Customer {}", member(&customer.own))).with(parents),
        section("Blocks", blocks.collect()),
        match &customer.balances {
            Some(reply) => balances(reply, &customer.credits),
            None => format!("Balances: {UNREAD}").into(),
        },
        match &customer.refusals {
            Some(page) => refusals(page),
            None => format!("Refusals: {UNREAD}").into(),
        },
    ]
}

fn section(heading: &str, details: Vec<Passage>) -> Passage {
    if details.is_empty() {
        return format!("{heading}: none").into();
    }
    Passage::new(heading).with(details)
}

fn member(member: &Member) -> String {
    let name = member
        .name
        .as_ref()
        .map_or(String::new(), |name| format!(" ({name})"));
    let plan = match (&member.plan, &member.child_plan_of) {
        (Some(plan), Some(of)) => format!("plan {plan} (the child_plan of {of})"),
        (Some(plan), None) => format!("plan {plan}"),
        (None, _) => "no plan".into(),
    };
    let record = if member.has_record { "" } else { ", no record" };
    format!("{:?}{name}, {plan}{record}", member.entity)
}

fn balances(reply: &BalancesReply, credits: &[Credit]) -> Passage {
    let same_bucket =
        |a: &Standing, b: &Standing| (&a.entity, &a.resource) == (&b.entity, &b.resource);
    let buckets = reply.limits.chunk_by(same_bucket).map(|limits| {
        Passage::new(format!(
            "{:?} on {:?}",
            limits[0].entity, limits[0].resource
        ))
        .with(limits.iter().map(|limit| balance(limit, credits)))
    });
    let cut = reply.truncated.then(|| BALANCES_CUT.into());
    section("Balances", buckets.chain(cut).collect())
}

fn balance(limit: &Standing, credits: &[Credit]) -> Passage {
    let mut facts = vec![left(limit)];
    let marks = [
        (limit.soft, "soft"),
        (limit.shadow, "shadow"),
        (limit.bypassed, "bypassed"),
    ];
    facts.extend(
        marks
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, mark)| mark.to_string()),
    );
    facts.extend(
        limit
            .resets_at
            .map(|at| format!("resets {} UTC", local_minute(at, &Zone::default()))),
    );
    let own = credits.iter().filter(|credit| {
        (&credit.entity, &credit.resource, &credit.limit)
            == (&limit.entity, &limit.resource, &limit.name)
    });
    Passage::new(format!(
        "{} ({}): {}",
        limit.name,
        limit.unit,
        facts.join("; ")
    ))
    .with(
        limit
            .locked_until
            .map(|until| format!("locked until {until}")),
    )
    .with(own.map(|own| credit(&own.left)))
}

fn refusals(page: &RefusalsPage) -> Passage {
    let span = local_span(&(page.from..page.to), &Zone::default());
    let cut = page
        .truncated
        .then(|| "There were too many to count them all.".into());
    let rows = page.items.iter().map(|row| refused(row).into());
    section(&format!("Refusals {span}"), rows.chain(cut).collect())
}

fn refused(row: &RefusalRow) -> String {
    let counts = [
        ("refused", row.refused),
        ("would have refused", row.shadowed),
    ];
    let counts = counts.iter().filter(|(_, count)| *count > 0);
    let counts = Vec::from_iter(counts.map(|(verb, count)| format!("{verb} {}", grouped(count))));
    format!(
        "{} of {:?} on {:?} {}",
        row.limit,
        row.entity,
        row.resource,
        counts.join(", and ")
    )
}
