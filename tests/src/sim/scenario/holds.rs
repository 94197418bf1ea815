//! Concurrency limits under every fault. Holders renew, some of them just in time or too late, and some crash.

use fastrand::Rng;
use weir_rules::Time;

use super::Story;
use super::bursts::{ENTITIES, team_job};
use crate::sim::ask::{Ask, TEAM, family};
use crate::sim::checked::Checked;
use crate::sim::job::Job;
use crate::sim::model::{Kind, Limit, Reset};
use crate::sim::time::wait;
use crate::sim::{Faults, caller, probes};

pub(super) async fn tell(story: &mut Story) -> Checked {
    let timeout_s = story.pick(&[4, 8, 40]);
    let (unit, slots) = story.pick(&[
        ("requests", 2),
        ("requests", 5),
        ("tokens", 20),
        ("tokens", 64),
    ]);
    story.limits = vec![Limit::new(unit, slots, Kind::Concurrent { timeout_s })];
    if story.rng.bool() {
        // Its resets regroup the bucket under the holders.
        story.limits.push(Limit::quota(300, Reset::Minutes(1)));
    }
    let team = story.rng.bool();
    let entities = if team { family(&[]) } else { String::new() };
    let limits = story.limits.clone();
    let policy = story.policy(&limits, "", &entities);
    let faults = Faults::all(&mut story.rng);
    let processes = story.pick(&[0, 0, 1, 3]);
    story.open(&policy, faults, processes).await;

    let timeout = timeout_s * Time::SECOND;
    for _ in 0..3 {
        let policy = story.policy(&limits, "", &entities);
        let edit_after = story.rng.i64(0..timeout);
        // The slowest is steady traffic, which outlasts the holds of those who crash.
        let per_second = story.pick(&[1, 1, 30, 500]);
        let world = &story.world;
        let edit = async {
            wait(edit_after).await;
            world.apply(&policy).await;
            Ok(())
        };
        let job = |rng: &mut Rng| job(rng, team, timeout);
        futures_util::try_join!(
            edit,
            caller::offer(world, &mut story.rng, 14, per_second, job)
        )?;
        story.check_balances().await?;
        match story.rng.u8(..6) {
            0 => story.idle_for_days(3).await,
            1 | 2 => wait(story.rng.i64(0..timeout)).await,
            _ => {}
        }
    }
    story.close().await?;

    probes::until_full(&story.world).await;
    let entity = if team { TEAM[0] } else { ENTITIES[0] };
    let (callers, tokens) = if unit == "tokens" {
        (1, slots)
    } else {
        (slots, 1)
    };
    for _ in 0..callers {
        probes::admits(&story.world, Ask::new(entity, tokens)).await?;
    }
    Ok(())
}

fn job(rng: &mut Rng, team: bool, timeout: i64) -> Job {
    let tokens = rng.u64(1..=10);
    let mut job = team_job(rng, tokens);
    if !team {
        job.ask = Ask::new(ENTITIES[0], tokens);
    }
    let work_ms = match rng.u8(..4) {
        0 => rng.i64(0..300),
        1 => rng.i64(timeout..timeout + timeout / 8),
        _ => rng.i64(0..timeout),
    };
    Job {
        work_ms,
        renewals: rng.u8(..4),
        keeps_first_token: rng.u8(..3) == 0,
        ..job
    }
}
