//! One bucket, as one call works on it: reading it, and planning and sending its writes.

use weir_rules::{
    BucketId, Closing, Counts, Debits, Edit, Generation, Guess, Limits, Outlook, State, Time, roll,
};
use weir_store::{Action, BucketItem, BucketItemId, Guard, Read, StoreError, Write, Written};

use crate::view::{SharedView, View};
use crate::{Error, call::Call, regroup::Needs};

/// Limits read this long after a generation began are no older than it, whatever the skew between clocks.
const SKEW: i64 = 5 * Time::SECOND;

#[derive(Clone)]
pub(crate) struct Bucket<'a> {
    pub call: &'a Call<'a>,
    pub id: BucketId,
    pub limits: Limits,
    /// When the limits were read, if that was done consistently.
    verified_at: Option<Time>,
    /// The stored generation after which they were read.
    confirmed: Option<Generation>,
    pub view: SharedView,
}

/// A write, and what it rests on.
pub(crate) struct Plan {
    pub write: Write,
    /// The state that `draws` are counted in.
    pub state: State,
    pub draws: Debits,
    /// The item's version in the view.
    pub version: Option<u64>,
}

impl Plan {
    /// The state that the write leaves, if the view was right.
    pub fn outcome(&self) -> State {
        self.state.debited(&self.draws, self.write.at)
    }
}

pub(crate) enum Sent {
    /// With the state that it left.
    Applied(Box<State>),
    /// The view now has the item that the condition failed on.
    Refused,
    /// Throttled or in conflict, and surely not applied.
    Blocked(StoreError),
}

impl<'a> Bucket<'a> {
    pub fn new(call: &'a Call, id: BucketId, limits: Limits, verified_at: Option<Time>) -> Self {
        Self {
            call,
            view: call.limiter.views.of(&id, limits.shards()),
            id,
            limits,
            verified_at,
            confirmed: None,
        }
    }

    /// The bucket under the rules now in force.
    pub async fn open(call: &'a Call<'a>, id: &BucketId, read: Read) -> Result<Self, Error> {
        let chain = call.chain(id, read).await?;
        let verified_at = chain.verified_at.filter(|_| !chain.is_in_doubt(0));
        Ok(Self::new(
            call,
            id.clone(),
            call.rules(&chain, 0, id).await?.limits,
            verified_at,
        ))
    }

    /// The same bucket, as another call works on it.
    pub fn within<'b>(&self, call: &'b Call<'b>) -> Bucket<'b>
    where
        'a: 'b,
    {
        Bucket {
            call,
            ..self.clone()
        }
    }

    pub fn outlook(&self) -> Outlook<'_> {
        let view = self.view.lock();
        let closing = view.root.as_ref().and_then(|root| root.closing.as_ref());
        Outlook::new(&self.limits, view.states(), closing, self.call.now)
            .backing_off(view.traffic.hold(self.call.now))
    }

    pub fn place(&self, shard: Option<u8>) -> BucketItemId {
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
        let places: Vec<_> = shards.iter().map(|shard| self.place(*shard)).collect();
        let items = self
            .call
            .retry(|| self.call.limiter.store().buckets(&places, read))
            .await?;
        let (first, mut view) = (items.first().cloned().flatten(), self.view.lock());
        shards
            .iter()
            .zip(items)
            .for_each(|(shard, item)| view.see(*shard, item, self.call));
        Ok(first)
    }

    /// Reads the whole bucket.
    pub async fn survey(&self, mut read: Read) -> Result<(), Error> {
        loop {
            let shards: Vec<_> = [None]
                .into_iter()
                .chain(self.view.lock().places().filter(Option::is_some))
                .collect();
            self.read(&shards, read).await?;
            let mut view = self.view.lock();
            if view.root_seen.is_some()
                && view
                    .places()
                    .flatten()
                    .all(|shard| view.shards.contains_key(&shard))
            {
                view.surveyed = Some(self.call.seen());
                return Ok(());
            }
            // The bucket was regrouped since it was last seen, or while it was being read.
            read = Read::Consistent;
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
        loop {
            let generation = {
                let view = self.view.lock();
                if self.is_confirmed(&view) {
                    return Ok(());
                }
                view.generation()
            };
            self.limits = Box::pin(Self::open(self.call, &self.id, Read::Consistent))
                .await?
                .limits;
            self.verified_at = None;
            self.confirmed = generation;
            self.view.lock().confirmed =
                generation.map(|generation| (generation, self.limits.fingerprint()));
        }
    }

    /// The time to write at: a slow clock never turns a bucket back.
    pub fn now(&self, view: &View) -> Time {
        view.places()
            .filter_map(|shard| view.state(shard))
            .map(|state| state.updated_at)
            .fold(self.call.now, Time::max)
    }

    /// The write that makes `draws` on one item. An unsharded bucket that is due to roll does so in the same write.
    /// `None` if another call has changed the view since [`Bucket::prepare`].
    pub fn plan(
        &self,
        view: &View,
        shard: Option<u8>,
        opening: bool,
        counts: &Counts,
        draws: impl Fn(&State) -> Debits,
    ) -> Option<Plan> {
        if !self.is_ready(
            view,
            Needs {
                opening,
                rolled: false,
            },
        ) || !view.places().any(|place| place == shard)
        {
            return None;
        }
        let now = self.now(view);
        let (stored, item) = (view.state(shard), view.item(shard));
        let usable = |state: &&State| {
            shard.is_some()
                || state.is_current(&self.limits, now) && !(opening && state.has_closed_session())
        };
        let seen = shard.map_or(view.root_seen, |shard| {
            view.shards.get(&shard).map(|(_, seen)| *seen)
        });
        let (state, guard) = match stored.filter(usable) {
            // Only a root that was read during this call may open a shard: an old one could reopen one that expired.
            Some(root) if item.is_none() && seen.is_some() && self.call.saw(view.root_seen) => {
                (root.clone(), Some(Guard::Behind))
            }
            Some(state) => (state.clone(), None),
            None => {
                let mut rolled = roll(stored, &self.limits, now);
                if opening {
                    Edit::OpenSessions.apply(&mut rolled);
                }
                (rolled, Some(Guard::unchanged(item)))
            }
        };
        let draws = draws(&state);
        let action = match guard {
            Some(guard) => Action::Replace {
                state: state.debited(&draws, now),
                guard,
                closing: None,
            },
            None => {
                let shared_rate = if self.call.limiter.settings().tuning {
                    view.traffic.expected_rate(now)
                } else {
                    0
                };
                let (steps, expires_at) = state.steps(
                    &draws,
                    now,
                    Guess {
                        shared_rate,
                        just_seen: self.call.saw(seen),
                    },
                );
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
        Some(Plan {
            write,
            state,
            draws,
            version: view.version(shard),
        })
    }

    /// The write that starts a regroup with edits.
    pub fn plan_edit(&self, edits: Vec<Edit>, counts: &Counts) -> Option<Plan> {
        let view = self.view.lock();
        let root = view.root.as_ref().filter(|_| {
            self.is_ready(
                &view,
                Needs {
                    opening: false,
                    rolled: true,
                },
            )
        })?;
        let closing = Closing {
            at: self.call.limiter.now(),
            edits,
            ..Closing::default()
        };
        let action = Action::Close {
            generation: root.state.terms.generation,
            closing,
        };
        let write = Write {
            counts: counts.clone(),
            ..self.write(None, action, self.now(&view))
        };
        Some(Plan {
            write,
            state: root.state.clone(),
            draws: Debits::default(),
            version: Some(root.version),
        })
    }

    pub fn write(&self, shard: Option<u8>, action: Action, at: Time) -> Write {
        Write {
            place: self.place(shard),
            action,
            counts: Counts::new(),
            at,
            id: self.call.limiter.random(u64::MAX),
        }
    }

    /// Sends a write that must not apply twice. If its outcome is unknown it is never sent again.
    pub async fn send(&self, plan: &Plan) -> Result<Sent, Error> {
        let (write, store) = (&plan.write, self.call.limiter.store());
        let once = || async {
            match store.write(write).await {
                Err(never_sent @ StoreError::Unreachable(_)) => Err(never_sent),
                outcome => Ok(outcome),
            }
        };
        let (applied, item) = match self.call.retry(once).await? {
            Ok(Written::Applied(item)) => (true, Some(item)),
            Ok(Written::Refused(item)) => (false, item),
            Err(error) if error.is_overload() => return Ok(Sent::Blocked(error)),
            // A read can show that the write landed, but never that it did not.
            Err(unknown @ StoreError::Unknown(_)) => {
                match self.read(&[write.place.shard], Read::Consistent).await? {
                    Some(item) if item.writer == write.id => {
                        return Ok(Sent::Applied(item.state.into()));
                    }
                    _ => return Err(unknown.into()),
                }
            }
            Err(error) => return Err(error.into()),
        };
        Ok(self.answered(plan, applied, item))
    }

    /// Takes note of the item that a write left, or that its condition failed on.
    pub fn answered(&self, plan: &Plan, applied: bool, item: Option<BucketItem>) -> Sent {
        let mut view = self.view.lock();
        if let Some(item) = item
            .as_ref()
            .filter(|item| item.version.checked_sub(applied.into()) != plan.version.or(Some(0)))
        {
            view.traffic
                .met_another_writer(item.state.updated_at, self.call.now);
        }
        let after = item
            .as_ref()
            .filter(|_| applied)
            .map(|item| item.state.clone().into());
        view.see(plan.write.place.shard, item, self.call);
        after.map_or(Sent::Refused, Sent::Applied)
    }

    /// Sends a write whose condition fails once it has applied, so that it is safe to repeat.
    pub async fn send_idempotent(&self, write: Write) -> Result<bool, Error> {
        let item = match self
            .call
            .retry(|| self.call.limiter.store().write(&write))
            .await?
        {
            Written::Applied(item) => Some(item),
            Written::Refused(item) => item,
        };
        let ours = item.as_ref().is_some_and(|item| item.writer == write.id);
        self.view.lock().see(write.place.shard, item, self.call);
        Ok(ours)
    }
}
