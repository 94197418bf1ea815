//! Which thresholds a bucket's charges have taken it across.

use super::state::State;
use crate::alerts::{Crossing, Trigger, Watch};
use crate::terms::LimitTerms;

/// What one write to a bucket's root took it across, and what the regroup that it ended had found.
pub fn crossed_by(old: Option<&State>, new: &State) -> Vec<Crossing> {
    match old.filter(|old| old.terms.generation == new.terms.generation) {
        Some(old) => crossings(std::slice::from_ref(new), Some(old)),
        None => {
            let own = crossings(std::slice::from_ref(new), None);
            [new.terms.crossed.clone(), own].concat()
        }
    }
}

/// What the charges of one generation have taken the bucket across, given all its shards.
pub fn crossed_in(shards: &[State]) -> Vec<Crossing> {
    crossings(shards, None)
}

/// The thresholds that this generation's charges could cross.
pub fn awaited(state: &State) -> impl Iterator<Item = Trigger> {
    state.terms.limits.iter().flat_map(|limit| {
        let watches = limit.alerts.iter().flat_map(|alerts| &alerts.watches);
        watches
            .filter(|watch| !watch.passed)
            .map(move |watch| trigger(limit, watch))
    })
}

/// Since `before`, or else since the generation began.
fn crossings(shards: &[State], before: Option<&State>) -> Vec<Crossing> {
    let Some(last) = shards.iter().max_by_key(|shard| shard.updated_at) else {
        return vec![];
    };
    let mut found = vec![];
    for (index, limit) in last.limits() {
        let (Some(alerts), Some(quota)) = (&limit.alerts, limit.kind.quota()) else {
            continue;
        };
        let marks: i128 = shards.iter().map(|shard| shard.marks[index]).sum();
        // Rounded down, so that no alert is early.
        let now = quota.standing(limit.size, marks.div_euclid(shards.len() as i128));
        let then = before.map(|before| quota.standing(limit.size, before.marks[index]));
        for (position, watch) in alerts.watches.iter().enumerate() {
            let was_across = then.map_or(watch.passed, |then| watch.is_across(then, alerts.places));
            if !was_across && watch.is_across(now, alerts.places) {
                found.push(Crossing {
                    trigger: trigger(limit, watch),
                    at: last.updated_at,
                    order: (last.terms.generation, position),
                    unit: limit.unit.clone(),
                    places: alerts.places,
                    remaining: now.left,
                    capacity: limit.size.capacity,
                    resets_at: quota.ends.filter(|_| !quota.lifetime),
                });
            }
        }
    }
    found
}

fn trigger(limit: &LimitTerms, watch: &Watch) -> Trigger {
    Trigger {
        limit: limit.name.clone(),
        threshold: watch.threshold,
        armed: watch.armed,
    }
}
