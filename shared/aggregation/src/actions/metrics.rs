//! A batch's metrics.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use weir_logging::Metrics;
use weir_rules::{Name, Quantity, Time};
use weir_store::BucketItem;

use super::consumption::Consumption;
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
    pub consumption: &'a [Consumption<'a>],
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
    pub fn emit_consumed(&self) {
        let mut sums = BTreeMap::<(&str, &str), Quantity>::new();
        for used in self
            .consumption
            .iter()
            .filter(|used| !used.amount.is_zero())
        {
            let resource = if used.is_declared {
                &*used.bucket.resource
            } else {
                OTHER
            };
            let mut pair = (resource, &**used.unit);
            if sums.len() >= MAX_PAIRS && !sums.contains_key(&pair) {
                pair = (OTHER, OTHER);
            }
            let sum = sums.entry(pair).or_default();
            *sum = *sum + used.amount;
        }
        for ((resource, unit), amount) in sums {
            let metrics = self
                .metrics()
                .dimension("Resource", &dimension_value(resource))
                .dimension("Unit", unit);
            emit_amount(metrics, "Consumed", amount);
        }
    }

    /// `Spent`, for each unit that prices are paid in.
    pub fn emit_spent(&self) {
        let mut sums = BTreeMap::<&str, Quantity>::new();
        for used in self.consumption.iter().filter(|used| used.is_priced) {
            let sum = sums.entry(used.unit).or_default();
            *sum = *sum + used.amount;
        }
        sums.retain(|_, amount| !amount.is_zero());
        for (unit, amount) in sums.into_iter().take(MAX_PAIRS) {
            emit_amount(self.metrics().dimension("Unit", unit), "Spent", amount);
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
}

fn emit_amount(metrics: Metrics, name: &'static str, amount: Quantity) {
    match amount.steps(0) {
        Some(whole) => metrics.count(name, whole).emit(),
        None => metrics.fractional_count(name, amount.approximate()).emit(),
    }
}

/// CloudWatch takes only ASCII that is not blank. The prefix keeps `é` apart from a resource named `%C3%A9`, and the
/// longest id stays within a value's 1,024 characters.
fn dimension_value(id: &str) -> String {
    if id.is_ascii() && !id.trim().is_empty() {
        return id.into();
    }
    format!("(encoded) {}", utf8_percent_encode(id, NON_ALPHANUMERIC))
}
