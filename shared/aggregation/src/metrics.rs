//! A batch's metrics, in CloudWatch's Embedded Metric Format.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::time::Instant;
use weir_limiter::Limiter;
use weir_rules::{BucketId, Name, Policy, Time};
use weir_store::{BucketItem, Delta};

use crate::aggregator::before;
use crate::batch::Batch;

/// Stands for every name that may not become a dimension. Each value of one is a billed metric.
const OTHER: &str = "(other)";

/// The most pairs of resource and unit that one batch reports by name.
const MAX_PAIRS: usize = 100;

/// The most consumers that one batch names: for each unit, and in all.
const TOP_OF_UNIT: usize = 5;
const TOP_IN_ALL: usize = 20;

/// The direct usage that a batch newly counted. Indirect usage would show one request again for each ancestor.
#[derive(Default)]
pub(crate) struct Counted {
    amounts: BTreeMap<(BucketId, Name), i128>,
    /// Indirect ones too: a parent is often the hottest bucket.
    writes: BTreeMap<BucketId, usize>,
}

impl Counted {
    pub fn add(&mut self, bucket: &BucketId, delta: &Delta) {
        *self.writes.entry(bucket.clone()).or_default() += 1;
        for (unit, used) in &delta.units {
            *self
                .amounts
                .entry((bucket.clone(), unit.clone()))
                .or_default() += used.direct();
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, amount) in other.amounts {
            *self.amounts.entry(key).or_default() += amount;
        }
        for (bucket, writes) in other.writes {
            *self.writes.entry(bucket).or_default() += writes;
        }
    }

    pub fn writes(&self) -> usize {
        self.writes.values().sum()
    }

    /// Plain log lines, since callers choose these names. Every unit's first comes before any unit's second.
    fn top_consumers(&self) -> Vec<String> {
        let mut units = BTreeMap::<&Name, Vec<(i128, &BucketId)>>::new();
        for ((bucket, unit), &amount) in self.amounts.iter().filter(|(_, amount)| **amount > 0) {
            units.entry(unit).or_default().push((amount, bucket));
        }
        units
            .values_mut()
            .for_each(|ranked| ranked.sort_by_key(|(amount, _)| Reverse(*amount)));
        let at = |rank: usize| {
            units
                .iter()
                .filter_map(move |(unit, ranked)| Some((*unit, *ranked.get(rank)?)))
        };
        let line = |(unit, (amount, bucket)): (&Name, (i128, &BucketId))| {
            let BucketId {
                namespace,
                entity,
                resource,
            } = bucket;
            json!({
                "event": "consumed", "namespace": namespace, "entity": entity, "resource": resource,
                "unit": unit, "amount": number(amount),
            })
            .to_string()
        };
        (0..TOP_OF_UNIT)
            .flat_map(at)
            .take(TOP_IN_ALL)
            .map(line)
            .collect()
    }

    /// The largest shard count that the counted buckets' last images show.
    fn most_shards(&self, batch: &Batch) -> Option<u8> {
        let counted = batch
            .places
            .iter()
            .filter(|(place, _)| self.writes.contains_key(&place.bucket));
        counted
            .filter_map(|(_, writes)| {
                Some(
                    BucketItem::decode(&writes.last()?.new)
                        .ok()?
                        .state
                        .terms
                        .shards,
                )
            })
            .max()
    }
}

pub(crate) struct Metrics<'a> {
    pub stack: &'a str,
    pub now: Time,
}

impl Metrics<'_> {
    pub fn batch(
        &self,
        records: usize,
        skipped: usize,
        oldest: Option<Time>,
        counted: &Counted,
    ) -> String {
        let requests = counted
            .amounts
            .iter()
            .filter(|((_, unit), _)| *unit == Name::requests())
            .map(|(_, amount)| amount);
        let mut figures = vec![
            ("Records", "Count", records as i128),
            ("SkippedRecords", "Count", skipped as i128),
            ("Requests", "Count", requests.sum()),
        ];
        figures.extend(oldest.map(|oldest| {
            (
                "StreamLag",
                "Milliseconds",
                (self.now - oldest).max(0).into(),
            )
        }));
        self.line(&[], &figures)
    }

    /// What was consumed, by whom, and on how many shards.
    pub async fn consumed(
        &self,
        counted: &Counted,
        batch: &Batch,
        limiter: &Limiter,
        deadline: Instant,
    ) -> Vec<String> {
        let mut lines = self.by_resource(counted, limiter, deadline).await;
        // Only a stack has the dashboard that the rest is for.
        if !self.stack.is_empty() {
            let shards = counted.most_shards(batch);
            lines
                .extend(shards.map(|shards| self.line(&[], &[("Shards", "Count", shards.into())])));
            lines.extend(counted.top_consumers());
        }
        lines
    }

    /// A line for each resource and unit. A resource goes by its name only if its namespace's policy declares it,
    /// at the top or in a plan. Units need no such care: a request with an undeclared one is refused.
    async fn by_resource(
        &self,
        counted: &Counted,
        limiter: &Limiter,
        deadline: Instant,
    ) -> Vec<String> {
        let namespaces: BTreeSet<_> = counted
            .writes
            .keys()
            .map(|bucket| &bucket.namespace)
            .collect();
        let policies = join_all(
            namespaces
                .iter()
                .map(|namespace| before(deadline, limiter.policy(namespace))),
        )
        .await;
        let policies: BTreeMap<_, _> = namespaces.into_iter().zip(policies).collect();

        let mut sums = BTreeMap::<(&str, &str), i128>::new();
        for (
            (
                BucketId {
                    namespace,
                    resource,
                    ..
                },
                unit,
            ),
            amount,
        ) in counted.amounts.iter().filter(|(_, amount)| **amount != 0)
        {
            let declares = |policy: &Policy| {
                policy
                    .scopes()
                    .any(|scope| scope.resources.contains_key(resource))
            };
            let declared =
                matches!(policies.get(namespace), Some(Some(Ok(policy))) if declares(policy));
            let pair = (if declared { &**resource } else { OTHER }, &**unit);
            let fits = sums.len() < MAX_PAIRS || sums.contains_key(&pair);
            *sums
                .entry(if fits { pair } else { (OTHER, OTHER) })
                .or_default() += amount;
        }
        let line = |((resource, unit), amount)| {
            self.line(
                &[("Resource", &dimension_value(resource)), ("Unit", unit)],
                &[("Consumed", "Count", amount)],
            )
        };
        sums.into_iter().map(line).collect()
    }

    fn line(&self, dimensions: &[(&str, &str)], figures: &[(&str, &str, i128)]) -> String {
        let stack = [("Stack", self.stack)];
        let dimensions = stack
            .iter()
            .chain(dimensions)
            .filter(|(_, value)| !value.is_empty());
        let names: Vec<_> = dimensions.clone().map(|(name, _)| name).collect();
        let metrics: Vec<_> = figures
            .iter()
            .map(|(name, unit, _)| json!({"Name": name, "Unit": unit}))
            .collect();
        let mut line = json!({"_aws": {
            "Timestamp": self.now.millis(),
            "CloudWatchMetrics": [{"Namespace": "Weir", "Dimensions": [names], "Metrics": metrics}],
        }});
        for (name, value) in dimensions {
            line[name] = Value::from(*value);
        }
        for (name, _, figure) in figures {
            line[name] = number(*figure);
        }
        line.to_string()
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

fn number(figure: i128) -> Value {
    i64::try_from(figure).map_or(Value::from(figure as f64), Value::from)
}
