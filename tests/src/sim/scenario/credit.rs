//! A quota with credit under every fault: wallets, lifetime allowances and packs that outlast a reset.
//!
//! The story goes step by step, and after each the books of every bucket must balance exactly. Within a step, only
//! those things happen at once whose order cannot matter to the outcome.

use std::collections::BTreeMap;

use fastrand::Rng;
use futures_util::future::try_join_all;
use weir_rules::Time;

use super::Story;
use super::bursts::{ENTITIES, team_job};
use crate::sim::ask::{Ask, Charge, Meter, TEAM, family};
use crate::sim::cashier::{self, Payment};
use crate::sim::checked::Checked;
use crate::sim::insist::DRAIN;
use crate::sim::job::{Ending, Job, Opening};
use crate::sim::journal::Basis;
use crate::sim::model::{Kind, Limit, NEVER, Price, Purse, Reset, USD};
use crate::sim::time::wait;
use crate::sim::{Faults, caller, checks};

/// The quota's position among the story's limits.
const QUOTA: usize = 1;

/// No step lasts this long, so one that starts this far from an edge stays clear of it.
const LONGEST_STEP: i64 = 10 * Time::MINUTE;

/// After this long, every instance has seen a change or an edge.
const SEEN_BY_ALL: i64 = 12 * Time::SECOND;

/// A throttled return goes on after its caller is answered, but not for this long.
const RETURNS_OVER: i64 = 15 * Time::SECOND;

struct Bank<'a> {
    story: &'a mut Story,
    /// One who makes keyed calls and one who makes plain ones, who may be the same.
    callers: [&'static str; 2],
    entities: String,
    purses: BTreeMap<Meter, Purse>,
    /// Whether any credit has a date.
    dated: bool,
}

pub(super) async fn tell(story: &mut Story) -> Checked {
    let unit = story.pick(&["tokens", USD]);
    let capacity = story.pick(&[0, 0, 40, 150]);
    let reset = story.pick(&[None, Some(Reset::Daily), Some(Reset::Daily)]);
    story.limits = vec![
        Limit::rate("requests", 100_000, 100_000),
        Limit::new(unit, capacity, Kind::Funded(reset)),
    ];
    if unit == USD {
        story.world.price.set(Price(story.rng.u64(30..100)));
    }
    let team = story.rng.u8(..3) == 0;
    let callers = if team {
        [TEAM[0], TEAM[2]]
    } else {
        [ENTITIES[0]; 2]
    };
    let charges = callers
        .iter()
        .flat_map(|caller| Ask::new(caller, 1).cost(Price(0)));
    let purse = Purse::new(capacity, reset, story.world.table.now());
    let meters = charges
        .map(|charge| charge.meter)
        .filter(|meter| meter.2 == unit);
    let mut bank = Bank {
        callers,
        entities: if team { family(&[]) } else { String::new() },
        purses: meters.map(|meter| (meter, purse.clone())).collect(),
        dated: story.rng.u8(..3) > 0,
        story,
    };
    Box::pin(bank.run()).await?;
    story.close().await
}

impl Bank<'_> {
    async fn run(&mut self) -> Checked {
        let policy = self.policy(QUOTA + 1);
        let faults = Faults::all(&mut self.story.rng);
        let processes = self.story.pick(&[0, 0, 1, 3]);
        self.story.open(&policy, faults, processes).await;
        self.keep_clear_of_edges().await;
        self.fund().await?;
        for _ in 0..8 {
            match self.story.rng.u8(..10) {
                0..3 => Box::pin(self.trade()).await?,
                3..6 => Box::pin(self.straddle()).await?,
                6 => Box::pin(self.trade_across_a_reset()).await?,
                7 => self.fund().await?,
                // Past the life of a bucket without credit.
                _ => Box::pin(self.interlude(37)).await?,
            }
            self.audit(&BTreeMap::new()).await?;
        }
        Ok(())
    }

    /// With the first so many of the story's limits.
    fn policy(&mut self, limits: usize) -> String {
        let limits = self.story.limits[..limits].to_vec();
        self.story.policy(&limits, "", &self.entities)
    }

    async fn apply(&mut self, limits: usize) {
        let policy = self.policy(limits);
        self.story.world.apply(&policy).await;
        wait(SEEN_BY_ALL).await;
    }

    fn now(&self) -> i64 {
        self.story.world.table.now()
    }

    fn next_edge(&self) -> i64 {
        self.purses
            .values()
            .map(Purse::next_edge)
            .fold(NEVER, i64::min)
    }

    fn purse(&mut self, meter: Meter) -> &mut Purse {
        self.purses
            .get_mut(&meter)
            .expect("every bucket has a purse")
    }

    fn any_meter(&mut self) -> Meter {
        *self
            .story
            .rng
            .choice(self.purses.keys())
            .expect("there is a purse")
    }

    /// Passes every edge that is behind or near.
    async fn keep_clear_of_edges(&mut self) {
        while self.next_edge() < self.now() + LONGEST_STEP {
            self.pass(self.next_edge()).await;
        }
    }

    async fn pass(&mut self, edge: i64) {
        let early = edge + SEEN_BY_ALL - self.now();
        if early > 0 {
            wait(early).await;
        }
        self.purses
            .values_mut()
            .for_each(|purse| purse.advance_to(edge));
    }

    /// `doubts` are what acquires that got no answer may have cost each bucket.
    async fn audit(&mut self, doubts: &BTreeMap<Meter, i64>) -> Checked {
        self.keep_clear_of_edges().await;
        let world = &self.story.world;
        for (meter, purse) in &mut self.purses {
            let status = world.status(*meter, QUOTA).await?;
            checks::books_balance(purse, &status, doubts.get(meter).copied().unwrap_or(0))?;
            if purse.books.expired > 0 {
                world.count("audits after credit expired");
            }
        }
        Ok(())
    }

    fn payment(&mut self, meter: Meter, amount: i64, expires: Option<i64>) -> Payment {
        let rng = &mut self.story.rng;
        Payment {
            meter,
            amount,
            expires,
            key: rng.u64(..),
            doubled: rng.u8(..4) == 0,
        }
    }

    /// Books a payment of which Weir says that it `added` so much.
    fn book(&mut self, payment: Payment, added: i64) {
        let purse = self.purse(payment.meter);
        match payment.amount {
            ..0 => purse.take_back(-added),
            amount => purse.top_up(amount, payment.expires),
        }
    }

    /// With nothing else going on, so the answer is known.
    async fn pay(&mut self, meter: Meter, amount: i64, expires: Option<i64>) -> Checked {
        let payment = self.payment(meter, amount, expires);
        let expected = amount.max(-self.purse(meter).credit());
        let added = cashier::pay(&self.story.world, QUOTA, payment).await?;
        if added != expected {
            return Err(format!(
                "wrong credit: {payment:?} added {added}, not {expected}"
            ));
        }
        self.book(payment, added);
        Ok(())
    }

    /// Gives every bucket some credit.
    async fn fund(&mut self) -> Checked {
        let dates =
            [20 * Time::MINUTE, 5 * Time::HOUR, 30 * Time::HOUR].map(|life| self.now() + life);
        for meter in Vec::from_iter(self.purses.keys().copied()) {
            let amount = self.story.rng.i64(20..200);
            let expires = if self.dated && self.story.rng.bool() {
                self.story.pick(&dates)
            } else {
                NEVER
            };
            self.pay(meter, amount, Some(expires)).await?;
        }
        Ok(())
    }

    /// Something other than traffic. It may be so many idle days.
    async fn interlude(&mut self, days: i64) -> Checked {
        let meter = self.any_meter();
        let amount = self.story.rng.i64(1..100);
        match self.story.rng.u8(..10) {
            0 => self.fund().await?,
            1 => self.pay(meter, amount, None).await?,
            2 => self.pay(meter, -amount, Some(NEVER)).await?,
            3 => {
                cashier::reset(&self.story.world, meter).await?;
                self.purse(meter).start_afresh();
            }
            4 | 5 if self.next_edge() < NEVER => self.pass(self.next_edge()).await,
            6 => {
                if self.story.limits[QUOTA].unit == USD {
                    self.story
                        .world
                        .price
                        .set(Price(self.story.rng.u64(30..100)));
                } else {
                    self.story.limits[QUOTA].capacity += amount as u64;
                    self.purses
                        .values_mut()
                        .for_each(|purse| purse.raise_capacity(amount));
                }
                self.apply(QUOTA + 1).await;
            }
            7 => {
                self.apply(QUOTA).await;
                self.story.world.count("removals");
                self.offer(3, 30, true).await?;
                if self.story.rng.bool() {
                    self.idle(days).await;
                }
                self.apply(QUOTA + 1).await;
            }
            _ => self.idle(days).await,
        }
        self.keep_clear_of_edges().await;
        Ok(())
    }

    async fn idle(&mut self, days: i64) {
        self.story.idle_for_days(days).await;
        wait(Time::SECOND).await;
    }

    /// Callers of every sort. Unless they `may_overdraw`, none is charged more than it was admitted for.
    fn jobs(&self, may_overdraw: bool) -> impl Fn(&mut Rng) -> Job + use<> {
        let [keyed, plain] = self.callers;
        move |rng| {
            let tokens = rng.u64(1..=40);
            let mut job = team_job(rng, tokens);
            job.ask = Ask::new(
                if matches!(job.opening, Opening::Plain) {
                    plain
                } else {
                    keyed
                },
                tokens,
            );
            job.work_ms %= 300;
            if !may_overdraw {
                if let Opening::Record(key) = job.opening {
                    job.opening = Opening::Keyed(key);
                }
                if let Ending::Settle(total) = &mut job.ending {
                    *total /= 2;
                }
            }
            job
        }
    }

    async fn offer(&mut self, count: u64, per_second: u64, may_overdraw: bool) -> Checked {
        let jobs = self.jobs(may_overdraw);
        caller::offer(
            &self.story.world,
            &mut self.story.rng,
            count,
            per_second,
            jobs,
        )
        .await?;
        wait(RETURNS_OVER).await;
        Ok(())
    }

    /// Charges each purse the net of the bills from this one on, and audits.
    async fn book_bills(&mut self, first: usize) -> Checked {
        let mut net = BTreeMap::<_, i64>::new();
        let mut doubts = BTreeMap::new();
        for bill in &self.story.world.bills.borrow()[first..] {
            let sums = if bill.basis == Basis::Unknown {
                &mut doubts
            } else {
                &mut net
            };
            for charge in bill.charges_to(QUOTA, &self.story.limits[QUOTA]) {
                *sums.entry(charge.meter).or_default() += charge.amount;
            }
        }
        for (meter, amount) in net {
            self.purse(meter).spend(amount);
        }
        self.audit(&doubts).await
    }

    /// A burst, during which the shards change, and lasting credit is either added or taken back.
    async fn trade(&mut self) -> Checked {
        let first = self.story.world.bills.borrow().len();
        let sign = self.story.pick(&[1, 1, -1]);
        let payments = [(); 2].map(|()| {
            let meter = self.any_meter();
            let amount = sign * self.story.rng.i64(1..80);
            (
                self.story.rng.i64(0..300),
                self.payment(meter, amount, Some(NEVER)),
            )
        });
        let policy = self.policy(QUOTA + 1);
        let world = self.story.world.clone();
        world.apply(&policy).await;
        let pay = async |(delay, payment)| {
            wait(delay).await;
            cashier::pay(&world, QUOTA, payment).await
        };
        let per_second = self.story.pick(&[10, 60, 1000]);
        let (added, ()) = futures_util::try_join!(
            try_join_all(payments.map(pay)),
            self.offer(10, per_second, true)
        )?;
        for ((_, payment), added) in payments.into_iter().zip(added) {
            self.book(payment, added);
        }
        self.book_bills(first).await
    }

    /// Which side of a reset a charge falls on is unknown, so this is only for where that cannot matter.
    async fn trade_across_a_reset(&mut self) -> Checked {
        let edge = self.next_edge();
        if edge == NEVER || !self.purses.values().all(Purse::has_one_source) {
            return self.trade().await;
        }
        let first = self.story.world.bills.borrow().len();
        wait(edge - self.now() - self.story.rng.i64(0..400)).await;
        self.offer(12, 40, false).await?;
        self.story.world.count("bursts across a reset");
        self.pass(edge).await;
        self.book_bills(first).await
    }

    /// One lease is taken, something else happens, and then it is settled.
    async fn straddle(&mut self) -> Checked {
        let rng = &mut self.story.rng;
        let ask = Ask::new(self.callers[0], rng.u64(1..=120));
        let total = if rng.bool() {
            0
        } else {
            rng.u64(..=ask.tokens * 3 / 2)
        };
        let job = Job {
            opening: Opening::Keyed(rng.u64(..)),
            ending: if total == 0 {
                Ending::Release
            } else {
                Ending::Settle(total)
            },
            doubled: rng.bool(),
            ..ask.into()
        };
        let unit = self.story.limits[QUOTA].unit;
        let in_unit = |charges: Vec<Charge>| {
            Vec::from_iter(charges.into_iter().filter(|charge| charge.meter.2 == unit))
        };
        let price = self.story.world.price.get();
        let cost = in_unit(ask.cost(price));
        let fits = cost
            .iter()
            .all(|charge| self.purses[&charge.meter].remaining() >= charge.amount);
        // An instance may refuse from memory for a second.
        wait(DRAIN).await;
        let holder = match (caller::open(&self.story.world, job).await?, fits) {
            (Some(holder), true) => holder,
            (None, false) => return self.fund().await,
            _ => {
                return Err(format!(
                    "wrong credit: it is {fits} that {ask:?} fits {:?}, and Weir disagrees",
                    self.purses
                ));
            }
        };
        let drawn = Vec::from_iter(
            cost.iter()
                .map(|charge| self.purse(charge.meter).spend(charge.amount)),
        );
        Box::pin(self.interlude(2)).await?;
        holder.finish(&self.story.world).await?;
        for (Charge { meter, amount, .. }, drawn) in
            in_unit(ask.settlement(total, price)).into_iter().zip(drawn)
        {
            match amount {
                ..0 => self.purse(meter).refund(drawn, -amount),
                _ => drop(self.purse(meter).spend(amount)),
            }
        }
        Ok(())
    }
}
