//! Returning what a refused request took. A fault here costs only that request's own tokens.

use futures_util::future::join_all;
use weir_rules::{Counts, Debits};

use crate::Error;
use crate::bucket::{Bucket, Sent};
use crate::{pressure::Setbacks, take::Part};

impl Bucket<'_> {
    /// Returns the parts of one charge, and takes back its `counts`.
    pub async fn give_back(&self, parts: &[Part], counts: Option<&Counts>) {
        let counts = counts
            .into_iter()
            .flatten()
            .map(|(unit, count)| (unit.clone(), count.reversed()))
            .collect();
        if !parts.is_empty() {
            let call = self.call.for_returning();
            let _ = Box::pin(self.within(&call).return_all(parts.to_vec(), counts)).await;
        }
    }

    async fn return_all(&self, mut parts: Vec<Part>, mut counts: Counts) -> Result<(), Error> {
        while !parts.is_empty() {
            let uncounted = Counts::new();
            let give = |(position, part)| {
                self.clone()
                    .return_one(part, if position == 0 { &counts } else { &uncounted })
            };
            let outcomes = join_all(parts.iter().enumerate().map(give)).await;
            if !matches!(outcomes[0], Ok(Returned::Overtaken)) {
                counts.clear();
            }
            let overtaken = parts
                .iter()
                .zip(outcomes)
                .filter(|(_, outcome)| matches!(outcome, Ok(Returned::Overtaken)));
            parts = self.follow(&overtaken.map(|(part, _)| part).collect::<Vec<_>>());
        }
        Ok(())
    }

    /// The same tokens, as parts of the generation that has come since. That began with level shards, so if one
    /// shard would spill them they are shared out evenly.
    fn follow(&self, overtaken: &[&Part]) -> Vec<Part> {
        let (any, view) = (self.shard_or_any(None), self.view.lock());
        let Some(state) = view.state(any).filter(|_| !overtaken.is_empty()) else {
            return vec![];
        };
        let mut total = Debits::default();
        for part in overtaken {
            let refund = state.reversal(&part.state.terms, &part.draws);
            total
                .iter_mut()
                .zip(refund)
                .for_each(|(total, draw)| total.ticks -= draw.ticks);
        }
        let shards: Vec<_> = if state.has_room_for(&total, self.now(&view)) {
            vec![any]
        } else {
            view.places().collect()
        };
        let count = shards.len() as i128;
        let part = |(position, shard): (usize, Option<u8>)| {
            let mut draws = total;
            draws
                .iter_mut()
                .for_each(|draw| draw.ticks = (draw.ticks + position as i128) / count);
            Part {
                shard,
                state: state.clone(),
                draws,
            }
        };
        shards.into_iter().enumerate().map(part).collect()
    }

    async fn return_one(mut self, part: &Part, counts: &Counts) -> Result<Returned, Error> {
        let mut setbacks = Setbacks::default();
        loop {
            self.prepare(setbacks.needs(false)).await?;
            let shard = self.shard_or_any(part.shard);
            let plan = self.plan(&self.view.lock(), shard, false, counts, |state| {
                state.reversal(&part.state.terms, &part.draws)
            });
            let Some(plan) = plan else { continue };
            if shard.is_some() && plan.state.terms.generation != part.state.terms.generation {
                return Ok(Returned::Overtaken);
            }
            match self.send(&plan).await? {
                Sent::Applied(_) => return Ok(Returned::Done),
                // Refused traffic must not grow a bucket.
                Sent::Blocked(error) => self.call.pause(error).await?,
                refused => self.recover(refused, &plan, &mut setbacks, None).await?,
            }
        }
    }
}

enum Returned {
    Done,
    /// A regroup has ended the part's generation, and nothing was written.
    Overtaken,
}
