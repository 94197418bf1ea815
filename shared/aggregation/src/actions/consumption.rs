//! What a batch counted, in the terms of each namespace's policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use tokio::time::Instant;
use weir_limiter::Limiter;
use weir_rules::{BucketId, Decimals, Id, Name, Namespace, Policy, Quantity, Scope, places_of};

use crate::deadline::run_until;
use crate::usage::Counted;

/// One bucket's direct usage of one unit, net of refunds.
pub(crate) struct Consumption<'a> {
    pub bucket: &'a BucketId,
    pub unit: &'a Name,
    pub amount: Quantity,
    /// Whether the policy declares the bucket's resource, at the top or in a plan.
    pub is_declared: bool,
    /// Whether the policy has prices that are paid in the unit, at the top or in a plan.
    pub is_priced: bool,
}

/// What could be read of a namespace in time.
struct Known {
    policy: Option<Arc<Policy>>,
    decimals: Option<Decimals>,
    /// The units that prices are paid in.
    priced: BTreeSet<Name>,
}

/// It leaves out a unit whose decimal places cannot be read in time, which could be shown a billion times too large.
pub(crate) async fn of_batch<'a>(
    limiter: &Limiter,
    counted: &'a Counted,
    deadline: Instant,
) -> Vec<Consumption<'a>> {
    let mut units = BTreeMap::<&Namespace, BTreeSet<Name>>::new();
    for (bucket, unit, _) in counted.amounts() {
        let own = units.entry(&bucket.namespace).or_default();
        own.insert(unit.clone());
    }
    let reads = units
        .iter()
        .map(|(namespace, units)| Known::read(limiter, namespace, units, deadline));
    let known = BTreeMap::from_iter(units.keys().copied().zip(join_all(reads).await));
    let consumption = |(bucket, unit, steps): (&'a BucketId, &'a Name, i128)| {
        let known = known.get(&bucket.namespace)?;
        Some(Consumption {
            bucket,
            unit,
            amount: Quantity::of_steps(steps, known.places(unit)?),
            is_declared: known.declares(&bucket.resource),
            is_priced: known.priced.contains(unit),
        })
    };
    counted.amounts().filter_map(consumption).collect()
}

impl Known {
    async fn read(
        limiter: &Limiter,
        namespace: &Namespace,
        units: &BTreeSet<Name>,
        deadline: Instant,
    ) -> Self {
        let policy = run_until(deadline, limiter.policy(namespace))
            .await
            .and_then(Result::ok);
        // The policy is cached and may be old, but a unit that it names keeps its places for good.
        let decimals = match &policy {
            Some(policy) if units.is_subset(&policy.named_units()) => Some(policy.decimals.clone()),
            _ => run_until(deadline, limiter.store().decimals(namespace))
                .await
                .and_then(Result::ok),
        };
        let scopes = policy.iter().flat_map(|policy| policy.scopes());
        let rules = scopes.flat_map(Scope::all_rules);
        let priced = rules
            .flat_map(|rules| rules.prices.keys())
            .cloned()
            .collect();
        Self {
            policy,
            decimals,
            priced,
        }
    }

    fn places(&self, unit: &Name) -> Option<u8> {
        match &self.decimals {
            Some(decimals) => Some(places_of(decimals, unit)),
            None => (*unit == Name::requests()).then_some(0),
        }
    }

    fn declares(&self, resource: &Id) -> bool {
        let mut scopes = self.policy.iter().flat_map(|policy| policy.scopes());
        scopes.any(|scope| scope.resources.contains_key(resource))
    }
}
