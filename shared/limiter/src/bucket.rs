//! One bucket, as one call works on it.

use futures_util::future::try_join;
use weir_rules::{Amounts, BucketId, Count, Counts, Generation, Limits, Outlook, roll};
use weir_store::{Action, Place, Read, StoreError, Stored, Write, Written};

use crate::{Error, call::Call, view::SharedView};

pub(crate) struct Bucket<'a> {
    call: &'a Call<'a>,
    pub id: BucketId,
    pub limits: Limits,
    pub view: SharedView,
    /// The generation that `limits` are known to be no older than.
    confirmed: Option<Generation>,
}

impl<'a> Bucket<'a> {
    pub fn new(call: &'a Call, id: BucketId, limits: Limits) -> Self {
        Self { call, view: call.limiter.views.of(&id), id, limits, confirmed: None }
    }

    pub fn outlook(&self) -> Outlook<'_> {
        Outlook::new(&self.limits, self.view.lock().root.as_ref().map(|root| &root.state), self.call.now)
    }

    fn place(&self) -> Place {
        Place { bucket: self.id.clone(), shard: None }
    }

    pub async fn read(&self, read: Read) -> Result<Option<Stored>, Error> {
        let places = [self.place()];
        let root = self.call.retry(|| self.call.limiter.store().buckets(&places, read)).await?.pop().flatten();
        self.view.lock().see_root(root.clone(), self.call);
        Ok(root)
    }

    /// Stored terms that differ from ours may be the newer ones: reads the policy again before acting on ours.
    pub async fn confirm_limits(&mut self) -> Result<(), Error> {
        let Some(terms) = self.view.lock().root.as_ref().map(|root| root.state.terms.clone()) else { return Ok(()) };
        if terms.fingerprint != self.limits.fingerprint() && self.confirmed != Some(terms.generation) {
            let reads = try_join(
                self.call.policy(&self.id.namespace, Read::Consistent),
                self.call.entity(&self.id, Read::Consistent),
            );
            let (policy, entity) = reads.await?;
            self.limits = policy.value.policy.limits(entity.value.record.as_ref(), &self.id.resource);
            self.confirmed = Some(terms.generation);
        }
        Ok(())
    }

    /// Charges `amounts` to every limit, or to none if one is short.
    pub async fn take(&mut self, amounts: &Amounts) -> Result<bool, Error> {
        let count = |amount: &u64| Count { consumed: (*amount).into(), ..Count::default() };
        let counts: Counts = amounts.iter().map(|(unit, amount)| (unit.clone(), count(amount))).collect();
        for attempt in 1.. {
            self.confirm_limits().await?;
            let root = self.view.lock().root.clone();
            let stored = root.as_ref().map(|root| &root.state);
            let now = stored.map_or(self.call.now, |state| state.updated_at.max(self.call.now));
            if !Outlook::new(&self.limits, stored, now).fits(amounts) {
                break;
            }
            let action = match stored.filter(|state| state.is_current(&self.limits, now) && !state.has_closed_session())
            {
                Some(state) => {
                    let (steps, expires_at) = state.steps(&state.draws(amounts), now);
                    Action::Adjust { generation: state.terms.generation, steps, expires_at }
                }
                None => {
                    let mut rolled = roll(stored, &self.limits, now);
                    rolled.open_sessions();
                    let seen = root.as_ref().map(|root| (root.state.terms.generation, root.version));
                    Action::Replace { state: rolled.drawn(&rolled.draws(amounts), now), seen }
                }
            };
            let id = self.call.limiter.random(u64::MAX);
            if self.send(&Write { place: self.place(), action, counts: counts.clone(), at: now, id }).await? {
                return Ok(true);
            }
            if attempt > 3 {
                self.call.pause(Error::Overloaded("other writers kept changing the bucket".into())).await?;
            }
        }
        Ok(false)
    }

    /// Rolls the bucket, without a charge, if an edge has passed.
    pub async fn pass_edge(&mut self) -> Result<(), Error> {
        self.confirm_limits().await?;
        let root = self.view.lock().root.clone();
        if let Some(root) = root.filter(|root| root.state.terms.until <= self.call.now) {
            let state = roll(Some(&root.state), &self.limits, self.call.now);
            let (at, id) = (state.updated_at, self.call.limiter.random(u64::MAX));
            let action = Action::Replace { state, seen: Some((root.state.terms.generation, root.version)) };
            self.send(&Write { place: self.place(), action, counts: Counts::new(), at, id }).await?;
        }
        Ok(())
    }

    /// Whether a write applied. One whose outcome is unknown is never sent again.
    async fn send(&self, write: &Write) -> Result<bool, Error> {
        let store = self.call.limiter.store();
        let once = || async {
            match store.write(write).await {
                Err(unknown @ StoreError::Unknown(_)) => Ok(Err(unknown)),
                other => other.map(Ok),
            }
        };
        let (applied, item) = match self.call.retry(once).await? {
            Ok(Written::Applied(item)) => (true, Some(item)),
            Ok(Written::Refused(item)) => (false, item),
            // A read can show that the write landed, but never that it did not.
            Err(unknown) => match self.read(Read::Consistent).await? {
                Some(item) if item.writer == write.id => return Ok(true),
                _ => return Err(unknown.into()),
            },
        };
        self.view.lock().see_root(item, self.call);
        Ok(applied)
    }
}
