//! Charges every bucket that a call reaches, or none.
//!
//! The charges are written in one of two ways. Directly, they go in parallel, and if one fails the others are returned.
//! In a transaction they go together with a marker, which costs several times as much, but applies exactly once.
//! A direct charge that this instance has prefetched is not written at all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::{join_all, try_join_all};
use weir_rules::{Decision, LimitStatus, Namespace, Time};
use weir_store::SigningKeys;

use super::charges::{BucketCharge, Charges};
use super::direct::{self, Way};
use super::refusal;
use super::replay::{Admission, replay};
use super::transaction::{Commit, MAX_WRITES, Transaction};
use crate::bucket::debit::Room;
use crate::bucket::{Debited, Part, Probe, Sent, debit, refund, shared_write};
use crate::context::Context;
use crate::error::Error;
use crate::lease::{Lease, LeasedBucket};
use crate::resolve::Charge;

/// What came of one round's debit of each bucket. `None` is a bucket that was short.
type Round = Vec<Result<Option<Debited>, Error>>;

/// One acquire, once its requests are resolved.
pub(super) struct ChargeLoop<'a> {
    pub cx: &'a Context,
    pub namespace: &'a Namespace,
    pub charges: Charges,
    /// `None` if the charges are written directly.
    pub transaction: Option<Transaction>,
    /// The lease without its buckets, and the keys to sign it with. An end user gets none.
    pub lease: Option<(Lease, Arc<SigningKeys>)>,
}

impl ChargeLoop<'_> {
    /// Each round refuses, or debits every bucket, or undoes what it did and goes round again.
    ///
    /// The rarer steps are boxed, since a future is as large as its largest step and every decision moves this one.
    pub async fn run(&mut self) -> Result<Decision, Error> {
        let probe = self.choose_how_to_write().await?;
        let mut times_outrun = 0;
        let mut returned = Ok(());
        loop {
            if let Some(refusal) = refusal::find(self.cx, &mut self.charges).await.transpose() {
                return Box::pin(self.refuse(refusal)).await;
            }
            returned?;
            if times_outrun > 0 {
                // A return can outlast the deadline, and spending from a batch has no wait that would notice.
                self.cx.require_time()?;
            }
            if times_outrun >= 2 {
                let outrun = Error::Overloaded("other callers kept taking the tokens first".into());
                Box::pin(self.cx.pause(outrun)).await?;
            }
            let round = self.debit_each().await;
            let all: Option<Vec<&Debited>> = round
                .iter()
                .map(|debited| debited.as_ref().ok()?.as_ref())
                .collect();
            let Some(all) = all else {
                returned = self.give_back(&round).await;
                worst_fault(round)
                    .inspect_err(|_| self.cx.may_have_charged.store(true, Relaxed))?;
                times_outrun += 1;
                continue;
            };
            if self.transaction.is_none() && all.iter().any(|debited| !debited.pending.is_empty()) {
                // One bucket's writes must apply all at once.
                returned = self.give_back(&round).await;
                self.use_a_transaction().await?;
                continue;
            }
            let admission = self.admission(&all);
            let commit = self.commit(&all, &admission).await;
            returned = match commit {
                Ok(Commit::Applied) => Ok(()),
                _ => self.give_back(&round).await,
            };
            match (commit?, &self.transaction) {
                (Commit::Failed(faults), _) => Box::pin(self.recover(&all, faults)).await?,
                (Commit::Repeated(earlier), Some(ours)) => {
                    return Box::pin(replay(self.cx, self.namespace, ours, &earlier)).await;
                }
                _ => {
                    if let Some(probe) = probe {
                        probe.pass();
                    }
                    return self.admit(admission).await;
                }
            }
        }
    }

    /// Gives the turn that other requests wait for, if this one is to try a throttled bucket.
    async fn choose_how_to_write(&mut self) -> Result<Option<Probe>, Error> {
        let way = match self.transaction {
            Some(_) => Way::InTransaction(None),
            None => direct::prepare(self.cx, &self.charges.list).await?,
        };
        let Way::InTransaction(probe) = way else {
            return Ok(None);
        };
        self.use_a_transaction().await?;
        Ok(probe)
    }

    /// A transaction returns no items, so the answer's figures come from a read.
    async fn use_a_transaction(&mut self) -> Result<(), Error> {
        if self.transaction.is_none() {
            self.transaction = Some(Transaction::unkeyed(self.cx, self.namespace));
        }
        for BucketCharge { charge, .. } in &mut self.charges.list {
            charge.prefetch = false;
        }
        let reads = self
            .charges
            .list
            .iter()
            .map(|charge| charge.bucket.refresh());
        try_join_all(reads).await.map(drop)
    }

    /// Debits every bucket in parallel. For a transaction, the writes are only planned.
    async fn debit_each(&mut self) -> Round {
        // Only a charge that is split over too many shards for the transaction takes some of its parts beforehand.
        let room = self
            .transaction
            .as_ref()
            .map(|_| MAX_WRITES / self.charges.list.len());
        let list = self.charges.list.iter_mut();
        join_all(list.map(|charge| debit_one(charge, room))).await
    }

    /// Sends the writes that are pending, if there is a transaction, with the answer that its repeats are to get.
    async fn commit(&mut self, all: &[&Debited], admission: &Admission) -> Result<Commit, Error> {
        let Some(transaction) = &mut self.transaction else {
            return Ok(Commit::Applied);
        };
        transaction.marker.reply = admission.to_stored()?;
        transaction.marker.is_new = admission.is_new;
        let mut pending = vec![];
        for (charge, debited) in self.charges.list.iter().zip(all) {
            pending.extend(
                debited
                    .pending
                    .iter()
                    .map(|planned| (&charge.bucket, planned)),
            );
        }
        Box::pin(transaction.commit(self.cx, &pending)).await
    }

    /// Gets each bucket whose write failed the transaction ready for another try.
    async fn recover(&mut self, all: &[&Debited], faults: Vec<Option<Sent>>) -> Result<(), Error> {
        let mut faults = faults.into_iter();
        let mut recoveries = vec![];
        for (
            BucketCharge {
                charge,
                bucket,
                retries,
            },
            debited,
        ) in self.charges.list.iter_mut().zip(all)
        {
            let own = Vec::from_iter(
                debited
                    .pending
                    .iter()
                    .filter_map(|planned| Some((planned, faults.next()??))),
            );
            if let Some((planned, sent)) = own.into_iter().next() {
                recoveries.push(retries.recover_charge(
                    bucket,
                    sent,
                    planned,
                    charge.amounts_to_debit(),
                ));
            }
        }
        try_join_all(recoveries).await.map(drop)
    }

    /// Returns whatever a round has applied, unless a transaction that needs it may yet apply.
    async fn give_back(&self, round: &Round) -> Result<(), Error> {
        if self
            .transaction
            .as_ref()
            .is_some_and(|transaction| transaction.uncertain)
        {
            return Ok(());
        }
        let returns = self
            .charges
            .list
            .iter()
            .zip(round)
            .filter_map(|(charge, debited)| {
                let debited = debited.as_ref().ok()?.as_ref()?;
                let counted = debited.pending.is_empty().then_some(charge.charge.usage());
                Some(refund::give_back(&charge.bucket, &debited.applied, counted))
            });
        join_all(returns).await.into_iter().collect()
    }

    fn admission(&self, all: &[&Debited]) -> Admission {
        let mut decision = Decision {
            allowed: true,
            checked_at: self.cx.now,
            policy_revision: self.charges.policy_revision,
            ..Decision::default()
        };
        let mut buckets = vec![];
        let mut receipts = BTreeMap::new();
        let mut unmetered = BTreeSet::new();
        for (charge, debited) in self.charges.list.iter().zip(all) {
            let Some(last) = debited.last() else { continue };
            let outlook = charge.outlook_after(debited);
            decision
                .limits
                .extend(charge.statuses(&outlook, Some(&last.debits)));
            let own = charge
                .charge
                .amounts_to_debit()
                .map(|amounts| outlook.receipts(amounts, &last.debits));
            receipts.extend(
                own.filter(|own| !own.is_empty())
                    .map(|own| (buckets.len(), own)),
            );
            unmetered.extend((!charge.charge.metered).then_some(buckets.len()));
            buckets.push(leased(&charge.charge, &last));
        }
        let is_new = decision.limits.iter().any(LimitStatus::is_new);
        let Some((lease, keys)) = &self.lease else {
            return Admission {
                decision,
                lease_id: [0; 16],
                is_new,
            };
        };
        let mut lease = Lease {
            buckets,
            ..lease.clone()
        };
        lease.extras.receipts = receipts;
        lease.extras.unmetered = unmetered;
        decision.lease = lease.sign(self.namespace, keys);
        decision.lease_expires_at = Some(Time::from_millis(lease.expires_at));
        decision.holds_end_at = lease.holds_end_at();
        Admission {
            decision,
            lease_id: lease.id,
            is_new: is_new || lease.needs_its_extras(),
        }
    }

    async fn admit(&self, planned: Admission) -> Result<Decision, Error> {
        let Some(uncertain) = self
            .transaction
            .as_ref()
            .filter(|transaction| transaction.uncertain)
        else {
            return Ok(planned.decision);
        };
        // The attempt that applied may be an earlier one, with another shard in its lease.
        let stored = uncertain
            .earlier(self.cx)
            .await?
            .and_then(|marker| Admission::from_stored(&marker.reply).ok());
        Ok(stored.unwrap_or(planned).decision)
    }

    async fn refuse(&self, refusal: Result<Decision, Error>) -> Result<Decision, Error> {
        // What ran short may have been taken by this very request, sent twice at once.
        if refusal.as_ref().err().is_none_or(Error::is_refusal)
            && let Some(transaction) = &self.transaction
            && let Some(earlier) = transaction.earlier(self.cx).await?
        {
            return replay(self.cx, self.namespace, transaction, &earlier).await;
        }
        refusal
    }
}

/// `room` is how many of its writes a transaction can take, if there is one.
async fn debit_one(one: &mut BucketCharge, room: Option<usize>) -> Result<Option<Debited>, Error> {
    if let Some(spent) = one.spend_from_batch() {
        return Ok(Some(spent));
    }
    let BucketCharge {
        charge,
        bucket,
        retries,
    } = one;
    let (amounts, usage) = (charge.amounts_to_debit(), charge.usage());
    match room {
        None => Box::pin(shared_write::apply(bucket, amounts, usage)).await,
        Some(room) => {
            Box::pin(debit::stage(
                bucket,
                amounts,
                usage,
                retries,
                Room::Transaction(room),
            ))
            .await
        }
    }
}

/// The error that a round ends in, if any. An outage can end in an unchecked admission, so a limit's "no" outranks it,
/// and so does overload.
fn worst_fault(round: Round) -> Result<(), Error> {
    if round.iter().any(|debited| matches!(debited, Ok(None))) {
        return Ok(());
    }
    let faults = round.into_iter().filter_map(Result::err);
    faults
        .min_by_key(|error| matches!(error, Error::Unavailable(_)))
        .map_or(Ok(()), Err)
}

fn leased(charge: &Charge, last: &Part) -> LeasedBucket {
    LeasedBucket {
        entity: charge.id.entity.clone(),
        resource: charge.id.resource.clone(),
        paths: charge.paths.clone(),
        charged_in: (!charge.bypassed).then_some(last.state.terms.generation),
        shard: last.shard,
    }
}
