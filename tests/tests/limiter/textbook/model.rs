//! A bucket as textbooks give it: balances, walked forward a minute at a time. It shares no code with Weir.

use std::collections::BTreeMap;

use super::terms::{CYCLE, Kind, ModelLimit, PARTS, next_minute, next_reset};

pub type ModelPolicy = BTreeMap<String, ModelLimit>;

#[derive(Debug, PartialEq)]
pub enum ModelAnswer {
    Yes(Vec<Figures>),
    Wait(i64, Vec<Figures>),
    Never,
}

#[derive(Debug, PartialEq)]
pub struct Figures {
    pub capacity: i64,
    pub remaining: i64,
    pub exceeded: bool,
    pub resets_at: Option<i64>,
}

/// One limit at one instant.
#[derive(Clone, Copy)]
struct Held {
    at: i64,
    /// A rate limit's balance, or minus what a quota has used.
    parts: i128,
    quota: bool,
    opened: Option<i64>,
    /// Until a limit is written it is full, whatever the window.
    written: bool,
}

impl Held {
    fn full(terms: &ModelLimit, at: i64) -> Self {
        let quota = !matches!(terms.kind, Kind::Rate(_));
        Self {
            at,
            parts: if quota {
                0
            } else {
                terms.level_at(at).capacity
            },
            quota,
            opened: None,
            written: false,
        }
    }

    fn later(mut self, terms: &ModelLimit, now: i64) -> Self {
        if !self.written {
            return Self::full(terms, now);
        }
        if !self.quota {
            self.parts = self.parts.min(terms.level_at(self.at).capacity);
            while self.at < now {
                let level = terms.level_at(self.at);
                let to = next_minute(self.at).min(now);
                let refilled =
                    (self.parts + level.per_ms * i128::from(to - self.at)).min(level.capacity);
                self.parts = refilled.min(terms.level_at(to).capacity);
                self.at = to;
            }
        }
        if self.resets_at(terms).is_some_and(|end| end <= now) {
            Self::full(terms, now)
        } else {
            Self { at: now, ..self }
        }
    }

    fn resets_at(&self, terms: &ModelLimit) -> Option<i64> {
        match &terms.kind {
            Kind::Rate(_) => None,
            Kind::Reset(crons) => Some(next_reset(crons, self.at)),
            Kind::Session(length) => self.opened.map(|opened| opened + length),
        }
    }

    fn balance(&self, terms: &ModelLimit) -> i128 {
        self.parts
            + if self.quota {
                terms.level_at(self.at).capacity
            } else {
                0
            }
    }

    fn holds(&self, terms: &ModelLimit, amounts: [u64; 2]) -> bool {
        self.balance(terms) >= i128::from(amounts[terms.unit]) * PARTS
    }
}

/// Every limit as of its last write, and the policy at that write.
#[derive(Default)]
pub struct ModelBucket(
    BTreeMap<String, Held>,
    Option<Vec<(String, serde_json::Value)>>,
);

fn text(policy: &ModelPolicy) -> Vec<(String, serde_json::Value)> {
    policy
        .iter()
        .map(|(name, terms)| (name.clone(), terms.json()))
        .collect()
}

impl ModelBucket {
    fn at<'a>(&self, policy: &'a ModelPolicy, now: i64) -> Vec<(&'a ModelLimit, Held)> {
        let limit = |(name, terms): (&String, &'a ModelLimit)| {
            let held = self
                .0
                .get(name)
                .copied()
                .unwrap_or_else(|| Held::full(terms, now));
            // New terms drop any part of a balance that is finer than they count: under a millisecond's refill.
            let parts = held.parts - held.parts.rem_euclid(terms.grain());
            (terms, Held { parts, ..held }.later(terms, now))
        };
        policy.iter().map(limit).collect()
    }

    /// Of the limits that the policy lacks, only the quotas that have used something are remembered.
    fn write(&mut self, policy: &ModelPolicy, limits: &[(&ModelLimit, Held)]) {
        self.1 = Some(text(policy));
        self.0.retain(|_, held| held.quota && held.parts < 0);
        self.0.extend(
            policy
                .keys()
                .cloned()
                .zip(limits.iter().map(|(_, held)| Held {
                    written: true,
                    ..*held
                })),
        );
    }

    /// A write that charges nothing, as the aggregator's does.
    pub fn touch(&mut self, policy: &ModelPolicy, now: i64) {
        self.write(policy, &self.at(policy, now));
    }

    pub fn ask(
        &mut self,
        policy: &ModelPolicy,
        amounts: [u64; 2],
        now: i64,
        charge: bool,
    ) -> ModelAnswer {
        let mut limits = self.at(policy, now);
        let exceeded: Vec<_> = limits
            .iter()
            .map(|(terms, held)| !held.holds(terms, amounts))
            .collect();
        let hard = limits
            .iter()
            .copied()
            .filter(|(terms, _)| !terms.soft)
            .collect();
        let ready = first_fit(hard, amounts, now);
        // A refusal stores new terms.
        if charge
            && ready != Some(now)
            && self
                .1
                .as_ref()
                .is_some_and(|stored| *stored != text(policy))
        {
            self.write(policy, &limits);
        }
        let Some(ready) = ready else {
            return ModelAnswer::Never;
        };
        if ready == now && charge {
            for (terms, held) in &mut limits {
                held.parts -= i128::from(amounts[terms.unit]) * PARTS;
                held.opened.get_or_insert(now);
            }
            self.write(policy, &limits);
        }
        let figures = limits
            .iter()
            .zip(exceeded)
            .map(|((terms, held), exceeded)| Figures {
                capacity: (terms.level_at(now).capacity / PARTS) as i64,
                remaining: held.balance(terms).div_euclid(PARTS) as i64,
                exceeded,
                resets_at: held.resets_at(terms),
            });
        if ready == now {
            ModelAnswer::Yes(figures.collect())
        } else {
            ModelAnswer::Wait(ready - now, figures.collect())
        }
    }
}

/// Tries each minute in turn, until a whole cycle of the crons changes no balance.
fn first_fit(
    mut limits: Vec<(&ModelLimit, Held)>,
    amounts: [u64; 2],
    mut early: i64,
) -> Option<i64> {
    let mut cycle_ago = None;
    loop {
        // Within a minute a balance only rises.
        let fits = |at| {
            limits
                .iter()
                .all(|(terms, held)| held.later(terms, at).holds(terms, amounts))
        };
        let mut late = next_minute(early) - 1;
        if fits(late) {
            while early < late {
                let middle = early + (late - early) / 2;
                if fits(middle) {
                    late = middle
                } else {
                    early = middle + 1
                }
            }
            return Some(late);
        }
        early = late + 1;
        limits
            .iter_mut()
            .for_each(|(terms, held)| *held = held.later(terms, early));
        if early % CYCLE == 0 {
            let balances = Some(
                limits
                    .iter()
                    .map(|(_, held)| held.parts)
                    .collect::<Vec<_>>(),
            );
            if cycle_ago == balances {
                return None;
            }
            cycle_ago = balances;
        }
    }
}
