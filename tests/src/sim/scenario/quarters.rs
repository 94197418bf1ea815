//! Bursts across the turn of a quarter of an hour or of a day, while the stream stops and starts.

use weir_rules::Time;

use super::Story;
use super::bursts::{ENTITIES, limits, team_job};
use crate::sim::ask::{Ask, family};
use crate::sim::checked::Checked;
use crate::sim::table::QUARTER;
use crate::sim::time::wait;
use crate::sim::{Faults, caller, checks};

pub(super) async fn tell(story: &mut Story) -> Checked {
    story.limits = limits(&mut story.rng);
    let team = story.rng.u8(..3) == 0;
    let entities = if team { family(&[]) } else { String::new() };
    let any_policy = |story: &mut Story| story.policy(&story.limits.clone(), "", &entities);
    let policy = any_policy(story);
    let faults = Faults {
        skew_ms: story.pick(&[50, 1000, 1000]),
        stream_stopped: false,
        ..Faults::all(&mut story.rng)
    };
    story.open(&policy, faults, 0).await;
    let world = story.world.clone();
    for round in 0..5 {
        let stops = round > 0 && story.rng.bool();
        world.table.lock().faults.stream_stopped = stops;
        if stops {
            world.feed.catch_up(&world.fleet).await;
        }
        match story.rng.u8(..6) {
            _ if round == 0 => until_just_before(story, Time::DAY).await,
            0 => wait(story.rng.i64(0..Time::MINUTE)).await,
            1 | 2 => until_just_before(story, QUARTER).await,
            3 => until_just_before(story, Time::DAY).await,
            4 => {
                world.apply(&any_policy(story)).await;
                until_just_before(story, QUARTER).await;
            }
            _ => {
                let days = story.pick(&[3, 37]);
                story.idle_for_days(days).await;
            }
        }
        trickle(story, team).await?;
        if stops {
            checks::complete_usage_is_right(&world).await?;
        }
    }
    story.close().await
}

async fn until_just_before(story: &mut Story, length: i64) {
    let left = length - story.world.table.now() % length;
    wait(left - story.rng.i64(0..800)).await;
}

/// Small requests for about a second, so that most are admitted, on clocks from both sides of the turn.
async fn trickle(story: &mut Story, team: bool) -> Checked {
    let count = if team { 6 } else { 14 };
    let most = story.limits[0].capacity / 20;
    caller::offer(&story.world, &mut story.rng, count, count, |rng| {
        let tokens = rng.u64(1..=most);
        match team {
            true => team_job(rng, tokens),
            false => Ask::new(ENTITIES[0], tokens).into(),
        }
    })
    .await
}
