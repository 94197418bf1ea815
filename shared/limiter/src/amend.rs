//! Changes to buckets that cannot be refused, and apply together and exactly once.

use futures_util::future::BoxFuture;
use futures_util::future::try_join_all;
use weir_rules::{Amounts, BucketId, Count, Counts, Edit, Invalid, Settlement, State};
use weir_store::{Action, Audit, Read};

use crate::bucket::{Bucket, Plan, Sent};
use crate::commit::{Commit, Once};
use crate::{Error, Limiter, Settled, call::Call, pressure::Setbacks, regroup::Needs};

/// On a bucket with traffic, one shard takes a whole correction unless it would overflow by this part of a limit's
/// capacity. Regrouping for less would stall the bucket; the shards are levelled in time anyway.
const TOLERATED_OVERFLOW: f64 = 0.1;

enum Change {
    Settle(Settlement),
    Edit(Edit),
}

pub(crate) struct Amendment<'a> {
    bucket: Bucket<'a>,
    change: Change,
    counts: Counts,
    /// Kept until it is blocked: a refusal shows its state, and on any other shard that would be a guess again.
    shard: Option<u8>,
    setbacks: Setbacks,
}

impl<'a> Amendment<'a> {
    pub fn settling(
        bucket: Bucket<'a>,
        settlement: Settlement,
        counts: Counts,
        shard: Option<u8>,
    ) -> Self {
        Self {
            bucket,
            change: Change::Settle(settlement),
            counts,
            shard,
            setbacks: Setbacks::default(),
        }
    }

    fn editing(bucket: Bucket<'a>, edit: Edit) -> Self {
        Self {
            bucket,
            change: Change::Edit(edit),
            counts: Counts::new(),
            shard: None,
            setbacks: Setbacks::default(),
        }
    }

    /// A write to one item if that can take the change, or else one that has a regroup apply it to all.
    async fn plan(&mut self) -> Result<Plan, Error> {
        loop {
            if let Some(plan) = self.try_plan().await? {
                return Ok(plan);
            }
        }
    }

    /// How much the change moves, either way. A bucket grows only while a shard can still take that much.
    /// `None` once the whole bucket is in debt: work that is already done keeps coming, and has to go somewhere.
    fn size(&self) -> Option<Amounts> {
        let view = self.bucket.view.lock();
        let (now, size) = (self.bucket.now(&view), |count: &Count| {
            count.net().unsigned_abs() as u64
        });
        let in_debt = view
            .places()
            .all(|shard| view.state(shard).is_some_and(|state| state.is_in_debt(now)));
        (!in_debt).then(|| {
            self.counts
                .iter()
                .map(|(unit, count)| (unit.clone(), size(count)))
                .collect()
        })
    }

    async fn try_plan(&mut self) -> Result<Option<Plan>, Error> {
        let (size, bucket) = (self.size(), &mut self.bucket);
        if let Change::Settle(settlement) = &self.change {
            bucket
                .prepare_to_write(self.setbacks.needs(false), size.as_ref())
                .await?;
            let (shard, quiet) = (bucket.shard_or_any(self.shard), bucket.is_quiet());
            self.shard = shard;
            if shard.is_some() && quiet {
                bucket.read(&[shard], Read::Consistent).await?;
            }
            let view = bucket.view.lock();
            let overflow = shard
                .and(view.state(shard))
                .map_or(0.0, |state| settlement.overflow(state, bucket.now(&view)));
            if overflow == 0.0 || !quiet && (overflow <= TOLERATED_OVERFLOW || size.is_none()) {
                let draws = |state: &State| settlement.debits(state, state.terms.shards);
                let plan = bucket.plan(&view, shard, false, &self.counts, draws);
                if plan
                    .as_ref()
                    .is_none_or(|plan| !settlement.changes_terms(&plan.state))
                {
                    return Ok(plan);
                }
            }
        }
        bucket
            .prepare(Needs {
                rolled: true,
                ..Needs::default()
            })
            .await?;
        let edits = match &self.change {
            Change::Settle(settlement) => settlement
                .corrections()
                .into_iter()
                .map(Edit::Correct)
                .collect(),
            Change::Edit(edit) => vec![edit.clone()],
        };
        Ok(bucket.plan_edit(edits, &self.counts))
    }

    async fn recover(&mut self, plan: &Plan, sent: Option<Sent>) -> Result<(), Error> {
        if let Some(Sent::Blocked(_)) = sent {
            self.shard = None;
        }
        let size = self.size();
        match sent {
            // More shards would not relieve the root, and would make each regroup slower.
            Some(Sent::Blocked(error)) if matches!(plan.write.action, Action::Close { .. }) => {
                self.bucket.call.pause(error).await
            }
            Some(sent) => {
                self.bucket
                    .recover(sent, plan, &mut self.setbacks, size.as_ref())
                    .await
            }
            None => Ok(()),
        }
    }
}

impl Limiter {
    /// Makes an operator's change to every shard of a bucket, in one transaction with its audit entry.
    pub fn edit<'a>(
        &'a self,
        id: &'a BucketId,
        edit: Edit,
        idempotency_key: Option<&'a [u8]>,
        audit: Audit,
    ) -> BoxFuture<'a, Result<Settled, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            call.run(async {
                let once = call.keyed(
                    &id.namespace,
                    "edit",
                    &id.entity,
                    idempotency_key,
                    &(&id.resource, &edit),
                );
                match call.editable(id, &edit).await {
                    Ok(bucket) => {
                        let once = Once {
                            audit: Some(audit),
                            ..once
                        };
                        call.amend(
                            once,
                            vec![Amendment::editing(bucket, edit)],
                            Error::KeyReused,
                        )
                        .await
                    }
                    Err(error) if idempotency_key.is_some() => {
                        call.repeated_or(error, &once, Error::KeyReused).await
                    }
                    Err(error) => Err(error),
                }
            })
            .await
        })
    }
}

impl<'a> Call<'a> {
    /// The bucket, if it has the limits that an edit names.
    async fn editable(&'a self, id: &BucketId, edit: &Edit) -> Result<Bucket<'a>, Error> {
        let bucket = Bucket::open(self, id, Read::Consistent).await?;
        let names = Vec::from_iter(bucket.limits.iter().map(|named| &*named.name));
        if names.is_empty() {
            let BucketId {
                namespace,
                entity,
                resource,
            } = id.clone();
            return Err(Error::NoPolicy {
                namespace,
                entity,
                resource,
            });
        }
        if let Some(name) = edit.limits().iter().find(|name| !names.contains(&&***name)) {
            let problem = format!("is not a limit of this bucket: it has {}", names.join(", "));
            return Err(Invalid::value(name, problem).into());
        }
        Ok(bucket)
    }

    /// Fails with `if_other` if the marker is that of a different change.
    pub async fn amend(
        &self,
        mut once: Once,
        mut amendments: Vec<Amendment<'_>>,
        if_other: Error,
    ) -> Result<Settled, Error> {
        loop {
            let plans = try_join_all(amendments.iter_mut().map(Amendment::plan)).await?;
            let writes: Vec<_> = amendments
                .iter()
                .map(|amendment| &amendment.bucket)
                .zip(&plans)
                .collect();
            match self.commit(&mut once, &writes).await? {
                Commit::Applied => return Ok(Settled { replayed: false }),
                Commit::Repeated(marker) => return once.repeats(&marker, if_other),
                Commit::Failed(faults) => {
                    let failed = amendments.iter_mut().zip(&plans).zip(faults);
                    try_join_all(
                        failed.map(|((amendment, plan), sent)| amendment.recover(plan, sent)),
                    )
                    .await?;
                }
            }
        }
    }
}
