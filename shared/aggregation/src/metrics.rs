//! A batch's metrics, in CloudWatch's Embedded Metric Format.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::Instant;
use weir_limiter::Limiter;
use weir_rules::{BucketId, Id, Name, Namespace, Policy, Time};
use weir_store::Delta;

use crate::aggregator::before;

/// Stands for every name that may not become a dimension. Each value of one is a billed metric.
const OTHER: &str = "(other)";

/// The most pairs of resource and unit that one batch reports by name.
const MAX_PAIRS: usize = 100;

/// The direct usage that a batch newly counted. Indirect usage would show one request again for each ancestor.
#[derive(Default)]
pub(crate) struct Counted(BTreeMap<(Namespace, Id, Name), i128>);

impl Counted {
    pub fn add(&mut self, bucket: &BucketId, delta: &Delta) {
        for (unit, used) in &delta.units {
            *self.0.entry((bucket.namespace.clone(), bucket.resource.clone(), unit.clone())).or_default() +=
                used.direct();
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, amount) in other.0 {
            *self.0.entry(key).or_default() += amount;
        }
    }
}

pub(crate) struct Metrics<'a> {
    pub stack: &'a str,
    pub now: Time,
}

impl Metrics<'_> {
    pub fn batch(&self, records: usize, skipped: usize, oldest: Option<Time>, counted: &Counted) -> String {
        let requests = counted.0.iter().filter(|((_, _, unit), _)| *unit == Name::requests()).map(|(_, amount)| amount);
        let mut figures = vec![
            ("Records", "Count", records as i128),
            ("SkippedRecords", "Count", skipped as i128),
            ("Requests", "Count", requests.sum()),
        ];
        figures.extend(oldest.map(|oldest| ("StreamLag", "Milliseconds", (self.now - oldest).max(0).into())));
        self.line(&[], &figures)
    }

    /// A line for each resource and unit. A resource goes by its name only if its namespace's policy declares it,
    /// at the top or in a plan. Units need no such care: a request with an undeclared one is refused.
    pub async fn consumed(&self, counted: &Counted, limiter: &Limiter, deadline: Instant) -> Vec<String> {
        let namespaces: BTreeSet<_> = counted.0.keys().map(|(namespace, ..)| namespace).collect();
        let policies = join_all(namespaces.iter().map(|namespace| before(deadline, limiter.policy(namespace)))).await;
        let policies: BTreeMap<_, _> = namespaces.into_iter().zip(policies).collect();

        let mut sums = BTreeMap::<(&str, &str), i128>::new();
        for ((namespace, resource, unit), amount) in counted.0.iter().filter(|(_, amount)| **amount != 0) {
            let declares = |policy: &Policy| policy.scopes().any(|scope| scope.resources.contains_key(resource));
            let declared = matches!(policies.get(namespace), Some(Some(Ok(policy))) if declares(policy));
            let pair = (if declared { &**resource } else { OTHER }, &**unit);
            let fits = sums.len() < MAX_PAIRS || sums.contains_key(&pair);
            *sums.entry(if fits { pair } else { (OTHER, OTHER) }).or_default() += amount;
        }
        let line = |((resource, unit), amount)| {
            self.line(&[("Resource", resource), ("Unit", unit)], &[("Consumed", "Count", amount)])
        };
        sums.into_iter().map(line).collect()
    }

    fn line(&self, dimensions: &[(&str, &str)], figures: &[(&str, &str, i128)]) -> String {
        let stack = [("Stack", self.stack)];
        let dimensions = stack.iter().chain(dimensions).filter(|(_, value)| !value.is_empty());
        let names: Vec<_> = dimensions.clone().map(|(name, _)| name).collect();
        let metrics: Vec<_> = figures.iter().map(|(name, unit, _)| json!({"Name": name, "Unit": unit})).collect();
        let mut line = json!({"_aws": {
            "Timestamp": self.now.millis(),
            "CloudWatchMetrics": [{"Namespace": "Weir", "Dimensions": [names], "Metrics": metrics}],
        }});
        for (name, value) in dimensions {
            line[name] = Value::from(*value);
        }
        for (name, _, figure) in figures {
            line[name] = i64::try_from(*figure).map_or(Value::from(*figure as f64), Value::from);
        }
        line.to_string()
    }
}
