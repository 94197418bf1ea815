//! Transactions are answered late while regroups are slow to end, so a process hears of a write after newer ones.

use futures_util::future::try_join_all;
use weir_rules::Time;

use super::Story;
use super::bursts::ENTITIES;
use crate::sim::Faults;
use crate::sim::ask::Ask;
use crate::sim::caller;
use crate::sim::checked::Checked;
use crate::sim::job::{Job, Opening};
use crate::sim::model::{Limit, Reset, policy, rules};
use crate::sim::time::wait;

const CAPACITY: u64 = 1 << 30;

pub(super) async fn tell(story: &mut Story) -> Checked {
    story.limits = vec![Limit::quota(CAPACITY, Reset::Monthly)];
    let stream_stopped = story.rng.bool();
    let faults = Faults {
        late_commit_ms: 800,
        late_publish_ms: 2000,
        stream_stopped,
        ..Faults::default()
    };
    let processes = story.pick(&[1, 1, 2]);
    story
        .open(&policy(&rules(&story.limits, 2), ""), faults, processes)
        .await;
    let mut left = CAPACITY;
    for _ in 0..12 {
        // More than one of the two shards holds, so it takes a regroup.
        let large = left / 20 * 11;
        left -= large;
        Box::pin(round(story, large)).await?;
        wait(3 * Time::SECOND).await;
        story.check_balances().await?;
    }
    story.close().await
}

/// Small records go first, and acquires overtake them. Then a large record closes the root, and an acquire that
/// meets it seals the shards.
async fn round(story: &mut Story, large: u64) -> Checked {
    let ask = |tokens| Ask::new(ENTITIES[0], tokens);
    // These open the shards.
    for _ in 0..3 {
        caller::acquire(&story.world, ask(1)).await;
    }
    let mut record = |tokens| Job {
        opening: Opening::Record(story.rng.u64(..)),
        ..ask(tokens).into()
    };
    let acquire = Job::from(ask(50));
    let jobs = [
        (0, record(1)),
        (25, record(1)),
        (50, acquire),
        (55, acquire),
        (60, acquire),
        (65, record(large)),
    ];
    let start = async |(delay, job)| {
        wait(delay).await;
        Box::pin(caller::work(&story.world, job)).await
    };
    let latecomer = async {
        wait(95).await;
        // Shards take charges until they are sealed, so only a read shows that the root is closed.
        story.world.check(ask(1)).await;
        Box::pin(caller::work(&story.world, acquire)).await
    };
    futures_util::try_join!(try_join_all(jobs.map(start)), latecomer).map(drop)
}
