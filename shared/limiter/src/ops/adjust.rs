//! Changes to buckets that cannot be refused, and apply together and exactly once: settlements, resets and top-ups.

use futures_util::future::try_join_all;
use weir_rules::{Amounts, Count, Counts, Debits, Edit, Name, Outlook, Settlement, State};
use weir_store::{Action, Marker, Read};

use super::transaction::{Commit, Transaction};
use crate::bucket::regroup::Frozen;
use crate::bucket::retry::Retries;
use crate::bucket::{Bucket, Needs, PlannedWrite, Sent, regroup, scaling};
use crate::context::Context;
use crate::error::Error;

enum Change {
    Settle(Settlement),
    Edit(Box<PlanEdit>),
}

/// Makes an edit from where the bucket stands, with the answer that the edit's repeats are to get.
pub(crate) type PlanEdit = dyn Fn(&Bucket, &Outlook) -> Result<(Edit, String), Error> + Send + Sync;

pub(crate) enum Adjusted {
    Applied,
    /// Nothing was applied, because an earlier call left this marker.
    Repeated(Marker),
}

/// A change to one bucket.
pub(crate) struct Adjustment {
    bucket: Bucket,
    change: Change,
    /// What it adds to the usage counters.
    counts: Counts,
    /// How much it moves, either way.
    moved: Amounts,
    /// Kept until it is blocked: a refusal shows its state, and on any other shard that would be a guess again.
    shard: Option<u8>,
    retries: Retries,
    /// What the last plan of an edit gave as its answer.
    reply: Option<String>,
    /// A regroup that waits for the transaction to publish it, with the change in its next state.
    frozen: Option<Frozen>,
}

impl Adjustment {
    pub fn settling(
        bucket: Bucket,
        settlement: Settlement,
        counts: Counts,
        shard: Option<u8>,
    ) -> Self {
        let size =
            |(unit, count): (&Name, &Count)| (unit.clone(), count.net().unsigned_abs() as u64);
        Self {
            bucket,
            change: Change::Settle(settlement),
            moved: counts.iter().map(size).collect(),
            counts,
            shard,
            retries: Retries::default(),
            reply: None,
            frozen: None,
        }
    }

    pub fn editing(bucket: Bucket, edit: Box<PlanEdit>) -> Self {
        Self {
            bucket,
            change: Change::Edit(edit),
            counts: Counts::new(),
            moved: Amounts::new(),
            shard: None,
            retries: Retries::default(),
            reply: None,
            frozen: None,
        }
    }

    /// Unless `metered`, it leaves no usage.
    pub fn metered(mut self, metered: bool) -> Self {
        if !metered {
            self.counts.clear();
        }
        self
    }

    /// How much the change moves, either way. A bucket grows only while a shard can still take that much.
    /// `None` once the whole bucket is in debt: work that is already done keeps coming, and has to go somewhere.
    fn size(&self) -> Option<Amounts> {
        let view = self.bucket.view.lock();
        let now = self.bucket.now(&view);
        let in_debt = view
            .items()
            .all(|shard| view.state(shard).is_some_and(|state| state.is_in_debt(now)));
        (!in_debt).then(|| self.moved.clone())
    }

    /// A write to one item if that can take the change, or else one that has a regroup apply it to all.
    async fn plan(&mut self) -> Result<PlannedWrite, Error> {
        loop {
            if let Some(frozen) = &self.frozen {
                return Ok(PlannedWrite {
                    write: frozen.publication(&self.bucket),
                    state: frozen.next.clone(),
                    debits: Debits::default(),
                    version: None,
                });
            }
            if let Some(planned) = self.plan_on_one_item().await? {
                return Ok(planned);
            }
            regroup::prepare(&mut self.bucket, Needs::ROLLED).await?;
            let edits = match &self.change {
                Change::Settle(renewal) if renewal.renewed.is_some() => {
                    self.frozen = Box::pin(freeze_and_renew(&mut self.bucket, renewal)).await?;
                    continue;
                }
                Change::Settle(settlement) => Edit::settling(settlement),
                Change::Edit(plan_edit) => {
                    self.bucket.read_whole(Read::Consistent).await?;
                    if !self
                        .bucket
                        .is_ready(&self.bucket.view.lock(), Needs::ROLLED)
                    {
                        continue;
                    }
                    let (edit, reply) = plan_edit(&self.bucket, &self.bucket.outlook())?;
                    if edit.takes_credit_back() {
                        let frozen = Box::pin(freeze_and_edit(&mut self.bucket, plan_edit)).await?;
                        (self.frozen, self.reply) = frozen.unzip();
                        continue;
                    }
                    self.reply = Some(reply);
                    vec![edit]
                }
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
            let mut shard = bucket.shard_or_any(self.shard);
            if settlement.renewed.is_some() {
                let Some(holder) = item_with_holds(bucket, settlement, shard) else {
                    return Ok(None);
                };
                shard = holder;
            }
            self.shard = shard;
            let quiet = scaling::is_quiet(bucket);
            if shard.is_some() && quiet && settlement.renewed.is_none() {
                bucket.read(&[shard], Read::Consistent).await?;
            }
            let overflow = overflow(bucket, settlement, shard);
            let tolerated = !quiet && (overflow <= scaling::TOLERATED_OVERFLOW || size.is_none());
            if overflow > 0.0 && !tolerated {
                // Reading every shard costs a fifth of sealing them, and often shows that one will do.
                bucket.refresh().await?;
                let Some(taker) = item_to_take(bucket, settlement, shard) else {
                    return Ok(None);
                };
                shard = taker;
                self.shard = taker;
            }
            let view = bucket.view.lock();
            let charge_time = bucket.charge_time(&view);
            let debits = |state: &State| settlement.debits(state, state.terms.shards, charge_time);
            if let Some(planned) = bucket.plan(&view, shard, false, &self.counts, debits) {
                let state = &planned.state;
                let is_enough = !settlement.changes_terms(state)
                    && settlement.finds_its_holds(state, state.terms.shards, planned.write.at);
                return Ok(is_enough.then_some(planned));
            }
        }
    }

    async fn recover(&mut self, planned: &PlannedWrite, sent: Option<Sent>) -> Result<(), Error> {
        if let Some(Sent::Blocked(_)) = sent {
            self.shard = None;
        }
        if let Some(Sent::Refused) = sent {
            self.frozen = None;
        }
        let on_the_root =
            self.frozen.is_some() || matches!(planned.write.action, Action::Close { .. });
        let size = self.size();
        match sent {
            // More shards would not relieve the root, and would make each regroup slower.
            Some(Sent::Blocked(error)) if on_the_root => self.bucket.cx().pause(error).await,
            Some(sent) => {
                self.retries
                    .recover(&mut self.bucket, sent, planned, size.as_ref())
                    .await
            }
            None => Ok(()),
        }
    }
}

/// Renews holds that no one item has. That cannot be left to a regroup as an edit: until the shards are sealed a hold
/// can lapse and its slot be taken, and the edit would bring it back. `None` if another regroup came first.
async fn freeze_and_renew(
    bucket: &mut Bucket,
    renewal: &Settlement,
) -> Result<Option<Frozen>, Error> {
    let Some(mut frozen) = regroup::freeze(bucket).await? else {
        return Ok(None);
    };
    let has_ended = !renewal.finds_its_holds(&frozen.next, 1, frozen.next.updated_at);
    if let Some((name, _)) = renewal
        .renewed
        .iter()
        .flatten()
        .next()
        .filter(|_| has_ended)
    {
        bucket.send_idempotent(frozen.publication(bucket)).await?;
        return Err(Error::HoldEnded(name.clone()));
    }
    Edit::Settle(renewal.clone()).apply(&mut frozen.next);
    Ok(Some(frozen))
}

/// Plans an edit once nothing more can be charged, for one that must not go beyond what is left. It gives the edit's
/// answer too, or `None` if another regroup came first.
async fn freeze_and_edit(
    bucket: &mut Bucket,
    plan_edit: &PlanEdit,
) -> Result<Option<(Frozen, String)>, Error> {
    let Some(mut frozen) = regroup::freeze(bucket).await? else {
        return Ok(None);
    };
    let outlook = Outlook::new(
        &bucket.limits,
        vec![frozen.next.clone()],
        None,
        frozen.next.updated_at,
    );
    let (edit, reply) = plan_edit(bucket, &outlook)?;
    edit.apply(&mut frozen.next);
    Ok(Some((frozen, reply)))
}

/// [`Settlement::overflow`] of a shard, by the view. A root has no siblings to share with.
fn overflow(bucket: &Bucket, settlement: &Settlement, shard: Option<u8>) -> f64 {
    let view = bucket.view.lock();
    shard
        .and(view.state(shard))
        .map_or(0.0, |state| settlement.overflow(state, bucket.now(&view)))
}

/// [`Settlement::shard_to_take`], by the view.
fn item_to_take(
    bucket: &Bucket,
    settlement: &Settlement,
    preferred: Option<u8>,
) -> Option<Option<u8>> {
    let view = bucket.view.lock();
    let preferred = preferred.unwrap_or(0).into();
    let position = settlement.shard_to_take(&view.states(), preferred, bucket.now(&view))?;
    view.items().nth(position)
}

/// An item that has all that a renewal moves: `preferred` if it can be. Any other shard would be left with more than
/// its share once the old hold lapsed.
fn item_with_holds(
    bucket: &Bucket,
    renewal: &Settlement,
    preferred: Option<u8>,
) -> Option<Option<u8>> {
    let view = bucket.view.lock();
    let now = bucket.now(&view);
    let has_holds = |state: &State| renewal.finds_its_holds(state, state.terms.shards, now);
    [preferred]
        .into_iter()
        .chain(view.items())
        .find(|shard| view.state(*shard).is_some_and(has_holds))
}

/// Makes all the adjustments in one transaction.
pub(crate) async fn apply(
    cx: &Context,
    transaction: &mut Transaction,
    mut all: Vec<Adjustment>,
) -> Result<Adjusted, Error> {
    loop {
        let planned = try_join_all(all.iter_mut().map(Adjustment::plan)).await?;
        if let Some(reply) = all
            .iter_mut()
            .find_map(|adjustment| adjustment.reply.take())
        {
            transaction.marker.reply = reply;
        }
        let writes = Vec::from_iter(
            all.iter()
                .map(|adjustment| &adjustment.bucket)
                .zip(&planned),
        );
        match transaction.commit(cx, &writes).await? {
            Commit::Applied => return Ok(Adjusted::Applied),
            Commit::Repeated(earlier) => return Ok(Adjusted::Repeated(earlier)),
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
