//! Every write to a bucket item, as a conditional update.

use weir_rules::{Closing, Counts, Edit, Generation, Move, State, Step, Time};

use super::item::{CONSUMED, INDIRECT, MARKS, RETURNED};
use super::lapses;
use crate::expression::Update;
use crate::item::{expiry, json, number};
use crate::{BucketItem, BucketItemId, Store, StoreError, Written};

/// A seal holds its shard's only final state until the regroup is finished, and keeps a slow caller from opening it.
const SEAL_LIFE: i64 = 400 * Time::DAY;

#[derive(Clone, Debug)]
pub struct Write {
    pub item: BucketItemId,
    pub action: Action,
    /// What the write adds to the item's usage counters.
    pub counts: Counts,
    pub at: Time,
    /// Stamped on the item, so that a read can show that a write with a lost reply applied.
    pub id: u64,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Moves marks within a generation. Any number of these can race.
    Adjust {
        generation: Generation,
        steps: Vec<Step>,
        expires_at: Time,
    },
    /// Starts a generation on the item.
    Replace {
        state: State,
        guard: Guard,
        closing: Option<Closing>,
    },
    /// Makes the item's state final: on the root it starts a regroup, and on a shard it is the seal.
    Close {
        generation: Generation,
        closing: Closing,
    },
}

/// What an item must be for a [`Action::Replace`] to apply.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    Missing,
    Unchanged {
        generation: Generation,
        version: u64,
    },
    /// Missing, or in an earlier generation.
    Behind,
}

impl Guard {
    pub fn unchanged(seen: Option<&BucketItem>) -> Self {
        seen.map_or(Self::Missing, |seen| Self::Unchanged {
            generation: seen.state.terms.generation,
            version: seen.version,
        })
    }
}

fn require_open(update: &mut Update, generation: Generation) {
    update.require("generation", "=", number(generation));
    update.require_absent("closing");
}

fn expire(update: &mut Update, at: Time) {
    update.set_or_remove("ttl", (at < Time::END).then(|| expiry(at)));
}

impl Write {
    pub(crate) fn update(&self) -> Update {
        let key = self.item.key();
        let mut update = match &self.action {
            Action::Replace { state, .. } => Update::in_format(key, state.terms.is_new()),
            Action::Close { closing, .. } if closing.edits.iter().any(Edit::is_new) => {
                Update::in_format(key, true)
            }
            _ => Update::keeping_format(key),
        };
        match &self.action {
            Action::Adjust {
                generation,
                steps,
                expires_at,
            } => {
                require_open(&mut update, *generation);
                update.add("writes", 1);
                for (limit, (mark, step)) in MARKS.into_iter().zip(steps).enumerate() {
                    for (at, change) in &step.lapses {
                        lapses::change(&mut update, *generation, limit, *at, *change);
                    }
                    if let Some(least) = step.at_least {
                        update.require(mark, ">=", number(least));
                    }
                    update.require(mark, "<=", number(step.at_most));
                    match step.to {
                        Move::By(ticks) => update.add(mark, ticks),
                        Move::To(ticks) => update.set(mark, number(ticks)),
                    }
                }
                expire(&mut update, *expires_at);
            }
            Action::Replace {
                state,
                guard,
                closing,
            } => {
                update.set_or_remove("closing", closing.as_ref().map(json));
                update.set("writes", number(0));
                match guard {
                    Guard::Missing => update.require_absent("generation"),
                    Guard::Behind => {
                        update.require_absent_or("generation", "<", number(state.terms.generation))
                    }
                    Guard::Unchanged {
                        generation,
                        version,
                    } => {
                        update.require("generation", "=", number(generation));
                        update.require("version", "=", number(version));
                    }
                }
                update.set("generation", number(state.terms.generation));
                update.set("terms", json(&state.terms));
                lapses::replace(&mut update, state);
                for (index, mark) in MARKS.into_iter().enumerate() {
                    if index < state.terms.limits.len() {
                        update.set(mark, number(state.marks[index]));
                    } else {
                        update.remove(mark);
                    }
                }
                self.set_expiry(&mut update, Some(state), closing.as_ref());
            }
            Action::Close {
                generation,
                closing,
            } => {
                require_open(&mut update, *generation);
                update.set("closing", json(closing));
                self.set_expiry(&mut update, None, Some(closing));
            }
        }
        for (unit, count) in &self.counts {
            for (counter, amount) in [
                (CONSUMED, count.consumed),
                (RETURNED, count.returned),
                (INDIRECT, count.indirect),
            ] {
                update.add(&format!("{counter}{unit}"), amount);
            }
        }
        update.add("version", 1);
        // Ending a generation leaves the time of its last charge alone: new limits apply from then.
        if !matches!(self.action, Action::Close { .. }) || !self.counts.is_empty() {
            update.set("updated_at", number(self.at.millis()));
        }
        update.set("writer", number(self.id));
        update
    }

    fn set_expiry(&self, update: &mut Update, state: Option<&State>, closing: Option<&Closing>) {
        // A root that is closing, or is the directory of its shards, must outlive them.
        if self.item.shard.is_none()
            && (closing.is_some() || state.is_some_and(|state| state.terms.shards > 1))
        {
            return update.remove("ttl");
        }
        let sealed_until = closing.map(|closing| closing.at + SEAL_LIFE);
        expire(
            update,
            state
                .map(State::expires_at)
                .max(sealed_until)
                .unwrap_or(Time::END),
        );
    }
}

impl Store {
    /// Sends a write once.
    pub async fn write(&self, write: &Write) -> Result<Written<BucketItem>, StoreError> {
        Ok(match self.update(write.update()).await? {
            Written::Applied(item) => Written::Applied(BucketItem::decode(&item)?),
            Written::Refused(item) => {
                Written::Refused(item.as_ref().map(BucketItem::decode).transpose()?)
            }
        })
    }
}
