//! Refusal counts never overstate.

use weir_rules::{Namespace, Time};

use crate::sim::checked::Checked;
use crate::sim::journal::{Exceeded, Outcome};
use crate::sim::world::World;

/// A try that got no answer may have been counted, and a used-up quota's refusal does not say here whose it is.
pub async fn refusal_counts_never_overstate(world: &World) -> Checked {
    let store = world.operator.store();
    let until = world.operator.now() + Time::HOUR;
    let sum = store
        .sum_refusals(&Namespace::default(), None, Time::default(), until)
        .await
        .expect("refusals can be read");
    for ((entity, resource, name), count) in sum.counts {
        let is_among = |limits: &[Exceeded]| {
            let mut limits = limits.iter();
            limits.any(|limit| {
                limit.entity == *entity && limit.resource == *resource && limit.name == *name
            })
        };
        let mut refused = 0;
        let mut shadowed = 0;
        for attempt in world.journal.borrow().iter() {
            match &attempt.outcome {
                Outcome::Refused { by, .. } if by.is_empty() || is_among(by) => refused += 1,
                Outcome::Admitted {
                    waived,
                    replayed: false,
                    ..
                } if is_among(waived) => shadowed += 1,
                Outcome::Lost => {
                    refused += 1;
                    shadowed += 1;
                }
                _ => {}
            }
        }
        if count.refused > refused || count.shadowed > shadowed {
            return Err(format!(
                "overstated refusals: {name} of {entity} on {resource} has {count:?}, and the answers allow {refused} and {shadowed}"
            ));
        }
        world
            .table
            .lock()
            .tally
            .add("counted refusals", count.refused);
    }
    Ok(())
}
