//! Every write to a bucket item, as a conditional update.

use weir_rules::{Counts, Generation, Move, State, Step, Time};

use crate::bucket::{CONSUMED, INDIRECT, MARKS, RETURNED};
use crate::expression::Update;
use crate::item::{expiry, json, number};
use crate::{Place, Store, StoreError, Stored, Written};

#[derive(Clone, Debug)]
pub struct Write {
    pub place: Place,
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
    Adjust { generation: Generation, steps: Vec<Step>, expires_at: Time },
    /// Starts a generation, if the item is still exactly as it was seen.
    Replace { state: State, seen: Option<(Generation, u64)> },
}

impl Write {
    fn update(&self) -> Update {
        let mut update = Update::new(self.place.key());
        match &self.action {
            Action::Adjust { generation, steps, expires_at } => {
                update.require("generation", "=", number(generation));
                for (mark, step) in MARKS.into_iter().zip(steps) {
                    if let Some(least) = step.at_least {
                        update.require(mark, ">=", number(least));
                    }
                    update.require(mark, "<=", number(step.at_most));
                    match step.to {
                        Move::By(ticks) => update.add(mark, ticks),
                        Move::To(ticks) => update.set(mark, number(ticks)),
                    }
                }
                update.set("ttl", expiry(*expires_at));
            }
            Action::Replace { state, seen } => {
                match seen {
                    None => update.require_absent("generation"),
                    Some((generation, version)) => {
                        update.require("generation", "=", number(generation));
                        update.require("version", "=", number(version));
                    }
                }
                update.set("generation", number(state.terms.generation));
                update.set("terms", json(&state.terms));
                for (index, mark) in MARKS.into_iter().enumerate() {
                    if index < state.terms.slots.len() {
                        update.set(mark, number(state.marks[index]));
                    } else {
                        update.remove(mark);
                    }
                }
                update.set("ttl", expiry(state.expires_at()));
            }
        }
        for (unit, count) in &self.counts {
            for (counter, amount) in
                [(CONSUMED, count.consumed), (RETURNED, count.returned), (INDIRECT, count.indirect)]
            {
                update.add(&format!("{counter}{unit}"), amount);
            }
        }
        update.add("version", 1);
        update.set("updated_at", number(self.at.millis()));
        update.set("writer", number(self.id));
        update
    }
}

impl Store {
    /// Sends a write once.
    pub async fn write(&self, write: &Write) -> Result<Written<Stored>, StoreError> {
        Ok(match self.update(write.update()).await? {
            Written::Applied(item) => Written::Applied(Stored::decode(&item)?),
            Written::Refused(item) => Written::Refused(item.as_ref().map(Stored::decode).transpose()?),
        })
    }
}
