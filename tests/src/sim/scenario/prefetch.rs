//! Busy processes that prefetch, under every fault: three bursts, some of them across the turn of a minute or a quarter.

use fastrand::Rng;
use weir_rules::Time;

use super::Story;
use crate::sim::ask::{Ask, TEAM, family};
use crate::sim::checked::Checked;
use crate::sim::job::{Ending, Job};
use crate::sim::journal::Basis;
use crate::sim::model::{Kind, Limit, Reset, Standing};
use crate::sim::table::QUARTER;
use crate::sim::time::wait;
use crate::sim::{Faults, caller};

const FEWEST_TOKENS: u64 = 2;
const MOST_TOKENS: u64 = 4;

pub(super) async fn tell(story: &mut Story) -> Checked {
    let capacity = story.pick(&[900, 2000, 9000]);
    story.limits = vec![limit(&mut story.rng, capacity)];
    // A key that is in a team reaches its parent's buckets indirectly.
    let entity = story.pick(&["ada", "ada", TEAM[0]]);
    let policy = story.policy(&story.limits.clone(), "prefetch: true, ", &family(&[]));
    let mut faults = Faults::all(&mut story.rng);
    // With no crash, usage must be exact.
    faults.crash *= story.pick(&[0.0, 4.0]);
    let processes = story.pick(&[1, 1, 2, 3]);
    story.open(&policy, faults, processes).await;
    let world = story.world.clone();
    for _ in 0..3 {
        match story.pick(&[None, Some(Time::MINUTE), Some(QUARTER)]) {
            Some(length) => {
                wait(length - (world.table.now() + story.rng.i64(0..1200)) % length).await
            }
            None => wait(story.rng.i64(0..3 * Time::SECOND)).await,
        }
        let per_second = story.pick(&[300, 1000]);
        caller::offer(&world, &mut story.rng, 350, per_second, |rng| {
            job(rng, entity)
        })
        .await?;
    }
    story.calm().await;

    let crashes = world.fleet.crashed_processes();
    story.limits[0].prefetchers = processes + crashes;
    // A crash may leave one batch charged, which is a tenth of the limit at most.
    let lost = Ask::new(entity, MOST_TOKENS).cost(world.price.get());
    for _ in 0..crashes as u64 * capacity / 10 / FEWEST_TOKENS {
        world.bill(lost.clone(), &[], Basis::Unknown, world.table.now());
    }
    let journal = world.journal.borrow().clone();
    let from_memory = journal
        .iter()
        .filter(|entry| entry.succeeded() && entry.ended == entry.began);
    world
        .table
        .lock()
        .tally
        .add("admitted from memory", from_memory.count() as u64);
    world
        .table
        .lock()
        .tally
        .add("crashed prefetchers", crashes as u64);
    story.close().await
}

fn limit(rng: &mut Rng, capacity: u64) -> Limit {
    let kind = match rng.u8(..5) {
        0 | 1 => Kind::Rate {
            per_minute: capacity * [5, 60][rng.usize(..2)],
            scale: [None, None, Some(0.5)][rng.usize(..3)],
        },
        2 => Kind::Quota(Reset::Minutes([1, 10][rng.usize(..2)])),
        3 => Kind::Rolling {
            seconds: [2, 8][rng.usize(..2)],
        },
        _ => Kind::Session {
            seconds: [2, 40][rng.usize(..2)],
        },
    };
    Limit {
        standing: if rng.u8(..8) == 0 {
            Standing::Shadow
        } else {
            Standing::Enforced
        },
        ..Limit::new("tokens", capacity, kind)
    }
}

/// A few of the leases are settled or released, before or after their batch is returned.
fn job(rng: &mut Rng, entity: &'static str) -> Job {
    Job {
        work_ms: rng.i64(0..1500),
        ending: match rng.u8(..100) {
            0 => Ending::Release,
            1 => Ending::Settle(rng.u64(0..2 * MOST_TOKENS)),
            _ => Ending::Keep,
        },
        ..Ask::new(entity, rng.u64(FEWEST_TOKENS..=MOST_TOKENS)).into()
    }
}
