//! A table that answers every call, but slowly or with throttles. Under `on_unavailable: allow` that is no outage.

use fastrand::Rng;
use weir_rules::Time;

use super::Story;
use super::bursts::ENTITIES;
use crate::sim::Faults;
use crate::sim::ask::{Ask, TEAM, family};
use crate::sim::caller;
use crate::sim::checked::Checked;
use crate::sim::model::{Limit, Reset, policy, rules};
use crate::sim::time::wait;

async fn open(story: &mut Story, capacity: u64, faults: Faults, processes: usize) {
    story.limits = vec![Limit::quota(capacity, Reset::Monthly)];
    let shards = story.shards();
    let top = format!("on_unavailable: allow, {}", rules(&story.limits, shards));
    story
        .open(&policy(&top, &family(&[])), faults, processes)
        .await;
}

/// Callers queue, and cascades take many calls. Then the table does fail, just after it has shown a bucket to be spent.
pub(super) async fn slow_table(story: &mut Story) -> Checked {
    let faults = Faults {
        leg_ms: story.pick(&[20, 45, 120, 200]),
        ..Faults::default()
    };
    let processes = story.pick(&[1, 1, 2]);
    open(story, 1000, faults, processes).await;
    for callers in [&ENTITIES[..1], &TEAM[2..]] {
        let largest = story.pick(&[30, 300]);
        let job = |rng: &mut Rng| {
            Ask::new(callers[rng.usize(..callers.len())], rng.u64(1..=largest)).into()
        };
        caller::offer(&story.world, &mut story.rng, 25, 500, job).await?;
    }

    let most = Ask::new(ENTITIES[1], 600);
    story.world.table.lock().faults = Faults::default();
    wait(Time::SECOND).await;
    for _ in 0..4 {
        caller::acquire(&story.world, most).await;
        wait(10).await;
    }
    let outages = [
        Faults {
            lose_reply: 1.0,
            ..faults
        },
        Faults {
            leg_ms: 10_000,
            ..faults
        },
    ];
    story.world.table.lock().faults = story.pick(&outages);
    for ask in [most, Ask::new(ENTITIES[1], 1)] {
        caller::acquire(&story.world, ask).await;
    }
    // Until the last call has landed.
    wait(10 * Time::SECOND).await;
    story.close().await
}

/// Cascades meet throttles and no other fault, so usage must be exactly what was admitted.
pub(super) async fn throttled(story: &mut Story) -> Checked {
    let faults = Faults {
        partitions: story.pick(&[4, 64]),
        partition_cap: story.pick(&[20.0, 50.0, 100.0]),
        neighbour: story.pick(&[0.0, 0.5]),
        ..Faults::default()
    };
    let capacity = story.pick(&[200, 100_000]);
    let processes = story.pick(&[0, 0, 3]);
    open(story, capacity, faults, processes).await;
    let job = |rng: &mut Rng| Ask::new(TEAM[rng.usize(2..4)], rng.u64(1..=20)).into();
    let per_second = story.pick(&[30, 100]);
    caller::offer(&story.world, &mut story.rng, 30, per_second, job).await?;
    story.close().await
}
