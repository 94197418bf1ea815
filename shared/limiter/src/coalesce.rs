//! Requests that wait on one bucket in one process share a write.
//!
//! Each takes its turn in order. The one whose turn it is charges the sum of its own request and of those behind
//! it that fit, and leaves each its share. With nobody ahead, a request waits for nothing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use weir_rules::{Amounts, Counts, Time};

use crate::take::{Part, Taken};
use crate::{Error, bucket::Bucket, contention::Tally, lock, regroup::Needs};

/// Keeps a write's expression under DynamoDB's 4 KB, however many units the requests name between them.
const MAX_UNITS: usize = 32;

#[derive(Default)]
pub(crate) struct Queue {
    /// Held while writing.
    turn: tokio::sync::Mutex<()>,
    contention: Tally,
    /// A request that gives up waiting drops its ticket.
    waiting: Mutex<Vec<Weak<Ticket>>>,
}

struct Ticket {
    amounts: Amounts,
    counts: Counts,
    /// Whether the limits are charged, and which limits.
    terms: (bool, u32),
    now: Time,
    /// Another request has put it in a write.
    sent: AtomicBool,
    outcome: Mutex<Option<Result<Taken, Error>>>,
}

#[derive(Clone, Default)]
struct Sum {
    amounts: Amounts,
    counts: Counts,
}

impl Sum {
    fn with(&self, ticket: &Ticket) -> Self {
        let mut sum = self.clone();
        for (unit, amount) in &ticket.amounts {
            let total = sum.amounts.entry(unit.clone()).or_default();
            *total = total.saturating_add(*amount);
        }
        for (unit, count) in &ticket.counts {
            let total = sum.counts.entry(unit.clone()).or_default();
            (total.consumed, total.indirect) = (
                total.consumed + count.consumed,
                total.indirect + count.indirect,
            );
        }
        sum
    }
}

impl Bucket<'_> {
    /// [`Bucket::take`], sharing the write. Unless `charged`, it only counts usage.
    pub async fn take_in_turn(
        &mut self,
        amounts: &Amounts,
        charged: bool,
        counts: &Counts,
    ) -> Result<Option<Taken>, Error> {
        let (view, terms) = (self.view.clone(), (charged, self.limits.fingerprint()));
        let queue = view.queue();
        let own = Arc::new(Ticket {
            amounts: amounts.clone(),
            counts: counts.clone(),
            terms,
            now: self.call.now,
            sent: AtomicBool::new(false),
            outcome: Mutex::default(),
        });
        lock(&queue.waiting).push(Arc::downgrade(&own));
        self.call.contention.share(&queue.contention);
        let mut next_turn = std::pin::pin!(queue.turn.lock());
        let turn = match self.call.in_time_to_write(&mut next_turn).await {
            // Its write is on its way, so the outcome is worth the rest of the deadline.
            Err(_) if own.sent.load(Relaxed) => self.call.in_time(next_turn).await,
            turn => turn,
        };
        if let Some(outcome) = lock(&own.outcome).take() {
            return outcome.map(Some);
        }
        let _turn = turn?;
        if own.sent.load(Relaxed) {
            // The writer was dropped with the write in flight.
            return Err(self.call.out_of_time());
        }
        loop {
            let (sum, batch) = self.batch(queue, &own);
            let others = &batch[1..];
            others
                .iter()
                .for_each(|ticket| ticket.sent.store(true, Relaxed));
            match self
                .take(charged.then_some(&sum.amounts), &sum.counts)
                .await
            {
                Ok(Some(taken)) => share_out(taken, &batch),
                Err(error) => batch
                    .iter()
                    .for_each(|ticket| *lock(&ticket.outcome) = Some(Err(error.clone()))),
                Ok(None) if others.is_empty() => {}
                // The view has moved: some of them may still fit.
                Ok(None) => {
                    others
                        .iter()
                        .for_each(|ticket| ticket.sent.store(false, Relaxed));
                    lock(&queue.waiting).splice(..0, others.iter().map(Arc::downgrade));
                    continue;
                }
            }
            return lock(&own.outcome).take().transpose();
        }
    }

    /// `own`, then the waiting requests that one item seems to hold along with it, taken off the queue.
    fn batch(&self, queue: &Queue, own: &Arc<Ticket>) -> (Sum, Vec<Arc<Ticket>>) {
        let (mut sum, mut batch) = (Sum::default().with(own), vec![own.clone()]);
        let (shard, view) = (self.shard_or_any(None), self.view.lock());
        let (charged, now) = (own.terms.0, self.now(&view));
        let ready = self.is_ready(
            &view,
            Needs {
                opening: charged,
                rolled: true,
            },
        ) && view.traffic.hold(now).is_none();
        let state = view.state(shard).filter(|_| ready);
        lock(&queue.waiting).retain(|ticket| {
            let Some(ticket) = ticket.upgrade().filter(|ticket| !Arc::ptr_eq(ticket, own)) else {
                return false;
            };
            // A request that came after an edge is judged by the new period.
            let Some(state) =
                state.filter(|state| ticket.terms == own.terms && ticket.now < state.terms.until)
            else {
                return true;
            };
            let more = sum.with(&ticket);
            let joins = more.counts.len() <= MAX_UNITS
                && (!charged || state.short_of(&more.amounts, now).is_none());
            if joins {
                sum = more;
                batch.push(ticket);
            }
            !joins
        });
        (sum, batch)
    }
}

fn share_out(taken: Taken, batch: &[Arc<Ticket>]) {
    let ([_, _, ..], Some(counted)) = (batch, taken.parts.last()) else {
        return *lock(&batch[0].outcome) = Some(Ok(taken));
    };
    let mut after = taken.after.clone();
    for ticket in batch.iter().rev() {
        let draws = if ticket.terms.0 {
            counted.state.debits(&ticket.amounts)
        } else {
            Default::default()
        };
        *lock(&ticket.outcome) = Some(Ok(Taken {
            parts: vec![Part {
                draws,
                ..counted.clone()
            }],
            after: after.clone(),
        }));
        after
            .marks
            .iter_mut()
            .zip(draws)
            .for_each(|(mark, draw)| *mark -= draw.ticks);
    }
}
