//! Taking tokens from one bucket.

use futures_util::future::join_all;
use weir_rules::{Amounts, Counts, Debits, State, gather};

use crate::bucket::{Bucket, Plan, Sent};
use crate::{Error, pressure::Setbacks};

/// What one write took.
#[derive(Clone)]
pub(crate) struct Part {
    pub shard: Option<u8>,
    pub state: State,
    pub draws: Debits,
}

impl From<&Plan> for Part {
    fn from(plan: &Plan) -> Self {
        Self {
            shard: plan.write.place.shard,
            state: plan.state.clone(),
            draws: plan.draws,
        }
    }
}

pub(crate) struct Taken {
    /// The last is the one that counted usage.
    pub parts: Vec<Part>,
    /// That item's state just after this charge.
    pub after: State,
}

/// A charge with one write to go. Usage rides on that one, so a gather that fails halfway counts nothing.
pub(crate) struct Staged {
    /// What a gather has taken from other shards.
    pub parts: Vec<Part>,
    /// What it is still to take from them, in one transaction with the last write.
    pub unsent: Vec<Plan>,
    pub last: Plan,
}

impl Staged {
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.unsent.iter().chain([&self.last])
    }
}

impl Bucket<'_> {
    /// Charges `amounts` to every limit, or to none if one is short. Without `amounts`, it only counts usage.
    pub async fn take(
        &mut self,
        amounts: Option<&Amounts>,
        counts: &Counts,
    ) -> Result<Option<Taken>, Error> {
        let mut setbacks = Setbacks::default();
        while let Some(Staged {
            mut parts, last, ..
        }) = self.stage(amounts, counts, &mut setbacks, 0).await?
        {
            let sent = self.send(&last).await;
            if let Ok(Sent::Applied(after)) = sent {
                self.view.lock().traffic.admitted();
                parts.push((&last).into());
                return Ok(Some(Taken {
                    parts,
                    after: *after,
                }));
            }
            self.give_back(&parts, None).await;
            self.retreat(sent?, &last, &mut setbacks, amounts).await?;
        }
        Ok(None)
    }

    /// Does all of a charge but its last write. `None` if the bucket is short.
    /// Up to `room` further writes are left for the caller too.
    pub async fn stage(
        &mut self,
        amounts: Option<&Amounts>,
        counts: &Counts,
        setbacks: &mut Setbacks,
        room: usize,
    ) -> Result<Option<Staged>, Error> {
        let Some(amounts) = amounts else {
            loop {
                self.prepare_to_write(setbacks.needs(false), None).await?;
                let shard = self.shard_or_any(None);
                if let Some(last) = self.plan(&self.view.lock(), shard, false, counts, |_| {
                    Debits::default()
                }) {
                    return Ok(Some(Staged {
                        parts: vec![],
                        unsent: vec![],
                        last,
                    }));
                }
            }
        };
        loop {
            self.prepare_to_write(setbacks.needs(true), Some(amounts))
                .await?;
            if !self.outlook().fits(amounts) {
                if std::mem::take(&mut setbacks.outrun) {
                    self.back_off(amounts, None);
                }
                return Ok(None);
            }
            let mut plans = self
                .plan_take(amounts, counts, setbacks.just_seen)
                .unwrap_or_default();
            let Some(last) = plans.pop() else {
                if self.back_off(amounts, Some(self.shard_or_any(None))) {
                    return Ok(None);
                }
                self.look_closer(setbacks).await?;
                continue;
            };
            let unsent = plans.split_off(plans.len().saturating_sub(room));
            let (mut parts, mut failures) = (vec![], vec![]);
            for (sent, plan) in join_all(plans.iter().map(|plan| self.send(plan)))
                .await
                .into_iter()
                .zip(&plans)
            {
                match sent {
                    Ok(Sent::Applied(_)) => parts.push(plan.into()),
                    failure => failures.push((failure, plan)),
                }
            }
            let Some((worst, plan)) = failures.into_iter().max_by_key(|(sent, _)| sent.is_err())
            else {
                return Ok(Some(Staged {
                    parts,
                    unsent,
                    last,
                }));
            };
            self.give_back(&parts, None).await;
            self.retreat(worst?, plan, setbacks, Some(amounts)).await?;
        }
    }

    /// One write to a random shard that seems to hold the request, or else parts of a survey made in this call.
    /// A shard that was `just_seen` comes first: on any other, whether a limit is full would be a guess again.
    fn plan_take(
        &self,
        amounts: &Amounts,
        counts: &Counts,
        just_seen: Option<u8>,
    ) -> Option<Vec<Plan>> {
        let view = self.view.lock();
        let (now, count) = (self.now(&view), usize::from(view.shard_count()));
        let first = just_seen.map_or_else(
            || self.call.limiter.random(count as u64) as usize,
            usize::from,
        );
        let mut shards = view.places().skip(first).chain(view.places().take(first));
        let holds = |shard: &Option<u8>| {
            count == 1
                || view
                    .state(*shard)
                    .is_some_and(|state| state.short_of(amounts, now).is_none())
        };
        if let Some(shard) = shards.find(holds) {
            return Some(vec![
                self.plan(&view, shard, true, counts, |state| state.debits(amounts))?,
            ]);
        }
        let parts = self
            .call
            .saw(view.surveyed)
            .then(|| gather(&view.states(), amounts, now))??;
        let (last, uncounted) = (parts.len() - 1, Counts::new());
        let plan = |(position, (shard, draws)): (usize, (usize, Debits))| {
            self.plan(
                &view,
                Some(shard as u8),
                true,
                if position == last { counts } else { &uncounted },
                |_| draws,
            )
        };
        parts.into_iter().enumerate().map(plan).collect()
    }

    /// `preferred` if the bucket still has that shard, or else any item that takes charges.
    pub fn shard_or_any(&self, preferred: Option<u8>) -> Option<u8> {
        let count = self.view.lock().shard_count();
        let any = || self.call.limiter.random(count.into()) as u8;
        (count > 1).then(|| preferred.filter(|shard| *shard < count).unwrap_or_else(any))
    }
}
