//! One bucket, as one call sees it: reading it, and planning and sending one write.

use weir_rules::{
    BucketId, Closing, Counts, Debits, Edit, Generation, Guess, Limits, Outlook, State, Time, roll,
};
use weir_store::{Action, BucketItem, BucketItemId, Guard, Read, StoreError, Write, Written};

use super::env::Env;
use super::view::{Seen, SharedView, View};
use super::write::{PlannedWrite, Sent};
use crate::context::Context;
use crate::error::Error;

/// Limits read this long after a generation began are no older than it, whatever the skew between clocks.
const SKEW: i64 = 5 * Time::SECOND;

#[derive(Clone)]
pub(crate) struct Bucket {
    pub env: Env,
    pub id: BucketId,
    pub limits: Limits,
    /// When the limits were read, if they are surely those of one revision.
    verified_at: Option<Time>,
    /// The stored generation after which they were read.
    confirmed: Option<Generation>,
    pub view: SharedView,
}

/// What a caller needs of a bucket before it writes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// Session quotas must be open.
    pub open_sessions: bool,
    /// A roll must be stored already, since the caller's write cannot carry it or keeps losing to other writers.
    pub rolled: bool,
}

impl Needs {
    pub const ROLLED: Self = Self {
        open_sessions: false,
        rolled: true,
    };
}

impl Bucket {
    pub fn new(env: &Env, id: BucketId, limits: Limits, verified_at: Option<Time>) -> Self {
        let view = env.views.of(&id, limits.shards());
        Self {
            env: env.clone(),
            id,
            limits,
            verified_at,
            confirmed: None,
            view,
        }
    }

    /// The bucket under the rules now in force.
    pub async fn open(env: &Env, id: &BucketId, read: Read) -> Result<Self, Error> {
        let chain = env.chain(id, read).await?;
        let limits = env
            .limits_in_force(&chain, 0, id, chain.resolve(0, &id.resource).limits)
            .await?;
        Ok(Self::new(env, id.clone(), limits, chain.verified_at(0)))
    }

    pub fn cx(&self) -> &Context {
        &self.env.cx
    }

    /// Whether the instance reacts to the rate of traffic.
    pub fn is_tuned(&self) -> bool {
        self.cx().instance.settings.tuning
    }

    /// Where the bucket stands, by the view.
    pub fn outlook(&self) -> Outlook<'_> {
        let view = self.view.lock();
        let now = self.cx().now;
        let closing = view.root.as_ref().and_then(|root| root.closing.as_ref());
        Outlook::new(&self.limits, view.states(), closing, now)
            .backing_off(view.traffic.backing_off(now))
    }

    /// The time to write at: a slow clock never turns a bucket back.
    pub fn now(&self, view: &View) -> Time {
        let states = view.items().filter_map(|shard| view.state(shard));
        states
            .map(|state| state.updated_at)
            .fold(self.cx().now, Time::max)
    }

    /// The time that a charge made now starts to lapse from. The call's own can be most of a deadline old.
    pub fn charge_time(&self, view: &View) -> Time {
        self.now(view).max(self.cx().instance.now())
    }

    /// `preferred` if the bucket still has that shard, or else any item that takes charges.
    pub fn shard_or_any(&self, preferred: Option<u8>) -> Option<u8> {
        let count = self.view.lock().shard_count();
        let any = || self.cx().instance.random(count.into()) as u8;
        (count > 1).then(|| preferred.filter(|shard| *shard < count).unwrap_or_else(any))
    }

    fn item_id(&self, shard: Option<u8>) -> BucketItemId {
        BucketItemId {
            bucket: self.id.clone(),
            shard,
        }
    }

    /// Reads items into the view, and gives the first.
    pub async fn read(
        &self,
        shards: &[Option<u8>],
        read: Read,
    ) -> Result<Option<BucketItem>, Error> {
        let cx = self.cx();
        let ids = Vec::from_iter(shards.iter().map(|shard| self.item_id(*shard)));
        let items = cx.retry(|| cx.instance.store.buckets(&ids, read)).await?;
        let first = items.first().cloned().flatten();
        let mut view = self.view.lock();
        for (shard, item) in shards.iter().zip(items) {
            view.see(*shard, item, cx);
        }
        Ok(first)
    }

    pub async fn read_root(&self) -> Result<Option<BucketItem>, Error> {
        self.read(&[None], Read::Consistent).await
    }

    /// Reads the root and every shard.
    pub async fn read_whole(&self, mut read: Read) -> Result<(), Error> {
        loop {
            let shards = self.view.lock().items().filter(Option::is_some);
            self.read(&Vec::from_iter([None].into_iter().chain(shards)), read)
                .await?;
            let mut view = self.view.lock();
            if view.root_seen.is_some()
                && view
                    .items()
                    .flatten()
                    .all(|shard| view.shards.contains_key(&shard))
            {
                view.whole_seen = Some(Seen::by(self.cx()));
                return Ok(());
            }
            // The bucket was regrouped since it was last seen, or while it was being read.
            read = Read::Consistent;
        }
    }

    /// Reads the whole bucket, unless this call already has.
    pub async fn refresh(&self) -> Result<(), Error> {
        let is_fresh = self.view.lock().is_fresh(self.cx());
        if is_fresh {
            Ok(())
        } else {
            self.read_whole(Read::Consistent).await
        }
    }

    /// Whether the bucket has stored terms that our limits did not give.
    pub fn has_other_terms(&self) -> bool {
        self.view
            .lock()
            .state(None)
            .is_some_and(|state| !self.limits.gave(&state.terms))
    }

    /// Whether our limits may replace the stored terms. A roll is permanent, so they must be no older than those, and
    /// no mixture of two revisions.
    pub fn is_confirmed(&self, view: &View) -> bool {
        view.state(None).is_none_or(|State { terms, .. }| {
            self.limits.gave(terms)
                || self.verified_at.is_some_and(|at| at >= terms.since + SKEW)
                || self.confirmed == Some(terms.generation)
                || view.confirmed == Some((terms.generation, self.limits.fingerprint()))
        })
    }

    /// Reads the whole chain consistently, unless our limits are confirmed already.
    pub async fn confirm_limits(&mut self) -> Result<(), Error> {
        while !self.is_confirmed(&self.view.lock()) {
            let generation = self.view.lock().generation();
            self.limits = Box::pin(Self::open(&self.env, &self.id, Read::Consistent))
                .await?
                .limits;
            self.verified_at = None;
            self.confirmed = generation;
            self.view.lock().confirmed =
                generation.map(|generation| (generation, self.limits.fingerprint()));
        }
        Ok(())
    }

    /// Whether the view has a generation that takes charges, or an unsharded root that can roll with the charge.
    pub fn is_ready(&self, view: &View, needs: Needs) -> bool {
        let can_roll = self.limits.shards() == 1 && view.shard_count() == 1 && !needs.rolled;
        view.root.as_ref().map_or(can_roll, |root| {
            let takes_charges =
                self.takes_charges(&root.state, needs.open_sessions, self.now(view));
            root.closing.is_none() && (takes_charges || can_roll && self.is_confirmed(view))
        })
    }

    fn takes_charges(&self, state: &State, open_sessions: bool, now: Time) -> bool {
        state.is_current(&self.limits, now) && !(open_sessions && state.has_closed_session())
    }

    /// The write that makes `debits` on one item. An unsharded bucket that is due to roll does so in the same write.
    /// `None` if the view is not [ready](Bucket::is_ready), as when another call has changed it.
    pub fn plan(
        &self,
        view: &View,
        shard: Option<u8>,
        open_sessions: bool,
        counts: &Counts,
        debits: impl Fn(&State) -> Debits,
    ) -> Option<PlannedWrite> {
        if !self.is_ready(
            view,
            Needs {
                open_sessions,
                rolled: false,
            },
        ) || !view.items().any(|item| item == shard)
        {
            return None;
        }
        let now = self.now(view);
        let (state, guard) = self.state_to_charge(view, shard, open_sessions, now);
        let debits = debits(&state);
        let action = match guard {
            Some(guard) => Action::Replace {
                state: state.debited(&debits, now),
                guard,
                closing: None,
            },
            None => {
                let guess = Guess {
                    shared_rate: if self.is_tuned() {
                        view.traffic.expected_rate(now)
                    } else {
                        0
                    },
                    just_seen: view
                        .seen(shard)
                        .is_some_and(|seen| seen.is_fresh(self.cx())),
                };
                let (steps, expires_at) = state.steps(&debits, now, guess);
                Action::Adjust {
                    generation: state.terms.generation,
                    steps,
                    expires_at,
                }
            }
        };
        let write = Write {
            counts: counts.clone(),
            ..self.write(shard, action, now)
        };
        Some(PlannedWrite {
            write,
            state,
            debits,
            version: view.version(shard),
        })
    }

    /// The state that a charge counts in. With a guard, the item does not have it yet, and the write must store it.
    fn state_to_charge(
        &self,
        view: &View,
        shard: Option<u8>,
        open_sessions: bool,
        now: Time,
    ) -> (State, Option<Guard>) {
        let stored = view.state(shard);
        let Some(state) =
            stored.filter(|state| shard.is_some() || self.takes_charges(state, open_sessions, now))
        else {
            let mut rolled = roll(stored, &self.limits, now);
            if open_sessions {
                Edit::OpenSessions.apply(&mut rolled);
            }
            return (rolled, Some(Guard::unchanged(view.item(shard))));
        };
        let is_unopened = view.item(shard).is_none() && view.seen(shard).is_some();
        // Only a root that was read during this call may open a shard: an old one could reopen one that expired.
        (
            state.clone(),
            (is_unopened && view.has_fresh_root(self.cx())).then_some(Guard::Behind),
        )
    }

    /// The write that starts a regroup with edits.
    pub fn plan_edits(&self, edits: Vec<Edit>, counts: &Counts) -> Option<PlannedWrite> {
        let view = self.view.lock();
        let root = view
            .root
            .as_ref()
            .filter(|_| self.is_ready(&view, Needs::ROLLED))?;
        let closing = Closing {
            at: self.cx().instance.now(),
            edits,
            ..Closing::default()
        };
        let action = Action::Close {
            generation: root.state.terms.generation,
            closing,
        };
        Some(PlannedWrite {
            write: Write {
                counts: counts.clone(),
                ..self.write(None, action, self.now(&view))
            },
            state: root.state.clone(),
            debits: Debits::default(),
            version: Some(root.version),
        })
    }

    pub fn write(&self, shard: Option<u8>, action: Action, at: Time) -> Write {
        let id = self.cx().instance.random(u64::MAX);
        Write {
            item: self.item_id(shard),
            action,
            counts: Counts::new(),
            at,
            id,
        }
    }

    /// Sends a write that must not apply twice. If its outcome is unknown it is never sent again.
    pub async fn send(&self, planned: &PlannedWrite) -> Result<Sent, Error> {
        let cx = self.cx();
        let once = || async {
            match cx.instance.store.write(&planned.write).await {
                Err(never_sent @ StoreError::Unreachable(_)) => Err(never_sent),
                outcome => Ok(outcome),
            }
        };
        match cx.retry(once).await? {
            Ok(Written::Applied(item)) => {
                let after = Box::new(item.state.clone());
                self.see_reply(planned, Some(item), true);
                Ok(Sent::Applied(after))
            }
            Ok(Written::Refused(item)) => Ok(self.refused(planned, item)),
            Err(error) if error.is_overload() => Ok(Sent::Blocked(error)),
            // A read can show that the write landed, but never that it did not.
            Err(unknown @ StoreError::Unknown(_)) => {
                match self.read(&[planned.shard()], Read::Consistent).await? {
                    Some(item) if item.writer == planned.write.id => {
                        Ok(Sent::Applied(item.state.into()))
                    }
                    _ => Err(unknown.into()),
                }
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Takes note of the item that a write's condition failed on.
    pub fn refused(&self, planned: &PlannedWrite, item: Option<BucketItem>) -> Sent {
        self.see_reply(planned, item, false);
        Sent::Refused
    }

    fn see_reply(&self, planned: &PlannedWrite, item: Option<BucketItem>, applied: bool) {
        let mut view = self.view.lock();
        let expected = planned.version.unwrap_or(0).saturating_add(applied.into());
        if let Some(item) = item.as_ref().filter(|item| item.version != expected) {
            view.traffic
                .met_another_writer(item.state.updated_at, self.cx().now);
        }
        view.see(planned.shard(), item, self.cx());
    }

    /// Sends a write whose condition fails once it has applied, so that it is safe to repeat. Says whether it applied.
    pub async fn send_idempotent(&self, write: Write) -> Result<bool, Error> {
        loop {
            match self.offer_idempotent(&write).await? {
                Ok(ours) => return Ok(ours),
                Err(blocked) => self.cx().pause(blocked).await?,
            }
        }
    }

    /// The same, but it gives any throttle or conflict instead of waiting that out.
    pub async fn offer_idempotent(&self, write: &Write) -> Result<Result<bool, StoreError>, Error> {
        let cx = self.cx();
        let send = || async {
            match cx.instance.store.write(write).await {
                Err(blocked) if blocked.is_overload() => Ok(Err(blocked)),
                outcome => outcome.map(Ok),
            }
        };
        let item = match cx.retry(send).await? {
            Ok(Written::Applied(item)) => Some(item),
            Ok(Written::Refused(item)) => item,
            Err(blocked) => return Ok(Err(blocked)),
        };
        let ours = item.as_ref().is_some_and(|item| item.writer == write.id);
        self.view.lock().see(write.item.shard, item, cx);
        Ok(Ok(ours))
    }
}
