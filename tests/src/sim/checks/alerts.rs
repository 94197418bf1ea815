//! Each crossing of a threshold gives exactly one alert, and never early.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::Namespace;
use weir_store::{Paging, StoredAlert};

use crate::sim::ask::Meter;
use crate::sim::checked::Checked;
use crate::sim::model::Threshold;
use crate::sim::world::World;

/// A threshold that the model saw a burst take a bucket across.
#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Crossed {
    pub meter: Meter,
    pub threshold: Threshold,
    /// When the burst began.
    pub began: i64,
    /// All that the period had had by then.
    pub had: i64,
}

impl Crossed {
    fn allows(&self, alert: &StoredAlert, skew: i64) -> bool {
        let crossing = &alert.crossing;
        crossing.at.millis() >= self.began - skew
            && self
                .threshold
                .is_crossed(self.had, crossing.remaining as i64)
    }
}

/// `crossings` are oldest first.
pub async fn each_crossing_alerts_once(world: &World, crossings: &[Crossed], skew: i64) -> Checked {
    world.feed.catch_up(&world.fleet).await;
    let paging = Paging {
        after: None,
        limit: 1000,
    };
    let store = world.operator.store();
    let page = store.alerts(&Namespace::default(), None, paging).await;
    let listed = page.expect("alerts can be read").items;

    let mut thresholds = BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for crossed in crossings {
        let (entity, resource, _) = crossed.meter;
        let name = format!("{} of {entity} on {resource}", crossed.threshold);
        thresholds.entry(name).or_default().0.push(crossed);
    }
    for alert in listed.iter().rev() {
        let threshold = alert.crossing.trigger.threshold;
        let name = format!("{threshold} of {} on {}", alert.entity, alert.resource);
        thresholds.entry(name).or_default().1.push(alert);
    }
    for (name, (crossed, alerts)) in thresholds {
        let mut pairs = crossed.iter().zip(&alerts);
        let fault = match () {
            () if alerts.len() < crossed.len() => "lost alert",
            () if alerts.len() > crossed.len() => "extra alert",
            () if !pairs.all(|(crossed, alert)| crossed.allows(alert, skew)) => "early alert",
            () => continue,
        };
        return Err(format!("{fault}: {name} has {alerts:?} for {crossed:?}"));
    }

    world.table.lock().tally.add("alerts", listed.len() as u64);
    let sent = world.feed.inbox.ids();
    let ids = BTreeSet::from_iter(listed.iter().map(|alert| alert.id.clone()));
    if sent != ids || ids.len() != listed.len() {
        return Err(format!(
            "unsent alert: {sent:?} were sent, and {listed:?} are listed"
        ));
    }
    Ok(())
}
