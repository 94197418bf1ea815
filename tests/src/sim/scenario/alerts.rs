//! A daily quota with thresholds under every fault, through top-ups, midnights and new shard counts.
//!
//! A burst has only keyed acquires, so what it charged is known, and its order cannot matter to what it crosses.

use std::collections::BTreeMap;

use fastrand::Rng;
use weir_rules::Time;

use super::Story;
use super::bursts::ENTITIES;
use crate::sim::ask::{Ask, Meter, TEAM, family};
use crate::sim::cashier::{self, Payment};
use crate::sim::checked::Checked;
use crate::sim::checks::{Crossed, each_crossing_alerts_once};
use crate::sim::job::{Job, Opening};
use crate::sim::model::Threshold::{self, Below, Percent};
use crate::sim::model::{Kind, Limit, Price, Reset};
use crate::sim::time::wait;
use crate::sim::{Faults, caller};

const THRESHOLDS: [&[Threshold]; 3] = [
    &[Percent(50), Percent(80), Percent(100)],
    &[Below(30), Below(1)],
    &[Percent(25), Percent(90), Below(15)],
];

/// After this long, every instance has seen a change or an edge, and no skew can confuse two steps.
const PAUSE: i64 = 12 * Time::SECOND;

/// One bucket's quota in the current period.
#[derive(Clone, Copy)]
struct Budget {
    had: i64,
    left: i64,
}

struct Watcher<'a> {
    story: &'a mut Story,
    caller: &'static str,
    entities: String,
    budgets: BTreeMap<Meter, Budget>,
    crossings: Vec<Crossed>,
}

pub(super) async fn tell(story: &mut Story) -> Checked {
    wait(Time::HOUR).await;
    let capacity = story.pick(&[40, 50, 101]);
    story.limits = vec![Limit {
        thresholds: story.pick(&THRESHOLDS),
        ..Limit::new("tokens", capacity, Kind::Funded(Some(Reset::Daily)))
    }];
    let team = story.rng.u8(..4) == 0;
    let mut watcher = Watcher {
        story,
        caller: if team { TEAM[0] } else { ENTITIES[0] },
        entities: if team { family(&[]) } else { String::new() },
        budgets: BTreeMap::new(),
        crossings: vec![],
    };
    Box::pin(watcher.run()).await?;
    story.close().await
}

impl Watcher<'_> {
    async fn run(&mut self) -> Checked {
        let policy = self.policy();
        let faults = Faults::all(&mut self.story.rng);
        let processes = self.story.pick(&[0, 0, 2]);
        self.story.open(&policy, faults, processes).await;
        self.start_period();
        for _ in 0..6 {
            Box::pin(self.burst()).await?;
            match self.story.rng.u8(..6) {
                0 | 1 => Box::pin(self.top_up()).await?,
                2 => {
                    wait(Time::DAY - self.story.world.table.now() % Time::DAY).await;
                    self.start_period();
                }
                3 => {
                    let policy = self.policy();
                    self.story.world.apply(&policy).await;
                }
                _ => {}
            }
            wait(PAUSE).await;
        }
        each_crossing_alerts_once(&self.story.world, &self.crossings, faults.skew_ms).await
    }

    fn policy(&mut self) -> String {
        self.story
            .policy(&self.story.limits.clone(), "", &self.entities)
    }

    fn start_period(&mut self) {
        let had = self.story.limits[0].capacity as i64;
        let charges = Ask::new(self.caller, 1).cost(Price(0));
        let meters = charges.iter().map(|charge| charge.meter);
        self.budgets = meters
            .filter(|meter| meter.2 == "tokens")
            .map(|meter| (meter, Budget { had, left: had }))
            .collect();
    }

    async fn top_up(&mut self) -> Checked {
        let rng = &mut self.story.rng;
        let (meter, budget) = rng.choice(&mut self.budgets).expect("there is a budget");
        let payment = Payment {
            meter: *meter,
            amount: rng.i64(1..60),
            expires: None,
            key: rng.u64(..),
            doubled: rng.bool(),
        };
        budget.had += payment.amount;
        budget.left += payment.amount;
        cashier::pay(&self.story.world, 0, payment).await.map(drop)
    }

    /// Some bursts ask for just what is left, or for a token less.
    async fn burst(&mut self) -> Checked {
        let world = self.story.world.clone();
        let began = world.table.now();
        let billed = world.bills.borrow().len();
        let left = self
            .budgets
            .values()
            .map(|budget| budget.left)
            .min()
            .unwrap_or(0);
        let (count, least, most) = match self.story.rng.u8(..4) {
            0 => (1, (left - 1).max(1) as u64, left.max(1) as u64),
            _ => (5, 1, self.story.limits[0].capacity / 5),
        };
        let job = |rng: &mut Rng| Job {
            opening: Opening::Keyed(rng.u64(..)),
            ..Ask::new(self.caller, rng.u64(least..=most)).into()
        };
        caller::offer(&world, &mut self.story.rng, count, 50, job).await?;

        let bills = world.bills.borrow();
        for (meter, budget) in &mut self.budgets {
            let Budget { had, left: before } = *budget;
            let charges = bills[billed..].iter().flat_map(|bill| &bill.charges);
            let own = charges.filter(|charge| charge.meter == *meter);
            budget.left -= own.map(|charge| charge.amount).sum::<i64>();
            for &threshold in self.story.limits[0].thresholds {
                if !threshold.is_crossed(had, before) && threshold.is_crossed(had, budget.left) {
                    self.crossings.push(Crossed {
                        meter: *meter,
                        threshold,
                        began,
                        had,
                    });
                }
            }
        }
        Ok(())
    }
}
