//! Stores each alert once, and sends it until its destination has it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use quick_cache::sync::Cache;
use tokio::time::Instant;
use weir_limiter::Limiter;
use weir_logging::Metrics;
use weir_rules::{BucketId, Crossing, State, awaited};
use weir_store::{Posted, StoreError, StoredAlert};

use super::destination::{AlertEvent, Destination, show_alert};
use super::{CONCURRENCY, detect};
use crate::deadline::run_until;
use crate::stream::{Batch, Origin};

/// What EventBridge takes in one call.
const EVENTS_A_CALL: usize = 10;

const REMEMBERED: usize = 4096;

pub(crate) struct Outbox {
    /// With none, alerts are only listed.
    pub destination: Option<Arc<dyn Destination>>,
    /// The ids of alerts that need nothing more. It only saves reads.
    done: Cache<String, ()>,
}

impl Default for Outbox {
    fn default() -> Self {
        Self {
            destination: None,
            done: Cache::new(REMEMBERED),
        }
    }
}

/// An alert, and the record that would bring it up again.
struct Found<'a> {
    bucket: &'a BucketId,
    origin: &'a Origin,
    alert: StoredAlert,
}

/// One batch's way through the outbox.
struct Pass<'a> {
    outbox: &'a Outbox,
    limiter: &'a Limiter,
    stack: &'a str,
    deadline: Instant,
    fired: u64,
    failed: Vec<Origin>,
}

impl Outbox {
    /// Gives the records that must come again, because an alert of theirs may not have left.
    pub async fn fire(
        &self,
        limiter: &Limiter,
        stack: &str,
        batch: &Batch,
        deadline: Instant,
    ) -> Vec<Origin> {
        let mut pass = Pass {
            outbox: self,
            limiter,
            stack,
            deadline,
            fired: 0,
            failed: vec![],
        };
        let found = pass.find(batch).await;
        // A few at a time, so that a batch which runs out of time has got somewhere.
        for some in found.chunks(EVENTS_A_CALL) {
            let unsent = pass.post(some).await;
            pass.send(unsent).await;
        }
        if pass.fired > 0 || !pass.failed.is_empty() {
            Metrics::new(stack, limiter.now().millis())
                .count("Alerts", pass.fired)
                .count("AlertsDelayed", pass.failed.len() as u64)
                .emit();
        }
        pass.failed
    }

    fn is_done(&self, id: &str) -> bool {
        self.done.get(id).is_some()
    }

    fn awaits_any(&self, bucket: &BucketId, shard: &State) -> bool {
        awaited(shard).any(|trigger| !self.is_done(&StoredAlert::id_of(bucket, &trigger)))
    }
}

impl Pass<'_> {
    /// Each alert that is not known to be done, once, in the order of the stream.
    async fn find<'b>(&mut self, batch: &'b Batch) -> Vec<Found<'b>> {
        let detect::Seen {
            mut crossings,
            mut sharded,
        } = detect::in_records(batch);
        sharded.retain(|bucket, (_, shard)| self.outbox.awaits_any(bucket, shard));
        let store = self.limiter.store();
        for some in Vec::from_iter(sharded).chunks(CONCURRENCY) {
            let mut reads = vec![];
            for (bucket, (_, shard)) in some {
                reads.push(run_until(
                    self.deadline,
                    detect::in_table(store, bucket, shard),
                ));
            }
            for ((bucket, (origin, _)), read) in some.iter().zip(join_all(reads).await) {
                let whole: Vec<Crossing> = self.checked(origin, read).unwrap_or_default();
                crossings.extend(whole.into_iter().map(|each| (*bucket, *origin, each)));
            }
        }
        crossings.sort_by_key(|(_, origin, _)| origin.position);
        let mut ids = BTreeSet::new();
        let mut found = vec![];
        for (bucket, origin, crossing) in crossings {
            let alert = StoredAlert::new(bucket, crossing);
            if !self.outbox.is_done(&alert.id) && ids.insert(alert.id.clone()) {
                found.push(Found {
                    bucket,
                    origin,
                    alert,
                });
            }
        }
        found
    }

    /// Stores the alerts that are new, and gives those that have yet to be sent.
    async fn post(&mut self, found: &[Found<'_>]) -> Vec<(Origin, AlertEvent)> {
        let store = self.limiter.store();
        let mut posts = vec![];
        for each in found {
            let post = store.post_alert(&each.bucket.namespace, &each.alert);
            posts.push(run_until(self.deadline, post));
        }
        let mut unsent = vec![];
        for (each, posted) in found.iter().zip(join_all(posts).await) {
            let stored = match self.checked(each.origin, posted) {
                Some(Posted::New) => {
                    self.fired += 1;
                    log_fired(each);
                    each.alert.clone()
                }
                Some(Posted::Unsent(first)) => *first,
                Some(Posted::Sent) => {
                    self.outbox.done.insert(each.alert.id.clone(), ());
                    continue;
                }
                Some(Posted::Erased) | None => continue,
            };
            let event = AlertEvent {
                stack: self.stack.into(),
                namespace: each.bucket.namespace.clone(),
                alert: show_alert(stored),
            };
            unsent.push((each.origin.clone(), event));
        }
        unsent
    }

    async fn send(&mut self, unsent: Vec<(Origin, AlertEvent)>) {
        let (origins, events): (Vec<_>, Vec<_>) = unsent.into_iter().unzip();
        let outcomes = match &self.outbox.destination {
            Some(destination) if !events.is_empty() => {
                let sending = run_until(self.deadline, destination.send(&events));
                sending.await.unwrap_or_default()
            }
            _ => vec![Ok(()); events.len()],
        };
        let mut outcomes = outcomes.into_iter();
        let store = self.limiter.store();
        let mut marks = vec![];
        for (origin, event) in origins.iter().zip(&events) {
            let id = &event.alert.id;
            match outcomes.next() {
                Some(Ok(())) => {
                    self.outbox.done.insert(id.clone(), ());
                    let mark = store.mark_alert_sent(&event.namespace, id, self.limiter.now());
                    marks.push(run_until(self.deadline, mark));
                }
                Some(Err(cause)) => self.fail(origin, &cause),
                None => self.fail(origin, "its destination did not answer in time"),
            }
        }
        // A mark that fails is no reason to ask for the record again: that could only send the alert twice.
        join_all(marks).await;
    }

    /// The result of a call to the table, which is `None` if time ran out.
    fn checked<T>(&mut self, origin: &Origin, result: Option<Result<T, StoreError>>) -> Option<T> {
        match result {
            Some(Ok(value)) => return Some(value),
            // Another try would fail alike, and hold up the records behind.
            Some(Err(cause @ StoreError::Corrupt(_))) => tracing::error!(
                event = "alert-skipped",
                sequence_number = origin.sequence_number,
                cause = %cause,
            ),
            Some(Err(cause)) => self.fail(origin, &cause.to_string()),
            None => self.fail(origin, "the batch ran out of time"),
        }
        None
    }

    /// Only the first few are logged: they come again.
    fn fail(&mut self, origin: &Origin, cause: &str) {
        if self.failed.len() < EVENTS_A_CALL {
            tracing::error!(
                event = "alert-delayed",
                sequence_number = origin.sequence_number,
                cause = format!("{cause:.500}"),
            );
        }
        self.failed.push(origin.clone());
    }
}

fn log_fired(Found { bucket, alert, .. }: &Found) {
    let trigger = &alert.crossing.trigger;
    tracing::info!(
        event = "alert",
        id = alert.id,
        namespace = &*bucket.namespace,
        entity = &*bucket.entity,
        resource = &*bucket.resource,
        limit_name = &*trigger.limit,
        threshold = %trigger.threshold,
    );
}
