//! Requests that wait on one bucket in one process share a write.
//!
//! Each takes its turn in order. The one whose turn it is charges the sum of its own request and of those behind
//! it that fit, and leaves each its share. With nobody ahead, a request waits for nothing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use weir_rules::{Amounts, Counts, Debits, State, Time};

use super::handle::{Bucket, Needs};
use super::queue::{Queue, Ticket};
use super::write::{Debited, MAX_UNITS, Part};
use super::{debit, scaling, shadow};
use crate::error::Error;
use crate::sync::lock;

/// After so many groups that did not go together, a request is written alone.
const GROUP_TRIES: u32 = 3;

/// The requests in one write, and their sums.
#[derive(Clone, Default)]
struct Group {
    amounts: Amounts,
    counts: Counts,
    tickets: Vec<Arc<Ticket>>,
}

impl Group {
    fn with(&self, ticket: &Arc<Ticket>) -> Self {
        let mut group = self.clone();
        ticket.add_amounts_to(&mut group.amounts);
        for (unit, count) in &ticket.counts {
            let total = group.counts.entry(unit.clone()).or_default();
            total.consumed += count.consumed;
            total.indirect += count.indirect;
        }
        group.tickets.push(ticket.clone());
        group
    }

    /// Those that have joined the writer's own.
    fn others(&self) -> &[Arc<Ticket>] {
        &self.tickets[1..]
    }

    fn mark_sent(&self, sent: bool) {
        for ticket in self.others() {
            ticket.sent.store(sent, Relaxed);
        }
    }

    /// Gives each request its own part, and the figures as they were just after it.
    fn share_out(&self, debited: Debited) {
        let (Some(whole), Some(mut after), [_, ..]) =
            (debited.last(), debited.after.clone(), self.others())
        else {
            *lock(&self.tickets[0].outcome) = Some(Ok(debited));
            return;
        };
        for ticket in self.tickets.iter().rev() {
            let debits = ticket
                .amounts
                .as_ref()
                .map_or_else(Debits::default, |amounts| {
                    whole.state.share_of(&whole.debits, amounts)
                });
            let before = after.without(&debits);
            let applied = vec![Part {
                debits,
                ..whole.clone()
            }];
            *lock(&ticket.outcome) = Some(Ok(Debited {
                applied,
                pending: vec![],
                after: Some(after),
            }));
            after = before;
        }
    }
}

/// [`debit::apply`], sharing the write.
pub(crate) async fn apply(
    bucket: &mut Bucket,
    amounts: Option<&Amounts>,
    counts: &Counts,
) -> Result<Option<Debited>, Error> {
    let view = bucket.view.clone();
    let queue = view.queue();
    let cx = bucket.env.cx.clone();
    let own = Arc::new(Ticket {
        amounts: amounts.cloned(),
        counts: counts.clone(),
        fingerprint: bucket.limits.fingerprint(),
        now: cx.now,
        sent: AtomicBool::new(false),
        outcome: Mutex::default(),
    });
    lock(&queue.waiting).push(Arc::downgrade(&own));
    cx.contention.share(&queue.contention);
    let mut next_turn = std::pin::pin!(queue.turn.lock());
    let turn = match cx.in_time_to_write(&mut next_turn).await {
        // Its write is on its way, so the outcome is worth the rest of the deadline.
        Err(_) if own.sent.load(Relaxed) => cx.in_time(next_turn).await,
        turn => turn,
    };
    if let Some(outcome) = lock(&own.outcome).take() {
        return outcome.map(Some);
    }
    let _turn = turn?;
    if own.sent.load(Relaxed) {
        // The writer was dropped with the write in flight.
        return Err(cx.out_of_time());
    }
    if let Some(amounts) = amounts {
        scaling::back_off_if_overrun(bucket, amounts);
    }
    write_group(bucket, queue, &own).await;
    lock(&own.outcome).take().transpose()
}

/// Leaves an outcome on each ticket that it writes for, and none on `own` if the bucket is short.
async fn write_group(bucket: &mut Bucket, queue: &Queue, own: &Arc<Ticket>) {
    for tries in 0.. {
        let group = if tries < GROUP_TRIES {
            take_group(bucket, queue, own)
        } else {
            Group::default().with(own)
        };
        group.mark_sent(true);
        let amounts = own.amounts.as_ref().map(|_| &group.amounts);
        let shared = group.tickets.iter().filter(|_| !group.others().is_empty());
        let shares = Vec::from_iter(shared.filter_map(|ticket| ticket.amounts.as_ref()));
        match debit::apply(bucket, amounts, &group.counts, &shares).await {
            Ok(Some(debited)) => return group.share_out(debited),
            Ok(None) if group.others().is_empty() => return,
            // The view has moved: some of them may still fit.
            Ok(None) => {
                group.mark_sent(false);
                lock(&queue.waiting).splice(..0, group.others().iter().map(Arc::downgrade));
            }
            Err(error) => {
                for ticket in &group.tickets {
                    *lock(&ticket.outcome) = Some(Err(error.clone()));
                }
                return;
            }
        }
    }
}

/// `own`, then the waiting requests that one item seems to hold along with it, taken off the queue.
fn take_group(bucket: &Bucket, queue: &Queue, own: &Arc<Ticket>) -> Group {
    let mut group = Group::default().with(own);
    let shard = bucket.shard_or_any(None);
    let no_amounts = Amounts::new();
    let waived = |ticket: &Ticket| {
        shadow::waived(
            bucket,
            ticket.amounts.as_ref().unwrap_or(&no_amounts),
            shard,
        )
    };
    let own_waived = waived(own);
    let charged = own.amounts.is_some();
    let ready = ready_state(bucket, shard, charged);
    lock(&queue.waiting).retain(|ticket| {
        let Some(ticket) = ticket.upgrade().filter(|ticket| !Arc::ptr_eq(ticket, own)) else {
            return false;
        };
        let alike = ticket.fingerprint == own.fingerprint && ticket.amounts.is_some() == charged;
        // A request that came after an edge is judged by the new period.
        let Some((state, now)) = ready
            .as_ref()
            .filter(|(state, _)| alike && ticket.now < state.terms.until)
        else {
            return true;
        };
        let larger = group.with(&ticket);
        let fits = || {
            state.covers(&state.debits(&larger.amounts, own_waived, *now), *now)
                && waived(&ticket) == own_waived
        };
        let joins = larger.counts.len() <= MAX_UNITS && (!charged || fits());
        if joins {
            group = larger;
        }
        !joins
    });
    group
}

/// An item's state and the time to charge it at, if it can take a charge as it is.
fn ready_state(bucket: &Bucket, shard: Option<u8>, open_sessions: bool) -> Option<(State, Time)> {
    let view = bucket.view.lock();
    let now = bucket.now(&view);
    let ready = bucket.is_ready(
        &view,
        Needs {
            open_sessions,
            rolled: true,
        },
    ) && view.traffic.backing_off(now).is_none();
    Some((view.state(shard).filter(|_| ready)?.clone(), now))
}
