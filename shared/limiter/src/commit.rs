//! Writes to several buckets in one transaction with a marker, so that they apply exactly once.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::future::join_all;
use serde::Serialize;
use weir_rules::{Id, Namespace, Time};
use weir_store::{Action, Audit, Marked, Marker, MarkerId, Read, StoreError, digest};

use crate::bucket::{Bucket, Plan, Sent};
use crate::{Error, Settled, call::Call};

/// How long an `Idempotency-Key` is remembered.
pub(crate) const KEY_LIFETIME: i64 = Time::DAY;

/// A change that is to apply once, however often it is asked for.
pub(crate) struct Once {
    pub id: MarkerId,
    pub marker: Marker,
    pub audit: Option<Audit>,
    /// An attempt's outcome was never learnt, so it may yet apply.
    pub uncertain: bool,
}

pub(crate) enum Commit {
    Applied,
    /// An earlier call left this marker.
    Repeated(Marker),
    /// Nothing was applied. For each write that was at fault, why.
    Failed(Vec<Option<Sent>>),
}

impl Once {
    pub fn repeats(&self, earlier: &Marker, if_other: Error) -> Result<Settled, Error> {
        if earlier.digest == self.marker.digest {
            Ok(Settled { replayed: true })
        } else {
            Err(if_other)
        }
    }
}

impl Call<'_> {
    /// Known by the caller's `Idempotency-Key`, or without one by an id that only this call's own retries have.
    pub fn keyed(
        &self,
        namespace: &Namespace,
        route: &str,
        entity: &Id,
        key: Option<&[u8]>,
        request: &impl Serialize,
    ) -> Once {
        let id = match key {
            Some(key) => MarkerId::new(namespace, &[route.as_bytes(), entity.as_bytes(), key]),
            None => MarkerId::new(namespace, &[&self.limiter.random_id()]),
        };
        self.once(id, digest(request), self.now + KEY_LIFETIME)
    }

    pub fn once(&self, id: MarkerId, digest: String, expires_at: Time) -> Once {
        let marker = Marker {
            digest,
            writer: self.limiter.random(u64::MAX),
            reply: String::new(),
            expires_at,
        };
        Once {
            id,
            marker,
            audit: None,
            uncertain: false,
        }
    }

    pub async fn marker(&self, id: &MarkerId) -> Result<Option<Marker>, Error> {
        self.retry(|| self.limiter.store().marker(id, self.now))
            .await
    }

    /// A repeat is answered as the first was, whatever has changed since. So where the request itself is refused,
    /// this looks for the marker of an earlier one before it gives that `error`.
    pub async fn repeated_or(
        &self,
        error: Error,
        once: &Once,
        if_other: Error,
    ) -> Result<Settled, Error> {
        if matches!(error, Error::Unavailable(_)) {
            return Err(error);
        }
        once.repeats(&self.marker(&once.id).await?.ok_or(error)?, if_other)
    }

    /// One attempt. Unlike a plain charge it is resent after a lost reply: the marker keeps it from applying twice.
    pub async fn commit(
        &self,
        once: &mut Once,
        plans: &[(&Bucket<'_>, &Plan)],
    ) -> Result<Commit, Error> {
        let (store, writes) = (
            self.limiter.store(),
            Vec::from_iter(plans.iter().map(|(_, plan)| &plan.write)),
        );
        // Counts the attempts that were sent and never answered, which includes one that the deadline cut short.
        let unanswered = AtomicU32::new(0);
        let send = || async {
            unanswered.fetch_add(1, Relaxed);
            let outcome = store
                .commit(
                    &once.id,
                    &once.marker,
                    &writes,
                    once.audit.as_ref(),
                    self.now,
                )
                .await;
            unanswered.fetch_sub(
                (!matches!(outcome, Err(StoreError::Unknown(_)))).into(),
                Relaxed,
            );
            outcome
        };
        let outcome = self.retry(send).await;
        once.uncertain |= unanswered.into_inner() > 0;
        match outcome? {
            Marked::Already(marker) if marker.writer != once.marker.writer => {
                Ok(Commit::Repeated(marker))
            }
            Marked::Applied | Marked::Already(_) => {
                join_all(
                    plans
                        .iter()
                        .map(|(bucket, plan)| self.best_effort(bucket.committed(plan))),
                )
                .await;
                Ok(Commit::Applied)
            }
            Marked::Contended => self
                .pause(Error::InProgress)
                .await
                .map(|()| Commit::Failed(vec![])),
            Marked::Failed(failures) => {
                let sent = |((bucket, plan), failure): (&(&Bucket, &Plan), Option<_>)| {
                    Some(Result::map_or_else(failure?, Sent::Blocked, |item| {
                        bucket.answered(plan, false, item)
                    }))
                };
                Ok(Commit::Failed(
                    plans.iter().zip(failures).map(sent).collect(),
                ))
            }
        }
    }
}

impl Bucket<'_> {
    /// A transaction returns no items, so the view gets what the write should have left. If the write closed the
    /// root, the regroup is finished here, or else by whoever meets it next.
    async fn committed(&self, plan: &Plan) -> Result<(), Error> {
        if !matches!(plan.write.action, Action::Close { .. }) {
            self.view
                .lock()
                .assume(plan.write.place.shard, plan.version, plan.outcome());
            return Ok(());
        }
        self.read(&[None], Read::Consistent).await?;
        self.clone().finish().await
    }
}
