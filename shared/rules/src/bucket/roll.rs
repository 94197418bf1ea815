//! The roll: the one way in which a bucket is created, or moved past an edge or to other terms.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::state::State;
use crate::alerts::Alerts;
use crate::calendar::Billing;
use crate::kind::{Before, Generation, Lapse};
use crate::policy::{Limits, NamedLimit};
use crate::terms::{LimitTerms, MAX_LIMITS, Retired, Terms};
use crate::value::Time;

/// How long an idle bucket with windows is kept: how soon it fills cannot be read off its current rate.
const SCHEDULED_LIFE: i64 = 366 * Time::DAY;

/// How many removed limits a bucket remembers. That many take up to a third of the largest item.
const MAX_RETIRED: usize = 256;

/// How many of a limit's absences from the policy a refund can reach back across.
const MAX_ABSENCES: usize = 8;

/// The next generation of a bucket, brought from its last write to `now` under `limits`.
pub fn roll(old: Option<&State>, limits: &Limits, now: Time) -> State {
    let now = old
        .map_or(now, |old| now.max(old.updated_at))
        .min(Time::END - 1);
    let generation = old
        .map_or(0, |old| old.terms.generation.saturating_add(1))
        .max(now.millis());
    let mut terms = Terms {
        generation,
        fingerprint: limits.fingerprint(),
        since: now,
        until: Time::END,
        shards: limits.shards(),
        least: limits.shards(),
        review: Time::default(),
        keep: now,
        limits: vec![],
        retired: vec![],
        crossed: vec![],
    };
    let mut marks = [0; MAX_LIMITS];
    let mut lapses = BTreeMap::new();
    let mut earlier = old.map_or(vec![], |old| every_limit(old, generation));

    for (index, named) in limits.iter().enumerate() {
        let before = take_predecessor(&mut earlier, named);
        let (limit, mark, own_lapses) = start(named, before, limits.billing(), generation, now);
        marks[index] = mark;
        if !own_lapses.is_empty() {
            lapses.insert(index, own_lapses);
        }
        let edge = named.limit.levels.next_edge(now);
        terms.until = terms.until.min(edge).min(limit.next_edge());
        if limit.counting().spills() && !named.limit.schedule.is_empty() {
            terms.keep = terms.keep.max(edge + SCHEDULED_LIFE);
        }
        terms.limits.push(limit);
    }
    terms.retired = worth_remembering(earlier, generation, now);
    State {
        terms: Arc::new(terms),
        marks,
        lapses,
        updated_at: now,
    }
}

/// Every limit as of the last write, then those that had already left. Those were not charged while they were away,
/// so they come back with a new `epoch`.
fn every_limit(state: &State, epoch: Generation) -> Vec<Retired> {
    let at = state.updated_at;
    let present = state.limits().map(|(index, limit)| Retired {
        limit: limit.clone(),
        ticks: limit.counting().carried(state.gauge(index), at),
        at,
        lapses: state.gauge(index).lapses.to_vec(),
    });
    let absent = state.terms.retired.iter().map(|left| Retired {
        limit: LimitTerms {
            epoch,
            ..left.limit.clone()
        },
        ..left.clone()
    });
    present.chain(absent).collect()
}

/// A name that now counts another unit, or in another way, is a new limit.
pub(super) fn succeeds(named: &NamedLimit, stored: &LimitTerms) -> bool {
    stored.name == named.name
        && stored.unit == named.limit.unit()
        && named.limit.kind().follows(&stored.kind)
}

fn take_predecessor(earlier: &mut Vec<Retired>, named: &NamedLimit) -> Option<Retired> {
    let index = earlier
        .iter()
        .position(|left| succeeds(named, &left.limit))?;
    Some(earlier.remove(index))
}

/// One limit's terms, mark and lapses in a new generation.
fn start(
    named: &NamedLimit,
    predecessor: Option<Retired>,
    billing: &Billing,
    generation: Generation,
    now: Time,
) -> (LimitTerms, i128, Vec<Lapse>) {
    let start = named.limit.start(generation, now, billing);
    let before = predecessor.as_ref().map(|left| Before {
        terms: &left.limit.kind,
        size: left.limit.size,
        ticks: left.ticks,
        at: left.at,
        lapses: &left.lapses,
    });
    let started = named.limit.kind().start(&start, before);
    let locked_until = predecessor
        .as_ref()
        .and_then(|left| left.limit.locked_until);
    let continued = predecessor
        .filter(|_| started.continues)
        .map(|left| left.limit);
    let alerts = Alerts::start(
        named.limit.thresholds(),
        named.limit.places(),
        continued.as_ref().and_then(|limit| limit.alerts.as_deref()),
        generation,
    );
    let is_raised = continued
        .as_ref()
        .is_some_and(|limit| limit.size.capacity < start.size.capacity);
    let mut limit = LimitTerms {
        name: named.name.clone(),
        unit: named.limit.unit(),
        size: start.size,
        epoch: continued.as_ref().map_or(generation, |limit| limit.epoch),
        earlier: continued.map_or(vec![], |limit| limit.earlier),
        soft: named.limit.soft,
        shadow: named.limit.shadow,
        locked_until: locked_until.filter(|until| *until > now && !named.limit.lifts_locks()),
        kind: started.terms,
        alerts,
    };
    limit.review_alerts(started.mark, is_raised.then_some(generation));
    (limit, started.mark, started.lapses)
}

/// Of the limits that the policy lacks, those that would not start full if they were restored.
fn worth_remembering(mut absent: Vec<Retired>, generation: Generation, now: Time) -> Vec<Retired> {
    absent.retain(|left| left.remembered_until() > Some(now));
    for Retired { limit, .. } in absent
        .iter_mut()
        .filter(|left| left.limit.epoch < generation)
    {
        limit.earlier.insert(0, (limit.epoch, generation));
        limit.earlier.truncate(MAX_ABSENCES);
    }
    // Credit, and what a lifetime quota has used, are never forgotten.
    let for_good = |left: &Retired| left.remembered_until() == Some(Time::END);
    absent.sort_by_key(|left| Reverse((for_good(left), left.ticks)));
    absent.truncate(MAX_RETIRED.max(absent.partition_point(for_good)));
    absent
}
