//! Admins, who change the rules through the same faulty table as callers, and repeat a change until it is answered.

use weir_control::{Apply, Control, EntityEdit, Error};
use weir_limiter::Error::{Overloaded, Unavailable};
use weir_rules::Namespace;

use super::checked::Checked;
use super::insist::TRIES;
use super::time::wait;
use super::world::{World, document};

#[derive(Clone, Debug)]
pub(super) enum AdminChange {
    Apply(String),
    /// An entity, and a JSON merge patch to it.
    Patch(&'static str, String),
    Delete(&'static str),
}

impl AdminChange {
    pub fn set(entity: &'static str, key: &str, value: &str) -> Self {
        Self::Patch(entity, serde_json::json!({ key: value }).to_string())
    }

    async fn send(&self, control: Control) -> Result<(), Error> {
        let namespace = &Namespace::default();
        let (entity, edit) = match self {
            Self::Apply(policy) => {
                return control
                    .apply(namespace, document(policy), Apply::default())
                    .await
                    .map(drop);
            }
            Self::Patch(entity, patch) => (entity, EntityEdit::Patch(patch.as_bytes())),
            Self::Delete(entity) => (entity, EntityEdit::Delete),
        };
        control
            .edit_entity(namespace, &entity.parse().unwrap(), edit)
            .await
            .map(drop)
    }
}

/// Makes a change that nothing stands in the way of.
pub async fn change(world: &World, change: AdminChange) -> Checked {
    let refusal = propose(world, &change).await?;
    refusal.map_or(Ok(()), |refusal| {
        Err(format!("wrong error: {change:?} got {refusal:?}"))
    })
}

/// Gives the reason, if the change is refused.
pub async fn propose(world: &World, change: &AdminChange) -> Result<Option<Error>, String> {
    for failures in 0..TRIES {
        let instance = world.fleet.instance();
        let control = Control::new(instance.limiter.store().clone(), instance.limiter.clone());
        let answer = instance.line.unless_it_crashes(change.send(control)).await;
        world
            .table
            .lock()
            .note(world.table.now(), || format!("{change:?}: {answer:?}"));
        let (name, refusal) = match answer {
            None | Some(Err(Error::Limiter(Overloaded(_) | Unavailable(_)))) => {
                wait(50 << failures.min(6)).await;
                continue;
            }
            Some(Err(Error::Limiter(error))) => {
                return Err(format!("wrong error: {change:?} got {error:?}"));
            }
            Some(Err(refusal)) => ("refused changes", Some(refusal)),
            Some(Ok(())) => ("changes", None),
        };
        world.table.lock().tally.add(name, 1);
        return Ok(refusal);
    }
    Err(format!("no answer: {change:?} failed {TRIES} times"))
}
