//! Where a customer stands, read in a bounded number of calls.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use weir_api::{BucketReply, DecisionReply, Route, Standing};
use weir_rules::{Billing, Entity, Id};
use weir_words::explanation::Customer;

use super::lookup::Reader;
use crate::failure::Failure;
use crate::visit::Visit;

/// How many resources are checked and shown at a time.
pub const RESOURCES_A_PAGE: usize = 12;

pub struct Facts {
    pub customer: Customer,
    pub records: BTreeMap<Id, Entity>,
    pub buckets: BTreeMap<(Id, Id), BucketReply>,
    /// Those of this page.
    pub resources: Vec<Id>,
    pub resources_skipped: usize,
    pub resource_count: usize,
    /// The answer to one bare request, on each resource of this page that is not a shared budget.
    pub checks: Vec<(Id, Result<DecisionReply, Failure>)>,
}

impl Facts {
    pub async fn read(visit: &Visit<'_>, id: &Id) -> Result<Self, Failure> {
        let mut reader = Reader::new(visit);
        let customer = Customer::gather(&mut reader, id).await?;
        let all = resources(&customer, &reader.records);
        let resource_count = all.len();
        let skipped = visit
            .parsed::<usize>("skip")?
            .filter(|count| *count < resource_count)
            .unwrap_or(0);
        let resources = Vec::from_iter(all.into_iter().skip(skipped).take(RESOURCES_A_PAGE));
        let mut wanted = BTreeSet::from_iter(
            resources
                .iter()
                .map(|resource| (id.clone(), resource.clone())),
        );
        for limit in limits(&customer) {
            if resources.contains(&limit.resource) {
                wanted.insert((limit.entity.clone(), limit.resource.clone()));
            }
        }
        reader.read_buckets(Vec::from_iter(wanted)).await?;
        let mut facts = Self {
            customer,
            records: reader.records,
            buckets: reader.buckets,
            resources,
            resources_skipped: skipped,
            resource_count,
            checks: vec![],
        };
        let mut asked = Vec::from_iter(
            facts
                .resources
                .iter()
                .filter(|resource| !facts.is_budget(resource))
                .cloned(),
        );
        if asked.is_empty() {
            asked.push(Id::default_resource());
        }
        let checks = Vec::from_iter(asked.iter().map(|resource| {
            let body = BTreeMap::from([("entity", id), ("resource", resource)]);
            visit
                .call(Route::Check)
                .json(&body)
                .fetch::<DecisionReply>()
        }));
        let answers = join_all(checks).await;
        facts.checks = asked.into_iter().zip(answers).collect();
        Ok(facts)
    }

    pub fn id(&self) -> &Id {
        &self.customer.own.entity
    }

    /// Its own and its ancestors', on every resource.
    pub fn limits(&self) -> &[Standing] {
        limits(&self.customer)
    }

    pub fn bucket_of(&self, limit: &Standing) -> Option<&BucketReply> {
        self.buckets
            .get(&(limit.entity.clone(), limit.resource.clone()))
    }

    /// Whether other resources count toward it.
    pub fn is_budget(&self, resource: &Id) -> bool {
        let mut others = self
            .buckets
            .values()
            .filter(|bucket| bucket.resource != *resource);
        others.any(|bucket| bucket.rules.counts_toward.contains(resource))
    }

    /// That of the customer or an ancestor: its own, or else the nearest above it.
    pub fn billing(&self, entity: &Id) -> Billing {
        let family = [&self.customer.own]
            .into_iter()
            .chain(&self.customer.parents);
        family
            .skip_while(|member| member.entity != *entity)
            .find_map(|member| self.records.get(&member.entity)?.billing.clone())
            .unwrap_or_default()
    }
}

/// Whether it refuses every request that uses its unit.
pub fn is_spent(limit: &Standing) -> bool {
    let left = limit.remaining.quantity();
    !(limit.soft || limit.shadow || limit.bypassed) && (left.is_zero() || left.is_negative())
}

fn limits(customer: &Customer) -> &[Standing] {
    customer
        .balances
        .as_ref()
        .map_or(&[], |balances| &balances.limits)
}

/// Those with a spent limit come first, so that the first page has the trouble.
fn resources(customer: &Customer, records: &BTreeMap<Id, Entity>) -> Vec<Id> {
    let limits = limits(customer);
    let limited = limits.iter().map(|limit| &limit.resource);
    let named = records
        .values()
        .flat_map(|record| record.scope.resources.keys());
    let mut all = Vec::from_iter(BTreeSet::from_iter(limited.chain(named).cloned()));
    // Limits for every resource are in no balance until one is used.
    if all.is_empty() {
        all.push(Id::default_resource());
    }
    all.sort_by_cached_key(|resource| {
        !limits
            .iter()
            .any(|limit| limit.resource == *resource && is_spent(limit))
    });
    all
}
