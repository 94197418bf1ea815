//! Writes to several buckets in one transaction with a marker, so that they apply exactly once.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use futures_util::future::join_all;
use serde::Serialize;
use weir_rules::{Id, Namespace, Time};
use weir_store::{Action, Audit, Marked, Marker, MarkerId, StoreError, digest};

use crate::bucket::{Bucket, PlannedWrite, Sent, regroup};
use crate::context::Context;
use crate::error::Error;

/// How long an `Idempotency-Key` is remembered.
pub(crate) const KEY_LIFETIME: i64 = Time::DAY;

/// A transaction has 100 actions at most, and one is the marker.
pub(crate) const MAX_WRITES: usize = 99;

/// What came of a change that applies once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settled {
    /// The same had been applied before, so nothing changed.
    pub replayed: bool,
}

/// Makes an attempt's audit entry, which may have figures from its marker's reply.
pub(crate) type AuditOf = dyn Fn(&Marker) -> Audit + Send + Sync;

/// A change that is to apply once, however often it is asked for.
pub(crate) struct Transaction {
    id: MarkerId,
    pub marker: Marker,
    pub audit: Option<Box<AuditOf>>,
    /// The error for a different change that has the same marker.
    if_other: Error,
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

pub(crate) async fn read_marker(cx: &Context, id: &MarkerId) -> Result<Option<Marker>, Error> {
    cx.retry(|| cx.instance.store.marker(id, cx.now)).await
}

impl Transaction {
    pub fn new(
        cx: &Context,
        id: MarkerId,
        request: &impl Serialize,
        expires_at: Time,
        if_other: Error,
    ) -> Self {
        let writer = cx.instance.random(u64::MAX);
        let marker = Marker {
            digest: digest(request),
            writer,
            reply: String::new(),
            expires_at,
            is_new: false,
            replaces: None,
        };
        Self {
            id,
            marker,
            audit: None,
            if_other,
            uncertain: false,
        }
    }

    /// Known by the caller's `Idempotency-Key`, if there is one.
    pub fn keyed(
        cx: &Context,
        namespace: &Namespace,
        route: &str,
        entity: &Id,
        key: Option<&[u8]>,
        request: &impl Serialize,
    ) -> Self {
        let Some(key) = key else {
            return Self::unkeyed(cx, namespace);
        };
        let id = MarkerId::new(namespace, &[route.as_bytes(), entity.as_bytes(), key]);
        Self::new(cx, id, request, cx.now + KEY_LIFETIME, Error::KeyReused)
    }

    /// For a change that only this call's own retries can repeat.
    pub fn unkeyed(cx: &Context, namespace: &Namespace) -> Self {
        let id = MarkerId::new(namespace, &[&cx.instance.random_id()]);
        Self::new(cx, id, &(), cx.now + KEY_LIFETIME, Error::KeyReused)
    }

    /// The marker that this change, or another in its place, has left.
    pub async fn earlier(&self, cx: &Context) -> Result<Option<Marker>, Error> {
        Box::pin(read_marker(cx, &self.id)).await
    }

    /// Fails unless an earlier marker is that of this same change.
    pub fn repeats(&self, earlier: &Marker) -> Result<Settled, Error> {
        if earlier.digest == self.marker.digest {
            Ok(Settled { replayed: true })
        } else {
            Err(self.if_other.clone())
        }
    }

    /// A repeat is answered as the first was, whatever has changed since. So where the request itself is refused,
    /// this looks for an earlier marker before it gives that `error`.
    pub async fn earlier_or(&self, cx: &Context, error: Error) -> Result<Marker, Error> {
        if matches!(error, Error::Unavailable(_) | Error::InProgress) {
            return Err(error);
        }
        self.earlier(cx)
            .await?
            .filter(|marker| Some(marker.writer) != self.marker.replaces)
            .ok_or(error)
    }

    /// Takes the marker's place, so that an [uncertain](Self::uncertain) attempt can no longer apply. If one already
    /// has, it gives that marker.
    pub async fn call_off(&self, cx: &Context) -> Result<Option<Marker>, Error> {
        let mut rival = Self::new(
            cx,
            self.id.clone(),
            &(),
            self.marker.expires_at,
            Error::KeyReused,
        );
        loop {
            match rival.commit(cx, &[]).await? {
                Commit::Applied => return Ok(None),
                Commit::Repeated(marker) => {
                    return Ok(Some(marker).filter(|marker| marker.writer == self.marker.writer));
                }
                Commit::Failed(_) => {}
            }
        }
    }

    /// One attempt. Unlike a plain charge it is resent after a lost reply: the marker keeps it from applying twice.
    pub async fn commit(
        &mut self,
        cx: &Context,
        planned: &[(&Bucket, &PlannedWrite)],
    ) -> Result<Commit, Error> {
        match self.send(cx, planned).await? {
            Marked::Already(marker) if marker.writer != self.marker.writer => {
                Ok(Commit::Repeated(marker))
            }
            Marked::Applied | Marked::Already(_) => {
                join_all(
                    planned
                        .iter()
                        .map(|(bucket, write)| cx.best_effort(follow_up(bucket, write))),
                )
                .await;
                Ok(Commit::Applied)
            }
            Marked::Contended => cx
                .pause(Error::InProgress)
                .await
                .map(|()| Commit::Failed(vec![])),
            Marked::Failed(failures) => {
                let faults = planned
                    .iter()
                    .zip(failures)
                    .map(|((bucket, write), failure)| match failure? {
                        Ok(item) => Some(bucket.refused(write, item)),
                        Err(error) => Some(Sent::Blocked(error)),
                    });
                Ok(Commit::Failed(faults.collect()))
            }
        }
    }

    async fn send(
        &mut self,
        cx: &Context,
        planned: &[(&Bucket, &PlannedWrite)],
    ) -> Result<Marked, Error> {
        let writes = Vec::from_iter(planned.iter().map(|(_, planned)| &planned.write));
        let audit = self.audit.as_ref().map(|audit_of| audit_of(&self.marker));
        // Counts the attempts that were sent and never answered, which includes one that the deadline cut short.
        let unanswered = AtomicU32::new(0);
        let send = || async {
            unanswered.fetch_add(1, Relaxed);
            let outcome = cx
                .instance
                .store
                .commit(&self.id, &self.marker, &writes, audit.as_ref(), cx.now)
                .await;
            if !matches!(outcome, Err(StoreError::Unknown(_))) {
                unanswered.fetch_sub(1, Relaxed);
            }
            outcome
        };
        let outcome = cx.retry(send).await;
        self.uncertain |= unanswered.into_inner() > 0;
        outcome
    }
}

/// A transaction returns no items, so the view gets what the write should have left. If the write closed the root,
/// the regroup is finished here, or else by whoever meets it next.
async fn follow_up(bucket: &Bucket, planned: &PlannedWrite) -> Result<(), Error> {
    if !matches!(planned.write.action, Action::Close { .. }) {
        bucket
            .view
            .lock()
            .assume(planned.shard(), planned.version, planned.outcome());
        return Ok(());
    }
    bucket.read_root().await?;
    Box::pin(regroup::finish(&mut bucket.clone())).await
}
