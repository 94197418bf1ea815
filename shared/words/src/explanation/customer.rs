//! All that there is to know of one customer, on every resource.

use serde::Serialize;
use weir_api::{BalancesReply, DatedAmount, RefusalsPage};
use weir_rules::{Block, Id, MAX_CHAIN, Name};

use super::gather::Lookup;

#[derive(Serialize)]
pub struct Customer {
    #[serde(flatten)]
    pub own: Member,
    /// Its parent first.
    pub parents: Vec<Member>,
    /// Those on it, on an ancestor, and on every entity.
    pub blocks: Vec<Block>,
    /// `None` if they could not be read.
    pub balances: Option<BalancesReply>,
    pub credits: Vec<Credit>,
    /// What its limits and its ancestors' refused lately. `None` if that could not be read.
    pub refusals: Option<RefusalsPage>,
}

/// The customer, or one of its ancestors.
#[derive(Serialize)]
pub struct Member {
    pub entity: Id,
    pub has_record: bool,
    pub name: Option<String>,
    /// The one in force, wherever it comes from.
    pub plan: Option<Name>,
    /// The parent's plan, if `plan` is its `child_plan`.
    pub child_plan_of: Option<Name>,
}

/// What is left of one credit.
#[derive(Serialize)]
pub struct Credit {
    pub entity: Id,
    pub resource: Id,
    pub limit: Name,
    #[serde(flatten)]
    pub left: DatedAmount,
}

impl Customer {
    pub async fn gather<L: Lookup>(lookup: &mut L, entity: &Id) -> Result<Self, L::Error> {
        let (own, mut next) = member(lookup, entity).await?;
        let mut parents = vec![];
        while let Some(parent) = next.filter(|_| parents.len() < MAX_CHAIN) {
            let (found, its_parent) = member(lookup, &parent).await?;
            parents.push(found);
            next = its_parent;
        }
        let family = Vec::from_iter(
            [&own]
                .into_iter()
                .chain(&parents)
                .map(|member| &member.entity),
        );
        let applies = |block: &Block| block.entity.as_ref().is_none_or(|id| family.contains(&id));
        let blocks = lookup.blocks(applies).await?;
        let balances = lookup.balances(entity).await?;
        Ok(Self {
            credits: credits(lookup, balances.as_ref()).await?,
            refusals: refusals(lookup, &family).await?,
            own,
            parents,
            blocks,
            balances,
        })
    }
}

/// And its parent.
async fn member<L: Lookup>(lookup: &mut L, entity: &Id) -> Result<(Member, Option<Id>), L::Error> {
    let bucket = lookup.bucket(entity, &Id::default_resource()).await?;
    let record = lookup.record(entity).await?;
    let member = Member {
        entity: entity.clone(),
        has_record: record.is_some(),
        name: record.and_then(|record| record.name),
        plan: bucket.plan,
        child_plan_of: bucket.child_plan_of,
    };
    Ok((member, bucket.parent))
}

/// A balance has only their sum, and the bucket has each one's expiry.
async fn credits<L: Lookup>(
    lookup: &mut L,
    balances: Option<&BalancesReply>,
) -> Result<Vec<Credit>, L::Error> {
    let mut credits = vec![];
    for limit in balances.map_or(&[][..], |balances| &balances.limits) {
        if limit.credits.is_none_or(|sum| sum.quantity().is_zero()) {
            continue;
        }
        let mut bucket = lookup.bucket(&limit.entity, &limit.resource).await?;
        let amounts = bucket.credits.remove(&limit.name).unwrap_or_default();
        credits.extend(amounts.into_iter().map(|left| Credit {
            entity: limit.entity.clone(),
            resource: limit.resource.clone(),
            limit: limit.name.clone(),
            left,
        }));
    }
    Ok(credits)
}

/// A refusal is counted under the entity whose limit it was.
async fn refusals<L: Lookup>(
    lookup: &mut L,
    family: &[&Id],
) -> Result<Option<RefusalsPage>, L::Error> {
    let mut all: Option<RefusalsPage> = None;
    for entity in family {
        let Some(page) = lookup.refusals(entity).await? else {
            return Ok(None);
        };
        let is_cut = page.truncated || page.next.is_some();
        let all = all.get_or_insert_with(|| RefusalsPage {
            items: vec![],
            next: None,
            ..page
        });
        all.truncated |= is_cut;
        all.items.extend(page.items);
    }
    Ok(all)
}
