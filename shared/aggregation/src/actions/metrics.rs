//! A batch's metrics.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::future::join_all;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::Instant;
use weir_limiter::Limiter;
use weir_logging::Metrics;
use weir_rules::{Id, Name, Namespace, Policy, Time};
use weir_store::BucketItem;

use crate::deadline::run_until;
use crate::stream::Batch;
use crate::usage::Counted;

/// Stands for every name that may not become a dimension. Each value of one is a billed metric.
const OTHER: &str = "(other)";

/// The most pairs of resource and unit that one batch reports by name.
const MAX_PAIRS: usize = 100;

pub(crate) struct BatchMetrics<'a> {
    pub stack: &'a str,
    pub now: Time,
    pub batch: &'a Batch,
    pub counted: &'a Counted,
}

impl BatchMetrics<'_> {
    /// `Records`, `SkippedRecords`, `Requests` and `StreamLag`.
    pub fn emit_totals(&self, skipped: usize) {
        let requests: i128 = self
            .counted
            .amounts()
            .filter(|(_, unit, _)| **unit == Name::requests())
            .map(|(_, _, amount)| amount)
            .sum();
        let mut metrics = self
            .metrics()
            .count("Records", self.batch.records as u64)
            .count("SkippedRecords", skipped as u64)
            .count("Requests", requests);
        if let Some(oldest) = self.batch.oldest {
            metrics = metrics.milliseconds("StreamLag", (self.now - oldest).max(0));
        }
        metrics.emit();
    }

    /// `Consumed`, for each resource and unit. A resource goes by its name only if its namespace's policy declares
    /// it, at the top or in a plan. Units need no such care: a request with an undeclared one is refused.
    pub async fn emit_consumed(&self, limiter: &Limiter, deadline: Instant) {
        let policies = self.policies(limiter, deadline).await;
        let mut sums = BTreeMap::<(&str, &str), i128>::new();
        for (bucket, unit, amount) in self.counted.amounts() {
            if amount == 0 {
                continue;
            }
            let declared = policies
                .get(&bucket.namespace)
                .is_some_and(|policy| declares(policy, &bucket.resource));
            let resource = if declared { &*bucket.resource } else { OTHER };
            let mut pair = (resource, &**unit);
            if sums.len() >= MAX_PAIRS && !sums.contains_key(&pair) {
                pair = (OTHER, OTHER);
            }
            *sums.entry(pair).or_default() += amount;
        }
        for ((resource, unit), amount) in sums {
            self.metrics()
                .dimension("Resource", &dimension_value(resource))
                .dimension("Unit", unit)
                .count("Consumed", amount)
                .emit();
        }
    }

    /// `Shards`: the largest shard count that the counted buckets' last images show.
    pub fn emit_shards(&self) {
        let most = self
            .batch
            .writes
            .iter()
            .filter(|(id, _)| self.counted.includes(&id.bucket))
            .filter_map(|(_, writes)| BucketItem::decode(&writes.last()?.new).ok())
            .map(|item| item.state.terms.shards)
            .max();
        if let Some(shards) = most {
            self.metrics().count("Shards", shards).emit();
        }
    }

    fn metrics(&self) -> Metrics {
        Metrics::new(self.stack, self.now.millis())
    }

    /// The policies of the counted namespaces, but for those that cannot be read in time.
    async fn policies(
        &self,
        limiter: &Limiter,
        deadline: Instant,
    ) -> BTreeMap<&Namespace, Arc<Policy>> {
        let namespaces: BTreeSet<_> = self
            .counted
            .buckets()
            .map(|bucket| &bucket.namespace)
            .collect();
        let reads = namespaces
            .iter()
            .map(|namespace| run_until(deadline, limiter.policy(namespace)));
        let policies = join_all(reads).await;
        namespaces
            .into_iter()
            .zip(policies)
            .filter_map(|(namespace, policy)| Some((namespace, policy?.ok()?)))
            .collect()
    }
}

fn declares(policy: &Policy, resource: &Id) -> bool {
    policy
        .scopes()
        .any(|scope| scope.resources.contains_key(resource))
}

/// CloudWatch takes only ASCII that is not blank. The prefix keeps `é` apart from a resource named `%C3%A9`, and the
/// longest id stays within a value's 1,024 characters.
fn dimension_value(id: &str) -> String {
    if id.is_ascii() && !id.trim().is_empty() {
        return id.into();
    }
    format!("(encoded) {}", utf8_percent_encode(id, NON_ALPHANUMERIC))
}
