//! Counts what limits refuse, in memory, so that a flood does not become writes.
//!
//! A Lambda environment freezes once it has answered, so no timer can store the counts: a later call does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures_util::future::join_all;
use tokio::time::timeout;
use weir_rules::{BucketId, Decision, LimitStatus, Name, Namespace, Time};
use weir_store::{RefusalSheet, Refused};

use crate::error::Error;
use crate::instance::Instance;
use crate::ranking::Ranking;
use crate::sync::lock;

/// How long counts are held before they are due, unless their minute ends first.
const HELD_MS: i64 = 5 * Time::SECOND;

/// How many buckets' counts are stored each time.
const STORED: usize = 20;

/// The counts of one instance.
#[derive(Default)]
pub(crate) struct Refusals(Mutex<State>);

#[derive(Default)]
struct State {
    held: Option<Held>,
    /// Each namespace's latest sheet. Adding to it leaves fewer items for a query to read.
    sheets: BTreeMap<Namespace, RefusalSheet>,
}

struct Held {
    since: Time,
    ranking: Ranking<BTreeMap<Name, Refused>>,
}

impl Refusals {
    /// Counts the outcome of an acquire, on the bucket of each limit that refused it or would have.
    pub fn count(&self, namespace: &Namespace, outcome: &Result<Decision, Error>, now: Time) {
        let decision = match outcome {
            Ok(decision) if !decision.replayed => decision,
            Err(Error::UsedUp(_, decision)) => decision,
            _ => return,
        };
        let (counts, one): (fn(&LimitStatus) -> bool, _) = match decision.allowed {
            true => (LimitStatus::would_refuse, Refused::SHADOWED),
            false => (LimitStatus::refuses, Refused::REFUSED),
        };
        let mut buckets = BTreeMap::<BucketId, BTreeSet<&Name>>::new();
        for status in decision.limits.iter().filter(|status| counts(status)) {
            let bucket = BucketId {
                namespace: namespace.clone(),
                entity: status.entity.clone(),
                resource: status.resource.clone(),
            };
            buckets.entry(bucket).or_default().insert(&status.name);
        }
        for (bucket, limits) in buckets {
            let mut state = lock(&self.0);
            let held = state.held.get_or_insert_with(|| Held {
                since: now,
                ranking: Ranking::default(),
            });
            let tally = held.ranking.count(bucket);
            for limit in limits {
                *tally.entry(limit.clone()).or_default() += one;
            }
        }
    }

    /// Takes the counts that are due, as the sheets to [`store`].
    pub fn take_due(&self, instance: &Instance, now: Time) -> Vec<RefusalSheet> {
        self.take_if(instance, |held| held.is_due(now))
    }

    pub fn take_all(&self, instance: &Instance) -> Vec<RefusalSheet> {
        self.take_if(instance, |_| true)
    }

    fn take_if(
        &self,
        instance: &Instance,
        wanted: impl FnOnce(&mut Held) -> bool,
    ) -> Vec<RefusalSheet> {
        let mut state = lock(&self.0);
        let Some(held) = state.held.take_if(wanted) else {
            return vec![];
        };
        let minute = held.since.start_of_minute();
        state.sheets.retain(|_, sheet| sheet.minute == minute);
        let mut due = vec![];
        for (namespace, fresh) in held.into_sheets(instance) {
            let latest = state.sheets.get(&namespace);
            let extended = latest.and_then(|latest| latest.extended_by(&fresh));
            let sheet = extended.unwrap_or(fresh);
            state.sheets.insert(namespace, sheet.clone());
            due.push(sheet);
        }
        due
    }
}

impl Held {
    /// A clock that steps back must not hold the counts for longer.
    fn is_due(&self, now: Time) -> bool {
        (now - self.since).abs() >= HELD_MS || now.start_of_minute() > self.since.start_of_minute()
    }

    fn into_sheets(self, instance: &Instance) -> BTreeMap<Namespace, RefusalSheet> {
        let mut sheets = BTreeMap::new();
        for (bucket, _, limits) in self.ranking.top(STORED) {
            let sheet = sheets
                .entry(bucket.namespace.clone())
                .or_insert_with(|| RefusalSheet {
                    namespace: bucket.namespace,
                    minute: self.since.start_of_minute(),
                    id: instance.random(u64::MAX),
                    counts: Default::default(),
                });
            for (limit, count) in limits {
                sheet
                    .counts
                    .add(&bucket.entity, &bucket.resource, &limit, count);
            }
        }
        sheets
    }
}

/// Tries each sheet once, for a quarter of the deadline. A failure is logged, and loses nothing but counts.
pub(crate) async fn store(instance: &Instance, sheets: Vec<RefusalSheet>) {
    let time = instance.settings.deadline / 4;
    let writes = sheets
        .iter()
        .map(|sheet| Box::pin(instance.store.put_refusals(sheet)));
    let cause = match timeout(time, join_all(writes)).await {
        Ok(outcomes) => match outcomes.into_iter().find_map(Result::err) {
            Some(error) => error.to_string(),
            None => return,
        },
        Err(_) => format!("DynamoDB did not answer within {time:?}"),
    };
    tracing::warn!(event = "refusals-unstored", cause);
}
