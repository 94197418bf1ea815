//! Changes to buckets that cannot be refused, and apply together and exactly once: settlements, resets and top-ups.

use futures_util::future::try_join_all;
use weir_rules::{Amounts, BucketId, Count, Counts, Edit, Invalid, Settlement, State};
use weir_store::{Action, Audit, Read};

use super::transaction::{Commit, Settled, Transaction};
use crate::bucket::retry::Retries;
use crate::bucket::{Bucket, Env, Needs, PlannedWrite, Sent, regroup, scaling};
use crate::context::Context;
use crate::error::Error;

/// On a bucket with traffic, one shard takes a whole settlement unless it would overflow by this part of a limit's
/// capacity. Regrouping for less would stall the bucket; the shards are levelled in time anyway.
const TOLERATED_OVERFLOW: f64 = 0.1;

enum Change {
    Settle(Settlement),
    Edit(Edit),
}

/// A change to one bucket.
pub(crate) struct Adjustment {
    bucket: Bucket,
    change: Change,
    counts: Counts,
    /// Kept until it is blocked: a refusal shows its state, and on any other shard that would be a guess again.
    shard: Option<u8>,
    retries: Retries,
}

impl Adjustment {
    pub fn settling(
        bucket: Bucket,
        settlement: Settlement,
        counts: Counts,
        shard: Option<u8>,
    ) -> Self {
        Self {
            bucket,
            change: Change::Settle(settlement),
            counts,
            shard,
            retries: Retries::default(),
        }
    }

    fn editing(bucket: Bucket, edit: Edit) -> Self {
        Self {
            bucket,
            change: Change::Edit(edit),
            counts: Counts::new(),
            shard: None,
            retries: Retries::default(),
        }
    }

    /// How much the change moves, either way. A bucket grows only while a shard can still take that much.
    /// `None` once the whole bucket is in debt: work that is already done keeps coming, and has to go somewhere.
    fn size(&self) -> Option<Amounts> {
        let view = self.bucket.view.lock();
        let now = self.bucket.now(&view);
        let in_debt = view
            .items()
            .all(|shard| view.state(shard).is_some_and(|state| state.is_in_debt(now)));
        let size = |count: &Count| count.net().unsigned_abs() as u64;
        (!in_debt).then(|| {
            self.counts
                .iter()
                .map(|(unit, count)| (unit.clone(), size(count)))
                .collect()
        })
    }

    /// A write to one item if that can take the change, or else one that has a regroup apply it to all.
    async fn plan(&mut self) -> Result<PlannedWrite, Error> {
        loop {
            if let Some(planned) = self.plan_on_one_item().await? {
                return Ok(planned);
            }
            regroup::prepare(&mut self.bucket, Needs::ROLLED).await?;
            let edits = match &self.change {
                Change::Settle(settlement) => settlement
                    .corrections()
                    .into_iter()
                    .map(Edit::Correct)
                    .collect(),
                Change::Edit(edit) => vec![edit.clone()],
            };
            if let Some(planned) = self.bucket.plan_edits(edits, &self.counts) {
                return Ok(planned);
            }
        }
    }

    /// `None` if the change needs a regroup.
    async fn plan_on_one_item(&mut self) -> Result<Option<PlannedWrite>, Error> {
        let Change::Settle(settlement) = &self.change else {
            return Ok(None);
        };
        loop {
            let size = self.size();
            let bucket = &mut self.bucket;
            scaling::prepare_to_write(bucket, self.retries.needs(false), size.as_ref()).await?;
            let shard = bucket.shard_or_any(self.shard);
            self.shard = shard;
            let quiet = scaling::is_quiet(bucket);
            if shard.is_some() && quiet {
                bucket.read(&[shard], Read::Consistent).await?;
            }
            let view = bucket.view.lock();
            let overflow = shard
                .and(view.state(shard))
                .map_or(0.0, |state| settlement.overflow(state, bucket.now(&view)));
            let tolerated = !quiet && (overflow <= TOLERATED_OVERFLOW || size.is_none());
            if overflow > 0.0 && !tolerated {
                return Ok(None);
            }
            let debits = |state: &State| settlement.debits(state, state.terms.shards);
            if let Some(planned) = bucket.plan(&view, shard, false, &self.counts, debits) {
                return Ok(
                    Some(planned).filter(|planned| !settlement.changes_terms(&planned.state))
                );
            }
        }
    }

    async fn recover(&mut self, planned: &PlannedWrite, sent: Option<Sent>) -> Result<(), Error> {
        if let Some(Sent::Blocked(_)) = sent {
            self.shard = None;
        }
        let size = self.size();
        match sent {
            // More shards would not relieve the root, and would make each regroup slower.
            Some(Sent::Blocked(error)) if matches!(planned.write.action, Action::Close { .. }) => {
                self.bucket.cx().pause(error).await
            }
            Some(sent) => {
                self.retries
                    .recover(&mut self.bucket, sent, planned, size.as_ref())
                    .await
            }
            None => Ok(()),
        }
    }
}

/// Makes all the adjustments in one transaction.
pub(crate) async fn apply(
    cx: &Context,
    mut transaction: Transaction,
    mut all: Vec<Adjustment>,
) -> Result<Settled, Error> {
    loop {
        let planned = try_join_all(all.iter_mut().map(Adjustment::plan)).await?;
        let writes = Vec::from_iter(
            all.iter()
                .map(|adjustment| &adjustment.bucket)
                .zip(&planned),
        );
        match transaction.commit(cx, &writes).await? {
            Commit::Applied => return Ok(Settled { replayed: false }),
            Commit::Repeated(earlier) => return transaction.repeats(&earlier),
            Commit::Failed(faults) => {
                let failed = all.iter_mut().zip(&planned).zip(faults);
                try_join_all(
                    failed.map(|((adjustment, planned), sent)| adjustment.recover(planned, sent)),
                )
                .await?;
            }
        }
    }
}

/// Makes an operator's change to every shard of a bucket, in one transaction with its audit entry.
pub(crate) async fn edit(
    env: &Env,
    id: &BucketId,
    edit: Edit,
    key: Option<&[u8]>,
    audit: Audit,
) -> Result<Settled, Error> {
    let cx = &*env.cx;
    let mut transaction = Transaction::keyed(
        cx,
        &id.namespace,
        "edit",
        &id.entity,
        key,
        &(&id.resource, &edit),
    );
    transaction.audit = Some(audit);
    match open_to_edit(env, id, &edit).await {
        Ok(bucket) => apply(cx, transaction, vec![Adjustment::editing(bucket, edit)]).await,
        Err(error) if key.is_some() => transaction.repeated_or(cx, error).await,
        Err(error) => Err(error),
    }
}

/// The bucket, if it has the limits that an edit names.
async fn open_to_edit(env: &Env, id: &BucketId, edit: &Edit) -> Result<Bucket, Error> {
    let bucket = Bucket::open(env, id, Read::Consistent).await?;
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
