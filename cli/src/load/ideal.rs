//! How many requests a perfect limiter would have admitted. No I/O.

use weir_api::Standing;
use weir_rules::{Kind, Limit, Quota, Time};

/// A perfect limiter, which starts from the balances before the run.
#[derive(Default)]
pub struct IdealLimiter {
    pub limits: Vec<IdealLimit>,
    /// For each key, what one request costs. Keys share a parent's limits.
    pub costs: Vec<Vec<Cost>>,
}

pub struct Cost {
    /// An index into the limiter's `limits`.
    pub limit: usize,
    pub amount: i128,
}

/// A request that the server decided.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// By the server's clock.
    pub at: Time,
    pub key: usize,
}

/// One limit of one bucket, in ticks so small that a millisecond refills a whole number of them.
pub struct IdealLimit {
    label: String,
    ticks_per_token: i128,
    refill_per_ms: i128,
    capacity: i128,
    balance: i128,
    refilled_at: Time,
    /// When these figures stop holding, and why.
    next_change: Option<(Time, &'static str)>,
}

impl IdealLimiter {
    /// How many of the requests fit, each all or nothing. The error says why that is unknown.
    pub fn replay(mut self, mut arrivals: Vec<Arrival>) -> Result<u64, String> {
        arrivals.sort_by_key(|arrival| arrival.at);
        let mut admitted = 0;
        for arrival in arrivals {
            let costs = &self.costs[arrival.key];
            let mut fits = true;
            for cost in costs {
                let limit = &mut self.limits[cost.limit];
                limit.refill(arrival.at)?;
                fits &= limit.holds(cost.amount);
            }
            if fits {
                admitted += 1;
                for cost in costs {
                    self.limits[cost.limit].debit(cost.amount);
                }
            }
        }
        Ok(admitted)
    }
}

impl IdealLimit {
    /// `status` is what a check said of the limit at `at`.
    pub fn new(limit: &Limit, status: &Standing, at: Time) -> Self {
        let mut rate = None;
        let mut resets_at = status.resets_at;
        match limit.kind() {
            Kind::Rate(rate_limit) => rate = Some(rate_limit.rate),
            Kind::Quota(Quota::Calendar(_)) => {}
            Kind::Quota(Quota::Session(period)) => {
                // A session that the run itself opens ends no sooner than this.
                resets_at = resets_at.or(Some(at + period.millis()));
            }
        }
        let mut changes = Vec::from_iter(resets_at.map(|reset| (reset, "resets")));
        let mut scale = 1000;
        for (index, window) in limit.schedule.iter().enumerate() {
            match limit.next_window(index, at) {
                Some(next) if next.start > at => changes.push((next.start, "enters a window")),
                Some(current) => {
                    rate = window.rate.or(rate);
                    scale = window.scale.map_or(1000, |scale| scale.thousandths());
                    changes.push((current.end, "leaves a window"));
                }
                None => {}
            }
        }
        let amount = rate.map_or(0, |rate| rate.amount.thousandths());
        let period = rate.map_or(1, |rate| rate.period.millis());
        let ticks_per_token = i128::from(period) * 1_000_000;
        Self {
            label: format!(
                "{} of {} on {}",
                status.name, status.entity, status.resource
            ),
            ticks_per_token,
            refill_per_ms: i128::from(amount) * i128::from(scale),
            // A top-up can lift a quota above its capacity.
            capacity: ticks_per_token * status.capacity.max(status.remaining).get(),
            balance: ticks_per_token * status.remaining.get(),
            refilled_at: at,
            next_change: changes.into_iter().min(),
        }
    }

    fn refill(&mut self, now: Time) -> Result<(), String> {
        if let Some((at, what)) = self.next_change.filter(|(at, _)| *at <= now) {
            return Err(format!("{} {what} at {at}, inside the run", self.label));
        }
        let elapsed = (now - self.refilled_at).max(0);
        let refill = self.refill_per_ms.saturating_mul(elapsed.into());
        self.balance = self.balance.saturating_add(refill).min(self.capacity);
        self.refilled_at = self.refilled_at.max(now);
        Ok(())
    }

    fn holds(&self, amount: i128) -> bool {
        self.balance >= self.ticks_per_token * amount
    }

    fn debit(&mut self, amount: i128) {
        self.balance -= self.ticks_per_token * amount;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(seconds: i64) -> Time {
        "2027-03-01T10:00:00Z".parse::<Time>().unwrap() + seconds * Time::SECOND
    }

    fn ideal(limit: Value, capacity: i64, remaining: i64) -> IdealLimit {
        let status = json!({
            "entity": "ada", "resource": "chat", "name": "it", "source": "top", "unit": "requests",
            "capacity": capacity, "requested": 1, "remaining": remaining, "exceeded": false, "retry_after_ms": 0,
        });
        IdealLimit::new(
            &serde_json::from_value(limit).unwrap(),
            &serde_json::from_value(status).unwrap(),
            at(0),
        )
    }

    fn arrival(second: i64, key: usize) -> Arrival {
        Arrival {
            at: at(second),
            key,
        }
    }

    /// Ten requests at each of these seconds.
    fn flood(
        limit: IdealLimit,
        amount: i128,
        seconds: impl IntoIterator<Item = i64>,
    ) -> Result<u64, String> {
        let arrivals = seconds
            .into_iter()
            .flat_map(|second| [arrival(second, 0); 10])
            .collect();
        let limiter = IdealLimiter {
            limits: vec![limit],
            costs: vec![vec![Cost { limit: 0, amount }]],
        };
        limiter.replay(arrivals)
    }

    #[test]
    fn a_flood_gets_the_balance_and_the_refill_but_no_more_than_fits() {
        let rate = |remaining| ideal(json!({"rate": "0.5/s", "capacity": 6}), 6, remaining);
        assert_eq!(flood(rate(4), 1, 0..=10), Ok(9));
        assert_eq!(flood(rate(4), 3, (0..=10).rev()), Ok(3));
        assert_eq!(flood(rate(-4), 1, 0..=10), Ok(1));
        assert_eq!(flood(rate(6), 1, [100]), Ok(6));
    }

    #[test]
    fn keys_share_a_parent_and_a_refusal_takes_nothing() {
        let limits = [1, 9, 5]
            .map(|left| ideal(json!({"rate": "9/h"}), 9, left))
            .into();
        let one = |limit| Cost { limit, amount: 1 };
        let limiter = IdealLimiter {
            limits,
            costs: vec![vec![one(0), one(2)], vec![one(1), one(2)]],
        };
        let arrivals = [[arrival(0, 0); 8], [arrival(1, 1); 8]].concat();
        assert_eq!(limiter.replay(arrivals), Ok(5));
    }

    #[test]
    fn a_window_sets_the_rate_and_an_edge_or_reset_inside_the_run_makes_it_unknown() {
        let during = |cron| {
            ideal(
                json!({"rate": "4/s", "schedule": [{"cron": cron, "scale": 0.5}]}),
                2,
                0,
            )
        };
        assert_eq!(flood(during("0 10 * * *"), 1, 0..=5), Ok(10));
        assert!(
            flood(during("0 10 * * *"), 1, [60])
                .unwrap_err()
                .contains("leaves a window")
        );
        assert!(
            flood(during("1 10 * * *"), 1, [60])
                .unwrap_err()
                .contains("enters a window")
        );
        let session = || ideal(json!({"capacity": 3, "reset_after": "1min"}), 3, 7);
        assert_eq!(flood(session(), 1, 0..60), Ok(7));
        assert!(flood(session(), 1, 0..=60).unwrap_err().contains("resets"));
    }
}
