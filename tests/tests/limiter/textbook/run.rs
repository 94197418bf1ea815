//! One seeded run: a deployment, its changing policy, and what its callers were charged.

use fastrand::Rng;
use serde_json::{Map, json};
use weir_limiter::Error;
use weir_rules::{BucketId, LimitStatus, Namespace, Request, Time};
use weir_store::{BucketItemId, Read};
use weir_tests::Weir;

use super::model::{Figures, ModelAnswer, ModelPolicy};
use super::terms::{CYCLE, Kind, ModelLimit, UNITS};

pub struct Comparison {
    pub seed: u64,
    pub rng: Rng,
    pub weir: Weir,
    pub policy: ModelPolicy,
    /// The true time.
    pub now: i64,
    /// How far ahead the clocks of the three instances and the aggregator are.
    pub skews: [i64; 4],
    removed: ModelPolicy,
    charged: [u64; 2],
    refusals: Vec<i64>,
}

impl Comparison {
    pub async fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let weir = Weir::new().await;
        let now = weir.now().millis() + rng.i64(0..CYCLE);
        let limit = |number| {
            let kind = Kind::random(rng.usize(..4), &mut rng);
            (
                format!("l{number}"),
                ModelLimit::random(rng.usize(..2), kind, &mut rng),
            )
        };
        let policy = (0..1 + seed % 4).map(limit).collect();
        let removed = ModelPolicy::new();
        let mut run = Self {
            seed,
            rng,
            weir,
            policy,
            now,
            skews: [0; 4],
            removed,
            charged: [0; 2],
            refusals: vec![],
        };
        run.publish().await;
        run
    }

    pub fn document(&self) -> String {
        let limits: Map<_, _> = self
            .policy
            .iter()
            .map(|(name, terms)| (name.clone(), terms.json()))
            .collect();
        json!({"units": ["tokens"], "limits": limits}).to_string()
    }

    pub async fn publish(&mut self) {
        self.weir.clock.set(Time::from_millis(self.now));
        self.weir.policy(&self.document()).await;
        self.now = self.weir.now().millis();
    }

    /// Changes, removes or restores one limit. The first is never removed, and it alone changes its resets.
    pub async fn change_policy(&mut self) {
        let rng = &mut self.rng;
        let name = rng.choice(self.policy.keys()).unwrap().clone();
        if let Some((name, terms)) = self.removed.pop_first() {
            self.policy.insert(name, terms);
        } else if name != "l0" && rng.bool() {
            self.removed.extend(self.policy.remove_entry(&name));
        } else {
            let old = &self.policy[&name];
            let kind = match old.kind {
                Kind::Rate(_) => Kind::random(2, rng),
                Kind::Reset(_) if name == "l0" => Kind::random(0, rng),
                Kind::Session(_) if name == "l0" => Kind::random(1, rng),
                _ => old.kind.clone(),
            };
            self.policy
                .insert(name, ModelLimit::random(old.unit, kind, rng));
        }
        self.publish().await;
    }

    pub fn amounts(&mut self) -> [u64; 2] {
        [self.rng.u64(0..=4), self.rng.u64(0..=10)]
    }

    /// Asks a random instance. It first lets a run of refusals cool, since a flood is answered from memory.
    pub async fn ask(&mut self, amounts: [u64; 2], charge: bool) -> ModelAnswer {
        self.now = self
            .now
            .max(self.refusals.iter().nth_back(5).map_or(0, |at| at + 1001));
        let instance = self.rng.usize(..3);
        self.weir
            .clock
            .set(Time::from_millis(self.now + self.skews[instance]));
        let consume =
            serde_json::from_value(json!({"requests": amounts[0], "tokens": amounts[1]})).unwrap();
        let request = [Request::new(
            "u".parse().unwrap(),
            "api".parse().unwrap(),
            consume,
        )];
        let limiter = &self.weir.instances[instance].limiter;
        let namespace = &Namespace::default();
        let result = if charge {
            limiter.acquire(namespace, &request).await
        } else {
            limiter.check(namespace, &request).await
        };
        let figures = |limit: &LimitStatus| Figures {
            capacity: limit.capacity as i64,
            remaining: limit.remaining,
            exceeded: limit.exceeded,
            resets_at: limit.resets_at.map(Time::millis),
        };
        let answer = match result {
            Ok(yes) if yes.allowed => ModelAnswer::Yes(yes.limits.iter().map(figures).collect()),
            Ok(no) => ModelAnswer::Wait(
                no.retry_after_ms as i64,
                no.limits.iter().map(figures).collect(),
            ),
            Err(Error::ExceedsCapacity { .. }) => ModelAnswer::Never,
            Err(other) => panic!("seed {}: {other}", self.seed),
        };
        match answer {
            ModelAnswer::Yes(_) if charge => {
                self.charged = [0, 1].map(|unit| self.charged[unit] + amounts[unit])
            }
            ModelAnswer::Yes(_) => {}
            _ => self.refusals.push(self.now),
        }
        answer
    }

    /// By the seed, the aggregator is stopped, running, or also given old records. Says whether it wrote the bucket.
    pub async fn aggregate(&mut self) -> bool {
        if self.seed.is_multiple_of(3) || self.rng.u8(..3) > 0 {
            return false;
        }
        self.weir
            .clock
            .set(Time::from_millis(self.now + self.skews[3]));
        let before = self.version().await;
        if self.seed % 3 == 2 && self.rng.u8(..5) == 0 {
            self.weir.redeliver(self.rng.usize(5..50)).await;
        } else {
            self.weir.stream().await;
        }
        self.version().await != before
    }

    async fn version(&self) -> Option<u64> {
        let entity = "u".parse().unwrap();
        let resource = "api".parse().unwrap();
        let place = BucketItemId {
            bucket: BucketId {
                namespace: Namespace::default(),
                entity,
                resource,
            },
            shard: None,
        };
        let items = self.weir.instances[0]
            .limiter
            .store()
            .buckets(&[place], Read::Consistent)
            .await
            .unwrap();
        items[0].as_ref().map(|item| item.version)
    }

    pub async fn assert_usage_is_exact(&self) {
        self.weir.stream().await;
        let usage = self.weir.get("usage?window=month").await.expect(200);
        let rows = usage["items"].as_array().unwrap();
        let booked = UNITS.map(|unit| {
            rows.iter()
                .filter_map(|row| row["consumed"][unit].as_u64())
                .sum::<u64>()
        });
        assert_eq!(booked, self.charged, "seed {}", self.seed);
    }
}
