//! Steady traffic on one entity, or on its children, and what it costs.

use fastrand::Rng;
use weir_rules::Time;

use super::ask::{Ask, family};
use super::caller;
use super::job::{Ending, Job, Opening};
use super::journal::Attempt;
use super::model::{Limit, policy, rules};
use super::time::{simulate, wait};
use super::world::World;
use super::{Faults, checks};

const ASK: Ask = Ask::new("ada", 0);

/// What is printed each second.
const PROGRESS: [&str; 9] = [
    "admitted",
    "amended",
    "failed",
    "calls",
    "writes",
    "failed conditions",
    "conflicts",
    "throttles",
    "regroups",
];

/// Traffic that starts at once, with no instance running.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    pub seed: u64,
    pub per_second: u64,
    pub seconds: u64,
    pub limit_per_minute: u64,
    pub capacity: u64,
    /// Figures are counted from this second on.
    pub from_second: u64,
    /// The bucket is emptied first.
    pub empty: bool,
    /// Afterwards a request comes every 20 s, for up to half an hour.
    pub then_quiet: bool,
    /// So many keys under one parent send the traffic, and settle each lease to another count of tokens.
    pub keys: usize,
    /// Each acquire on the one entity has an `Idempotency-Key`, so only transactions write its bucket.
    pub keyed: bool,
    /// So many long-running processes serve it in place of Lambda, with `prefetch`.
    pub prefetchers: usize,
    pub faults: Faults,
}

#[derive(Clone, Debug, Default)]
pub struct Measured {
    /// Acquires and settlements, and how many of them succeeded.
    pub requests: u64,
    pub admitted: u64,
    /// Answered with an error, which a refusal is not.
    pub failed: u64,
    /// What one textbook bucket would have admitted of the same requests.
    pub ideal: u64,
    /// Sent to the table by instances and aggregator, whether they applied or not.
    pub writes: u64,
    pub calls: u64,
    pub throttles: u64,
    /// When the load ended.
    pub shards: u8,
    pub instances: usize,
    /// How many quiet seconds it took to be back at one shard.
    pub one_shard_after: Option<i64>,
}

impl Load {
    /// Fails if a promise was broken.
    pub fn run(self) -> Result<Measured, String> {
        simulate(self.seed, self.measure()).map_err(|cause| format!("{self:?}: {cause}"))
    }

    async fn measure(self) -> Result<Measured, String> {
        let mut rng = Rng::with_seed(self.seed);
        let mut limits = vec![Limit::rate(
            "requests",
            self.limit_per_minute,
            self.capacity,
        )];
        let keys: Vec<&str> = (0..self.keys).map(|n| &*format!("key{n}").leak()).collect();
        let (busiest, entities) = if keys.is_empty() {
            (ASK.entity, String::new())
        } else {
            ("org", family(&keys))
        };
        limits
            .extend(keys.first().map(|_| {
                Limit::rate("tokens", self.limit_per_minute * 1000, self.capacity * 1000)
            }));
        let job = |rng: &mut Rng| match rng.choice(&keys) {
            None if self.keyed => Job {
                opening: Opening::Keyed(rng.u64(..)),
                ..ASK.into()
            },
            None => ASK.into(),
            Some(key) => {
                let ending = Ending::Settle(if rng.bool() {
                    rng.u64(500..1000)
                } else {
                    rng.u64(1001..=1500)
                });
                Job {
                    work_ms: rng.i64(50..500),
                    ending,
                    ..Ask::new(key, 1000).into()
                }
            }
        };
        let start = crate::START.parse::<Time>().unwrap().millis();
        let world = World::start(&mut rng, start).await;
        let top = format!("prefetch: {}, {}", self.prefetchers > 0, rules(&limits, 1));
        world.apply(&policy(&top, &entities)).await;
        world.fleet.run_processes(self.prefetchers);
        for limit in &mut limits {
            limit.prefetchers = self.prefetchers;
        }
        // The template's batching window is 2 s.
        world.table.lock().faults = Faults {
            stream_delay_ms: 1750,
            ..self.faults
        };
        for _ in 0..if self.empty { self.capacity } else { 0 } {
            caller::acquire(&world, ASK).await;
        }
        let from = world.table.now() + self.from_second as i64 * Time::SECOND;
        let each_second = async {
            let mut timeline = vec![];
            for _ in 0..self.seconds {
                let tally = world.table.lock().tally.clone();
                let second = timeline.len();
                let shards = world.shards(busiest).await;
                let counts = PROGRESS
                    .map(|what| format!("{} {what}", tally.of(what)))
                    .join(", ");
                println!(
                    "by {second} s: {shards} shards, {} instances, {counts}",
                    world.fleet.size.get()
                );
                timeline.push(tally);
                wait(Time::SECOND).await;
            }
            timeline
        };
        let traffic = caller::offer(
            &world,
            &mut rng,
            self.per_second * self.seconds,
            self.per_second,
            job,
        );
        let (timeline, answered) = futures_util::join!(each_second, traffic);
        answered?;
        let before = &timeline[self.from_second as usize];

        let tally = world.table.lock().tally.clone();
        let journal = world.journal.borrow().clone();
        let counted = || journal.iter().filter(|entry| entry.began >= from);
        let mut measured = Measured {
            requests: counted().count() as u64,
            admitted: counted().filter(|entry| entry.succeeded()).count() as u64,
            failed: tally.of("failed") - before.of("failed"),
            ideal: self.ideal(&journal, from),
            writes: tally.of("writes") - before.of("writes"),
            calls: tally.of("calls") - before.of("calls"),
            shards: world.shards(busiest).await,
            throttles: tally.of("throttles") - before.of("throttles"),
            instances: world.fleet.size.get(),
            one_shard_after: None,
        };
        for seconds in (20..=1800).step_by(20).filter(|_| self.then_quiet) {
            wait(20 * Time::SECOND).await;
            super::probes::admits(&world, ASK).await?;
            if world.shards(busiest).await == 1 {
                measured.one_shard_after = Some(seconds);
                break;
            }
        }
        if self.prefetchers > 0 {
            // Usage is exact only once the last batches are back.
            wait(2 * Time::SECOND).await;
        }
        checks::never_over_admits(&world.bills.borrow(), &limits, start, 0)?;
        checks::fails_quickly_and_by_name(&world.journal.borrow())?;
        checks::usage_is_exact(&world, start).await?;
        Ok(measured)
    }

    fn ideal(&self, journal: &[Attempt], from: i64) -> u64 {
        let mut arrivals: Vec<_> = journal.iter().map(|entry| entry.began).collect();
        arrivals.sort_unstable();
        let mut balance = self.capacity as f64;
        let mut last = 0;
        let mut admitted = 0;
        for at in arrivals {
            let refill = (at - last) as f64 * self.limit_per_minute as f64 / Time::MINUTE as f64;
            balance = (balance + refill).min(self.capacity as f64);
            last = at;
            if balance >= 1.0 {
                balance -= 1.0;
                admitted += u64::from(at >= from);
            }
        }
        admitted
    }
}
