//! Steady traffic on one entity against a healthy table, and what it costs.

use fastrand::Rng;
use weir_rules::Time;

use super::model::{Limit, policy};
use super::world::{Ask, Entry, World, simulate, wait};
use super::{Tally, checks};

const ASK: Ask = Ask { entity: "ada", tokens: 0 };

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
}

#[derive(Clone, Debug, Default)]
pub struct Measured {
    pub requests: u64,
    pub admitted: u64,
    /// What one textbook bucket would have admitted of the same requests.
    pub ideal: u64,
    /// Sent to the table by instances and aggregator, whether they applied or not.
    pub writes: u64,
    pub calls: u64,
    /// When the load ended.
    pub shards: u8,
    pub instances: usize,
    /// How many quiet seconds it took to be back at one shard.
    pub one_shard_after: Option<i64>,
    /// What had happened by the start of each second, and the shards then.
    pub timeline: Vec<(Tally, u8)>,
}

impl Load {
    /// Fails if a promise was broken.
    pub fn run(self) -> Result<Measured, String> {
        simulate(self.seed, self.measure()).map_err(|cause| format!("{self:?}: {cause}"))
    }

    async fn measure(self) -> Result<Measured, String> {
        let mut rng = Rng::with_seed(self.seed);
        let limits = [Limit::rate("requests", self.limit_per_minute, self.capacity)];
        let start = crate::START.parse::<Time>().unwrap().millis();
        let world = World::start(&mut rng, start, &policy(&limits, 1)).await;
        // The template's batching window is 2 s.
        world.table.lock().faults.stream_delay_ms = 1750;
        for _ in 0..if self.empty { self.capacity } else { 0 } {
            world.acquire(ASK).await;
        }
        let from = world.table.now() + self.from_second as i64 * Time::SECOND;
        let each_second = async {
            let mut timeline = vec![];
            for _ in 0..self.seconds {
                let tally = world.table.lock().tally.clone();
                timeline.push((tally, world.shards(ASK.entity).await));
                wait(Time::SECOND).await;
            }
            timeline
        };
        let traffic = world.offer(&mut rng, self.per_second * self.seconds, self.per_second, |_| ASK);
        let (timeline, ()) = futures_util::join!(each_second, traffic);
        let before = &timeline[self.from_second as usize].0;

        let (tally, journal) = (world.table.lock().tally.clone(), world.journal.borrow().clone());
        let counted = || journal.iter().filter(|entry| entry.began >= from);
        let mut measured = Measured {
            requests: counted().count() as u64,
            admitted: counted().filter(|entry| entry.is_admitted()).count() as u64,
            ideal: self.ideal(&journal, from),
            writes: tally.of("writes") - before.of("writes"),
            calls: tally.of("calls") - before.of("calls"),
            shards: world.shards(ASK.entity).await,
            instances: world.fleet.size.get(),
            one_shard_after: None,
            timeline,
        };
        for seconds in (20..=1800).step_by(20).filter(|_| self.then_quiet) {
            wait(20 * Time::SECOND).await;
            super::probes::admits(&world, ASK).await?;
            if world.shards(ASK.entity).await == 1 {
                measured.one_shard_after = Some(seconds);
                break;
            }
        }
        checks::never_over_admits(&world.journal.borrow(), &limits, 0)?;
        checks::fails_quickly_and_by_name(&world.journal.borrow())?;
        checks::usage_is_exact(&world, start).await?;
        Ok(measured)
    }

    fn ideal(&self, journal: &[Entry], from: i64) -> u64 {
        let mut arrivals: Vec<_> = journal.iter().map(|entry| entry.began).collect();
        arrivals.sort_unstable();
        let (mut balance, mut last, mut admitted) = (self.capacity as f64, 0, 0);
        for at in arrivals {
            let refill = (at - last) as f64 * self.limit_per_minute as f64 / Time::MINUTE as f64;
            (balance, last) = ((balance + refill).min(self.capacity as f64), at);
            if balance >= 1.0 {
                balance -= 1.0;
                admitted += u64::from(at >= from);
            }
        }
        admitted
    }
}
