//! A token bucket as textbooks give it: a balance, refilled on each call. It shares no code with Weir.

use fastrand::Rng;
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub enum Answer {
    Yes { remaining: Vec<i64> },
    Wait { millis: i64, remaining: Vec<i64> },
    Never,
}

/// Balances count in this fraction of a token, which every period and decimal below divides.
const PARTS: i128 = 420_000 * 1000;

#[derive(Clone, Debug)]
pub struct Terms {
    /// 0 for requests, 1 for tokens.
    unit: usize,
    thousandths: i128,
    seconds: i128,
    capacity: i128,
}

impl Terms {
    pub fn random(rng: &mut Rng) -> Self {
        let thousandths = [rng.i128(1..20) * 1000, rng.i128(1..5000)][rng.usize(..2)];
        Self { unit: rng.usize(..2), thousandths, seconds: [1, 7, 30, 60][rng.usize(..4)], capacity: rng.i128(3..25) }
    }

    pub fn json(&self) -> Value {
        let rate = format!("{}.{:03}/{}s", self.thousandths / 1000, self.thousandths % 1000, self.seconds);
        let unit = ["requests", "tokens"][self.unit];
        json!({"unit": unit, "rate": rate, "capacity": self.capacity})
    }

    fn per_ms(&self) -> i128 {
        self.thousandths * PARTS / (self.seconds * 1_000_000)
    }
}

#[derive(Clone)]
pub struct Bucket {
    limits: Vec<(Terms, i128)>,
    at: i64,
}

impl Bucket {
    pub fn new(terms: Vec<Terms>, at: i64) -> Self {
        Self { limits: terms.into_iter().map(|terms| (terms.clone(), terms.capacity * PARTS)).collect(), at }
    }

    fn later(&self, now: i64) -> Self {
        let mut later = self.clone();
        for (terms, balance) in &mut later.limits {
            *balance = (*balance + terms.per_ms() * i128::from(now - self.at)).min(terms.capacity * PARTS);
        }
        later.at = now;
        later
    }

    fn fits(&self, amounts: [u64; 2]) -> bool {
        self.limits.iter().all(|(terms, balance)| *balance >= i128::from(amounts[terms.unit]) * PARTS)
    }

    fn remaining(&self) -> Vec<i64> {
        self.limits.iter().map(|(_, balance)| balance.div_euclid(PARTS) as i64).collect()
    }

    pub fn ask(&mut self, amounts: [u64; 2], now: i64, charge: bool) -> Answer {
        *self = self.later(now);
        if self.fits(amounts) {
            for (terms, balance) in self.limits.iter_mut().filter(|_| charge) {
                *balance -= i128::from(amounts[terms.unit]) * PARTS;
            }
            return Answer::Yes { remaining: self.remaining() };
        }
        let (mut early, mut late) = (now, now + (1 << 40));
        if !self.later(late).fits(amounts) {
            return Answer::Never;
        }
        while late - early > 1 {
            let middle = early + (late - early) / 2;
            *(if self.later(middle).fits(amounts) { &mut late } else { &mut early }) = middle;
        }
        Answer::Wait { millis: late - now, remaining: self.remaining() }
    }
}
