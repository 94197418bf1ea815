//! Finding entities by the start of their id, with or without a record.

use std::collections::BTreeMap;

use futures_util::future::{OptionFuture, join};
use weir_rules::{Entity, Id, Invalid, Namespace};
use weir_store::{Page, Paging, UsedEntities};

use crate::context::Context;
use crate::error::Error;

const MAX_USAGE_DAYS: u8 = 31;

/// Which entities a list has.
#[derive(Clone, Copy, Debug, Default)]
pub struct EntitySearch<'a> {
    /// Only those whose id starts with this.
    pub prefix: Option<&'a Id>,
    /// Also those without a record that have usage in this many UTC days, ending today.
    pub usage_days: Option<u8>,
}

pub(crate) async fn search(
    context: &Context,
    namespace: &Namespace,
    EntitySearch { prefix, usage_days }: EntitySearch<'_>,
    paging: Paging<'_>,
) -> Result<Page<(Id, Option<Entity>)>, Error> {
    if usage_days.is_some_and(|days| !(1..=MAX_USAGE_DAYS).contains(&days)) {
        return Err(Invalid(format!("usage_days: must be from 1 to {MAX_USAGE_DAYS}")).into());
    }
    let records = context.store.list_entities(namespace, prefix, paging);
    let used = usage_days.map(|days| with_usage(context, namespace, prefix, days, paging));
    let (records, used) = join(records, OptionFuture::from(used)).await;
    let records = records?;

    let mut next = records.next;
    let mut found = BTreeMap::new();
    if let Some(used) = used.transpose()? {
        next = next.into_iter().chain(used.next).min();
        found.extend(used.items.into_iter().map(|id| (id, None)));
    }
    for (id, item) in records.items {
        found.extend(item.record.map(|record| (id, Some(record))));
    }
    // Past the point at which either list was cut short, it may hold more.
    found.retain(|id, _| next.as_deref().is_none_or(|next| &**id <= next));
    let mut items = Vec::from_iter(found);
    if items.len() > paging.limit {
        items.truncate(paging.limit);
        next = items.last().map(|(id, _)| id.to_string());
    }
    Ok(Page { items, next })
}

async fn with_usage(
    context: &Context,
    namespace: &Namespace,
    prefix: Option<&Id>,
    days: u8,
    paging: Paging<'_>,
) -> Result<Page<Id>, Error> {
    let after = paging.after.map(str::parse::<Id>).transpose();
    let after =
        after.map_err(|_| Invalid("cursor: pass the last page's `next` as it came".into()))?;
    let wanted = UsedEntities {
        days,
        now: context.limiter.now(),
        prefix,
        after: after.as_ref(),
        count: paging.limit,
    };
    let used = context.store.used_entities(namespace, wanted).await?;
    let too_many = "usage_days: a day has usage on too many resources to list its entities. \
        Leave it out, or page through /usage";
    Ok(used.ok_or_else(|| Invalid(too_many.into()))?)
}
