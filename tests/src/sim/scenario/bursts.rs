//! Limits that refill, under every fault: four bursts, with edges, idle days and new shard counts between them.

use fastrand::Rng;
use weir_rules::Time;

use super::Story;
use crate::sim::ask::{Ask, TEAM, family};
use crate::sim::caller;
use crate::sim::checked::Checked;
use crate::sim::job::{Ending, Job, Opening};
use crate::sim::model::{Kind, Limit, Price, Reset, Standing, USD};
use crate::sim::time::wait;
use crate::sim::{Faults, probes};

pub(super) const ENTITIES: [&str; 2] = ["ada", "bob"];

/// A `team` has leases and keys. Otherwise the callers are two lone entities who only acquire.
pub(super) async fn tell(story: &mut Story, team: bool) -> Checked {
    story.limits = limits(&mut story.rng);
    vary(story);
    run(story, team).await
}

/// The same, with a rolling limit that is short enough for stretches to end within the run.
pub(super) async fn rolling(story: &mut Story) -> Checked {
    let capacity = story.pick(&[20, 150, 1000]);
    let seconds = story.pick(&[1, 3, 8, 60]);
    story.limits = vec![Limit::new("tokens", capacity, Kind::Rolling { seconds })];
    vary(story);
    let team = story.rng.bool();
    run(story, team).await
}

/// Puts some limits in dollars or in shadow, and gives some a lockout.
fn vary(story: &mut Story) {
    for limit in &mut story.limits {
        if limit.unit == "tokens" && story.rng.u8(..5) == 0 {
            limit.unit = USD;
            story.world.price.set(Price(story.rng.u64(50..100)));
        }
        if story.rng.u8(..5) == 0 {
            limit.lockout = story.rng.choice([4, 30, 200]);
        }
        if story.rng.u8(..6) == 0 {
            limit.standing = Standing::Shadow;
        }
    }
}

async fn run(story: &mut Story, team: bool) -> Checked {
    let entities = if team { family(&[]) } else { String::new() };
    let top = format!(
        "on_unavailable: {}, ",
        story.pick(&["block", "block", "allow"])
    );
    let any_policy = |story: &mut Story| story.policy(&story.limits.clone(), &top, &entities);
    let first_policy = any_policy(story);
    let faults = Faults::all(&mut story.rng);
    let processes = story.pick(&[0, 0, 0, 1, 3]);
    story.open(&first_policy, faults, processes).await;
    burst(story, team).await?;
    for _ in 0..3 {
        match story.rng.u8(..8) {
            0 => wait(story.rng.i64(0..3 * Time::SECOND)).await,
            1 => wait(story.rng.i64(0..5 * Time::MINUTE)).await,
            // Just short of the turn of a minute, where windows change and quotas reset.
            2 | 3 => {
                wait(Time::MINUTE - story.world.table.now() % Time::MINUTE - story.rng.i64(0..200))
                    .await
            }
            4 => {
                // A bucket with a quota is kept for 35 days.
                let days = story.pick(&[2, 3, 37]);
                story.idle_for_days(days).await;
            }
            _ => {
                for limit in &mut story.limits {
                    if limit.standing == Standing::Shadow && story.rng.bool() {
                        limit.standing = Standing::Promoted(story.world.table.now());
                    }
                }
                let policy = any_policy(story);
                story.world.apply(&policy).await;
                // Sometimes the next burst comes while some instances still have the old policy.
                wait(story.pick(&[0, 7500, 8500, 10_000])).await;
            }
        }
        burst(story, team).await?;
    }
    story.calm().await;
    let probed = probe(story, team).await;
    story.close().await.and(probed)
}

/// One or two limits on tokens, and sometimes one on requests. Each is full again within ten minutes, and within
/// 50 s of a window's end.
pub(super) fn limits(rng: &mut Rng) -> Vec<Limit> {
    let limit = |rng: &mut Rng, unit, capacity: u64| {
        let per_minute = capacity * rng.u64(2..12) + rng.u64(..7);
        let kind = match rng.u8(..7) {
            0 | 1 => Kind::Rate {
                per_minute,
                scale: None,
            },
            2 => Kind::Rate {
                per_minute,
                scale: rng.choice([0.0, 0.5, 2.0]),
            },
            3 | 4 => Kind::Quota(Reset::Minutes([1, 2, 10][rng.usize(..3)])),
            5 => Kind::Rolling {
                seconds: [5, 40, 300][rng.usize(..3)],
            },
            _ => Kind::Session {
                seconds: [5, 40, 300][rng.usize(..3)],
            },
        };
        Limit::new(unit, capacity, kind)
    };
    let capacity = [20, 150, 400, 1000][rng.usize(..4)];
    let mut limits: Vec<_> = (0..rng.u64(1..=2))
        .map(|n| limit(rng, "tokens", capacity + n * 37))
        .collect();
    if rng.u8(..3) == 0 {
        let capacity = [6, 200][rng.usize(..2)];
        limits.push(limit(rng, "requests", capacity));
    }
    limits
}

/// Two of the team only make keyed calls, so nothing about their usage is unknown.
pub(super) fn team_job(rng: &mut Rng, tokens: u64) -> Job {
    let (opening, pair) = match rng.u8(..8) {
        0 => (Opening::Record(rng.u64(..)), &TEAM[..2]),
        1..4 => (Opening::Keyed(rng.u64(..)), &TEAM[..2]),
        _ => (Opening::Plain, &TEAM[2..]),
    };
    let ending = match rng.u8(..6) {
        0 => Ending::Keep,
        1 => Ending::Release,
        _ => Ending::Settle(rng.u64(..=2 * tokens)),
    };
    let ask = Ask {
        entity: pair[rng.usize(..2)],
        also: (rng.u8(..4) == 0).then_some(pair[1]),
        tokens,
    };
    let longest = if rng.u8(..20) == 0 {
        2 * Time::MINUTE
    } else {
        300
    };
    Job {
        opening,
        work_ms: rng.i64(0..longest),
        ending,
        doubled: rng.u8(..5) == 0,
        ..ask.into()
    }
}

/// Small requests make a bucket grow, and large ones drain it and must be gathered.
pub(super) async fn burst(story: &mut Story, team: bool) -> Checked {
    let capacity = story.limits[0].capacity;
    let count = story.rng.u64(10..30) / if team { 2 } else { 1 };
    let per_second = story.pick(&[10, 60, 300, 1500]);
    let usual = story.pick(&[1, capacity / 10, capacity / 10]);
    let large = story.rng.f64() * 0.3;
    let job = |rng: &mut Rng| {
        let entity = ENTITIES[usize::from(rng.u8(..10) == 0)];
        let tokens = if rng.f64() < large {
            rng.u64(1..=capacity / 2)
        } else {
            rng.u64(1..=usual)
        };
        if team {
            team_job(rng, tokens)
        } else {
            Ask::new(entity, tokens).into()
        }
    };
    caller::offer(&story.world, &mut story.rng, count, per_second, job).await?;
    story.check_balances().await
}

async fn probe(story: &mut Story, team: bool) -> Checked {
    let capacity = story.limits[0].capacity;
    let [first, second] = if team {
        [TEAM[0], ENTITIES[1]]
    } else {
        ENTITIES
    };
    for entity in [first, first, second] {
        probes::answers_hold(
            &story.world,
            &story.limits,
            Ask::new(entity, story.rng.u64(1..=capacity)),
        )
        .await?;
    }
    probes::until_full(&story.world).await;
    for entity in [first, second] {
        probes::admits(&story.world, Ask::new(entity, capacity)).await?;
    }
    Ok(())
}
