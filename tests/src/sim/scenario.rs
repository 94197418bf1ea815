//! One seed's story: limits, bursts and policy changes under every fault, then calm, then the checks.

use std::fmt;
use std::panic::catch_unwind;
use std::rc::Rc;

use fastrand::Rng;
use weir_rules::Time;

use super::ask::{Ask, TEAM, family};
use super::caller::{Ending, Job, Opening};
use super::checks::{self, Checked};
use super::model::{Kind, Limit, policy};
use super::world::{World, simulate, wait};
use super::{Faults, Sabotage, Tally, probes};

/// A minute before midnight, so that runs cross an hour and a day.
const START: &str = "2027-03-01T23:59:00Z";

const ENTITIES: [&str; 2] = ["ada", "bob"];

#[derive(Debug, Default)]
pub struct Run {
    pub tally: Tally,
    /// Every call, write and answer, in order.
    pub trace: Vec<String>,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub seed: u64,
    pub cause: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, cause } = self;
        let command = "cargo test --release --workspace --test simulation -- --ignored --nocapture many_seeds";
        write!(f, "seed {seed}: {cause}\nReproduce it, with a trace: WEIR_SIM_SEED={seed} {command}")
    }
}

pub fn run_seed(seed: u64, sabotage: Option<Sabotage>) -> Run {
    let panicked = |_| Run { failure: Some(Failure { seed, cause: "a panic".into() }), ..Run::default() };
    catch_unwind(|| simulate(seed, run(seed, sabotage))).unwrap_or_else(panicked)
}

async fn run(seed: u64, sabotage: Option<Sabotage>) -> Run {
    let mut rng = Rng::with_seed(seed);
    let (limits, faults) = (limits(&mut rng), Faults::all(&mut rng));
    let start = START.parse::<Time>().unwrap().millis() + rng.i64(0..Time::MINUTE);
    let gateway = seed % 4 == 1;
    let entities = if gateway { family(&[]) } else { String::new() };
    let first_policy = policy(&limits, pinned(&mut rng), &entities);
    let world = World::start(&mut rng, start, &first_policy).await;
    {
        let mut table = world.table.lock();
        (table.faults, table.sabotage) = (faults, sabotage);
        table.trace = Some(vec![format!("{first_policy} {faults:?}")]);
    }
    let mut story = Story { world: world.clone(), rng, limits, faults, start, gateway, entities };
    let told = tokio::select! {
        biased;
        () = world.table.runaway.notified() => Err("runaway: the calls to the table do not end".into()),
        told = story.tell() => told,
    };
    let failure = told.err().map(|cause| Failure { seed, cause });
    let mut table = world.table.lock();
    Run { tally: table.tally.clone(), trace: table.trace.take().unwrap_or_default(), failure }
}

/// One or two limits on tokens, and sometimes one on requests. Each is full again within ten minutes, and within
/// 50 s of a window's end.
fn limits(rng: &mut Rng) -> Vec<Limit> {
    let limit = |rng: &mut Rng, unit, capacity: u64| {
        let per_minute = capacity * rng.u64(2..12) + rng.u64(..7);
        let kind = match rng.u8(..6) {
            0 | 1 => Kind::Rate { per_minute, scale: None },
            2 => Kind::Rate { per_minute, scale: rng.choice([0.0, 0.5, 2.0]) },
            3 | 4 => Kind::Quota { minutes: [1, 2, 10][rng.usize(..3)] },
            _ => Kind::Session { seconds: [5, 40, 300][rng.usize(..3)] },
        };
        Limit { unit, capacity, kind }
    };
    let capacity = [20, 150, 400, 1000][rng.usize(..4)];
    let mut limits: Vec<_> = (0..rng.u64(1..=2)).map(|n| limit(rng, "tokens", capacity + n * 37)).collect();
    if rng.u8(..3) == 0 {
        let capacity = [6, 200][rng.usize(..2)];
        limits.push(limit(rng, "requests", capacity));
    }
    limits
}

fn pinned(rng: &mut Rng) -> u8 {
    [1, 1, 1, 2, 4, 8][rng.usize(..6)]
}

/// Two of the team only make keyed calls, so nothing about their usage is unknown.
fn team_job(rng: &mut Rng, tokens: u64) -> Job {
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
    let ask = Ask { entity: pair[rng.usize(..2)], also: (rng.u8(..4) == 0).then_some(pair[1]), tokens };
    let longest = if rng.u8(..20) == 0 { 2 * Time::MINUTE } else { 300 };
    Job { ask, opening, work_ms: rng.i64(0..longest), ending, doubled: rng.u8(..5) == 0 }
}

struct Story {
    world: Rc<World>,
    rng: Rng,
    limits: Vec<Limit>,
    faults: Faults,
    start: i64,
    /// Callers are a team, with leases and keys. Otherwise they are two lone entities who only acquire.
    gateway: bool,
    entities: String,
}

impl Story {
    async fn tell(&mut self) -> Checked {
        self.burst().await?;
        for _ in 0..3 {
            match self.rng.u8(..8) {
                0 => wait(self.rng.i64(0..3 * Time::SECOND)).await,
                1 => wait(self.rng.i64(0..5 * Time::MINUTE)).await,
                2 | 3 => self.approach_an_edge().await,
                4 => self.idle_for_days().await,
                _ => self.pin_shards().await,
            }
            self.burst().await?;
        }
        let world = self.world.clone();
        // A stream that had stopped stays so: no answer may depend on the aggregator.
        world.table.lock().faults = Faults { stream_stopped: self.faults.stream_stopped, ..Faults::default() };
        wait(12 * Time::SECOND).await;
        let probed = self.probe().await;
        let first = world.journal.borrow().iter().map(|entry| entry.began).min().unwrap_or(0);
        checks::never_over_admits(&world.bills.borrow(), &self.limits, first, self.faults.skew_ms)?;
        checks::fails_quickly_and_by_name(&world.journal.borrow())?;
        probed?;
        world.table.lock().faults.redeliver = self.faults.redeliver;
        checks::usage_is_exact(&world, self.start).await
    }

    /// The most tokens that one request can take.
    fn capacity(&self) -> u64 {
        self.limits[0].capacity
    }

    /// Small requests make a bucket grow, and large ones drain it and must be gathered.
    async fn burst(&mut self) -> Checked {
        let (capacity, gateway, rng) = (self.capacity(), self.gateway, &mut self.rng);
        let (count, per_second) = (rng.u64(10..30), [10, 60, 300, 1500][rng.usize(..4)]);
        let (usual, large) = ([1, capacity / 10, capacity / 10][rng.usize(..3)], rng.f64() * 0.3);
        let job = |rng: &mut Rng| {
            let entity = ENTITIES[usize::from(rng.u8(..10) == 0)];
            let tokens = if rng.f64() < large { rng.u64(1..=capacity / 2) } else { rng.u64(1..=usual) };
            if gateway { team_job(rng, tokens) } else { Ask::new(entity, tokens).into() }
        };
        self.world.offer(rng, if gateway { count / 2 } else { count }, per_second, job).await
    }

    /// Sometimes the next burst comes while some instances still have the old policy.
    async fn pin_shards(&mut self) {
        self.world.apply(&policy(&self.limits, pinned(&mut self.rng), &self.entities)).await;
        wait([0, 7500, 8500, 10_000][self.rng.usize(..4)]).await;
    }

    /// Stops just short of the turn of a minute, where windows change and quotas reset.
    async fn approach_an_edge(&mut self) {
        wait(Time::MINUTE - self.world.table.now() % Time::MINUTE - self.rng.i64(0..200)).await;
    }

    /// Some items are deleted before the next burst, and some during it.
    async fn idle_for_days(&mut self) {
        wait(self.rng.i64(2 * Time::DAY..4 * Time::DAY)).await;
        let table = self.world.table.clone();
        tokio::task::spawn_local(async move {
            for pause in [5, 10, 40, 200] {
                table.expire_some();
                wait(pause).await;
            }
        });
    }

    async fn probe(&mut self) -> Checked {
        let capacity = self.capacity();
        let [first, second] = if self.gateway { [TEAM[0], ENTITIES[1]] } else { ENTITIES };
        for entity in [first, first, second] {
            probes::answers_hold(&self.world, Ask::new(entity, self.rng.u64(1..=capacity))).await?;
        }
        probes::until_full(&self.world).await;
        for entity in [first, second] {
            probes::admits(&self.world, Ask::new(entity, capacity)).await?;
        }
        Ok(())
    }
}
