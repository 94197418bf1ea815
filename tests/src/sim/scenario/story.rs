//! What every plot has: a world, the limits that must hold in it, and the checks at its end.

use std::rc::Rc;

use fastrand::Rng;
use weir_rules::Time;

use crate::sim::Faults;
use crate::sim::checked::Checked;
use crate::sim::checks;
use crate::sim::model::{Limit, policy, rules};
use crate::sim::table::expire_some;
use crate::sim::time::wait;
use crate::sim::world::World;

/// A minute before midnight, so that runs cross an hour and a day.
const START: &str = "2027-03-01T23:59:00Z";

pub(super) struct Story {
    pub world: Rc<World>,
    pub rng: Rng,
    /// They hold for every bucket throughout, whatever else changes.
    pub limits: Vec<Limit>,
    faults: Faults,
    start: i64,
}

impl Story {
    pub async fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let start = START.parse::<Time>().unwrap().millis() + rng.i64(0..Time::MINUTE);
        let world = World::start(&mut rng, start).await;
        Self {
            world,
            rng,
            limits: vec![],
            faults: Faults::default(),
            start,
        }
    }

    /// Applies the first policy and starts the faults. With no `processes`, Lambda serves the requests.
    pub async fn open(&mut self, policy: &str, faults: Faults, processes: usize) {
        self.world.apply(policy).await;
        self.world.fleet.run_processes(processes);
        self.faults = if processes > 0 {
            faults.with_rare_crashes()
        } else {
            faults
        };
        let mut table = self.world.table.lock();
        table.faults = self.faults;
        table.note(self.start, || {
            format!("{processes} processes, {:?}", self.faults)
        });
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A policy with these limits on some number of shards, at the price in force.
    pub fn policy(&mut self, limits: &[Limit], top: &str, entities: &str) -> String {
        let prices = self.world.price.get().keys();
        policy(
            &format!("{top}{prices}{}", rules(limits, self.shards())),
            entities,
        )
    }

    /// A least number of shards.
    pub fn shards(&mut self) -> u8 {
        self.pick(&[1, 1, 1, 2, 4, 8])
    }

    /// Some items are deleted before the next burst, and some during it.
    pub async fn idle_for_days(&mut self, days: i64) {
        wait(days * Time::DAY + self.rng.i64(0..Time::DAY)).await;
        let table = self.world.table.clone();
        tokio::task::spawn_local(async move {
            for pause in [5, 10, 40, 200] {
                expire_some(&table);
                wait(pause).await;
            }
        });
    }

    /// No caller may be at work.
    pub async fn check_balances(&self) -> Checked {
        let skew = self.faults.skew_ms;
        checks::balances_mint_nothing(&self.world, &self.limits, skew).await?;
        checks::holders_fit_their_slots(&self.world.tenures.borrow(), &self.limits, skew)?;
        checks::slots_are_accounted_for(&self.world, &self.limits, skew).await
    }

    /// Stops the faults, and waits until every instance has the rules in force.
    pub async fn calm(&self) {
        // A stream that had stopped stays so: no answer may depend on the aggregator.
        let Faults {
            stream_stopped,
            partitions,
            ..
        } = self.faults;
        self.world.table.lock().faults = Faults {
            stream_stopped,
            partitions,
            ..Faults::default()
        };
        wait(12 * Time::SECOND).await;
    }

    /// Checks all that has happened.
    pub async fn close(&self) -> Checked {
        self.calm().await;
        let world = &self.world;
        let skew = self.faults.skew_ms;
        let first = world
            .journal
            .borrow()
            .iter()
            .map(|entry| entry.began)
            .min()
            .unwrap_or(0);
        checks::never_over_admits(&world.bills.borrow(), &self.limits, first, skew)?;
        checks::fails_quickly_and_by_name(&world.journal.borrow())?;
        checks::degrades_only_in_an_outage(&world.journal.borrow())?;
        checks::only_enforced_limits_refuse(&world.journal.borrow(), &self.limits, skew)?;
        checks::locks_hold(
            &world.locks.borrow(),
            &world.journal.borrow(),
            &world.bills.borrow(),
            &self.limits,
            skew,
        )?;
        self.check_balances().await?;
        checks::refusal_counts_never_overstate(world).await?;
        world.table.lock().faults.redeliver = self.faults.redeliver;
        checks::usage_is_exact(world, self.start).await
    }
}
