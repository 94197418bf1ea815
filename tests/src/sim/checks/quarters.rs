//! Each bucket item's usage is, by the quarter of an hour, what the table saw it charged.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::{Namespace, Time};
use weir_store::{Seek, UsageList};

use crate::sim::checked::Checked;
use crate::sim::table::{ItemDay, Ledger, Quarters};
use crate::sim::world::World;

/// What the snapshots say.
#[derive(Default)]
struct Reported {
    days: BTreeMap<ItemDay, Quarters>,
    /// Those that would make a page incomplete.
    behind: BTreeSet<ItemDay>,
}

async fn read(world: &World) -> Reported {
    let store = world.operator.store();
    let mut snapshots = vec![];
    for list in UsageList::covering(&Namespace::default(), None) {
        let from = (Time::default(), Seek::Start);
        let listed = store.list_usage(&list, from, Time::END - 1, 10_000).await;
        snapshots.extend(listed.expect("usage can be listed").snapshots);
    }
    let usages = store
        .read_usage(&snapshots, Time::default()..Time::END)
        .await;
    let mut reported = Reported::default();
    for (snapshot, usage) in snapshots.iter().zip(usages.expect("usage can be read")) {
        let day = (snapshot.item(), snapshot.day.millis());
        let quarters = usage
            .quarters
            .into_iter()
            .filter(|(_, used)| used.consumed != 0)
            .map(|((start, unit), used)| ((start.millis(), unit.to_string()), used.consumed));
        reported.behind.extend(usage.is_behind.then(|| day.clone()));
        reported.days.insert(day, quarters.collect());
    }
    reported
}

impl Reported {
    fn matches(&self, ledger: &Ledger, day: &ItemDay) -> Checked {
        let [reported, charged] =
            [&self.days, &ledger.days].map(|days| days.get(day).cloned().unwrap_or_default());
        if reported == charged {
            return Ok(());
        }
        Err(format!(
            "wrong usage: {reported:?} is reported of {day:?}, and {charged:?} was charged"
        ))
    }
}

/// The stream must have caught up.
pub(super) async fn quarters_are_exact(world: &World) -> Checked {
    let reported = read(world).await;
    let ledger = &world.table.lock().ledger;
    let mut days = reported.days.keys().chain(ledger.days.keys());
    days.try_for_each(|day| reported.matches(ledger, day))?;
    reported.behind.first().map_or(Ok(()), |day| {
        Err(format!(
            "wrong usage: {day:?} is not complete, though the stream has caught up"
        ))
    })
}

/// While the stream is stopped, a snapshot is right or says that it is behind. Weir cannot tell of one that it has yet
/// to write, nor of a visit to a later quarter that a slow clock has undone.
pub async fn complete_usage_is_right(world: &World) -> Checked {
    let ledger = world.table.lock().ledger.clone();
    let reported = read(world).await;
    if ledger != world.table.lock().ledger {
        // A late write landed meanwhile.
        return Ok(());
    }
    for day in reported.days.keys() {
        if reported.behind.contains(day) {
            world.count("snapshots that were behind");
        } else if !ledger.went_back.contains(day) {
            world.count("snapshots that were complete with the stream stopped");
            reported.matches(&ledger, day)?;
        }
    }
    Ok(())
}
