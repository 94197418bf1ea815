//! How many requests a perfect limiter would have admitted. No I/O.

use weir_api::Amount;
use weir_rules::Time;

use super::ideal_limit::IdealLimit;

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
    /// With what the request's prices add.
    pub amount: Amount,
}

/// A request that the server decided.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// By the server's clock.
    pub at: Time,
    pub key: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ideal {
    pub admitted: u64,
    /// Of those, the ones that a shadow limit would have refused.
    pub shadowed: u64,
}

impl IdealLimiter {
    /// How many of the requests fit, each all or nothing. The error says why that is unknown.
    pub fn replay(mut self, mut arrivals: Vec<Arrival>) -> Result<Ideal, String> {
        arrivals.sort_by_key(|arrival| arrival.at);
        let limits = &mut self.limits;
        let mut ideal = Ideal::default();
        for Arrival { at, key } in arrivals {
            let costs = &self.costs[key];
            for cost in costs {
                limits[cost.limit].advance(at)?;
            }
            let (fitting, short): (Vec<_>, Vec<_>) = costs
                .iter()
                .partition(|cost| limits[cost.limit].holds(cost.amount));
            let is_admitted = short.iter().all(|cost| limits[cost.limit].shadow);
            for cost in &short {
                let limit = &mut limits[cost.limit];
                if is_admitted || !limit.shadow {
                    limit.refuse(at);
                }
            }
            if is_admitted {
                ideal.admitted += 1;
                ideal.shadowed += u64::from(!short.is_empty());
                for cost in fitting {
                    limits[cost.limit].debit(cost.amount, at);
                }
            }
        }
        Ok(ideal)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(seconds: i64) -> Time {
        "2027-03-01T10:00:00Z".parse::<Time>().unwrap() + seconds * Time::SECOND
    }

    /// A bucket with one limit, `it`.
    fn bucket(limit: Value, capacity: impl Into<Value>, remaining: impl Into<Value>) -> Value {
        let status = json!({
            "entity": "ada", "resource": "chat", "name": "it", "source": "top",
            "unit": limit["unit"].as_str().unwrap_or("requests"),
            "capacity": capacity.into(), "requested": 0, "remaining": remaining.into(),
            "exceeded": false, "retry_after_ms": 0,
        });
        json!({
            "entity": "ada", "resource": "chat", "checked_at": at(0), "shards": 1, "regrouping": false,
            "rules": {
                "limits": {"it": limit}, "decimals": {"usd": 6},
                "mode": "enforce", "cascade": true, "counts_toward": [], "shards": 1,
            },
            "limits": [status], "shard_states": [],
        })
    }

    fn ideal(bucket: &Value) -> IdealLimit {
        let bucket = serde_json::from_str(&bucket.to_string()).unwrap();
        IdealLimit::new(&bucket, &"it".parse().unwrap()).unwrap()
    }

    fn cost(limit: usize, amount: &str) -> Cost {
        let amount = amount.parse().unwrap();
        Cost { limit, amount }
    }

    fn arrival(second: i64, key: usize) -> Arrival {
        Arrival {
            at: at(second),
            key,
        }
    }

    /// Ten requests at each of these seconds, which ask the same of every bucket.
    fn replay(
        buckets: &[&Value],
        amount: &str,
        seconds: impl IntoIterator<Item = i64>,
    ) -> Result<Ideal, String> {
        let arrivals = seconds
            .into_iter()
            .flat_map(|second| [arrival(second, 0); 10])
            .collect();
        let limiter = IdealLimiter {
            limits: buckets.iter().copied().map(ideal).collect(),
            costs: vec![
                (0..buckets.len())
                    .map(|limit| cost(limit, amount))
                    .collect(),
            ],
        };
        limiter.replay(arrivals)
    }

    fn flood(
        bucket: &Value,
        amount: &str,
        seconds: impl IntoIterator<Item = i64>,
    ) -> Result<u64, String> {
        replay(&[bucket], amount, seconds).map(|ideal| ideal.admitted)
    }

    #[test]
    fn a_flood_gets_the_balance_and_the_refill_but_no_more_than_fits() {
        let rate = |remaining| bucket(json!({"rate": "0.5/s", "capacity": 6}), 6, remaining);
        assert_eq!(flood(&rate(4), "1", 0..=10), Ok(9));
        assert_eq!(flood(&rate(4), "3", (0..=10).rev()), Ok(3));
        assert_eq!(flood(&rate(-4), "1", 0..=10), Ok(1));
        assert_eq!(flood(&rate(6), "1", [100]), Ok(6));
    }

    #[test]
    fn keys_share_a_parent_and_a_refusal_takes_nothing() {
        let limits = [1, 9, 5].map(|left| ideal(&bucket(json!({"rate": "9/h"}), 9, left)));
        let one = |limit| cost(limit, "1");
        let limiter = IdealLimiter {
            limits: limits.into(),
            costs: vec![vec![one(0), one(2)], vec![one(1), one(2)]],
        };
        let arrivals = [[arrival(0, 0); 8], [arrival(1, 1); 8]].concat();
        assert_eq!(limiter.replay(arrivals).unwrap().admitted, 5);
    }

    #[test]
    fn a_window_sets_the_rate_and_an_edge_or_reset_inside_the_run_makes_it_unknown() {
        let during = |cron| {
            let limit = json!({"rate": "4/s", "schedule": [{"cron": cron, "scale": 0.5}]});
            bucket(limit, 2, 0)
        };
        let why_unknown = |bucket| flood(&bucket, "1", [60]).unwrap_err();
        assert_eq!(flood(&during("0 10 * * *"), "1", 0..=5), Ok(10));
        assert!(why_unknown(during("0 10 * * *")).contains("leaves a window"));
        assert!(why_unknown(during("1 10 * * *")).contains("enters a window"));
        let session = bucket(json!({"capacity": 3, "reset_after": "1min"}), 3, 7);
        assert_eq!(flood(&session, "1", 0..60), Ok(7));
        assert!(why_unknown(session).contains("resets"));
    }

    #[test]
    fn holds_and_rolling_charges_come_back_and_so_do_those_from_before_the_run() {
        for limit in [
            json!({"concurrent": 3, "timeout": "10s"}),
            json!({"capacity": 3, "rolling": "10s"}),
        ] {
            let idle = bucket(limit.clone(), 3, 3);
            assert_eq!(flood(&idle, "1", 0..10), Ok(3));
            assert_eq!(flood(&idle, "1", 0..=20), Ok(9));
            let mut busy = bucket(limit, 3, 1);
            busy["returns"] = json!({"it": [{"amount": 2, "until": at(4)}]});
            assert_eq!(flood(&busy, "1", 0..4), Ok(1));
            assert_eq!(flood(&busy, "1", 0..14), Ok(4));
        }
    }

    #[test]
    fn a_lockout_lasts_as_stated_however_often_it_is_tried() {
        let mut locking = bucket(json!({"rate": "2/s", "lockout": "5s"}), 2, 2);
        assert_eq!(flood(&locking, "1", 0..5), Ok(2));
        assert_eq!(flood(&locking, "1", 0..=10), Ok(6));
        locking["limits"][0]["locked_until"] = json!(at(3));
        assert_eq!(flood(&locking, "1", 0..3), Ok(0));
        assert!(flood(&locking, "1", 0..=3).unwrap_err().contains("lockout"));
    }

    #[test]
    fn the_credit_that_expires_first_is_spent_first_and_then_is_gone() {
        let mut wallet = bucket(json!({"capacity": 2, "reset": "never"}), 2, 30);
        wallet["credits"] = json!({"it": [{"amount": 25, "until": at(5)}, {"amount": 3}]});
        assert_eq!(flood(&wallet, "1", [0, 1, 2, 3]), Ok(30));
        assert_eq!(flood(&wallet, "1", [0, 5, 9000]), Ok(15));
    }

    #[test]
    fn money_is_counted_exactly() {
        let wallet = json!({"unit": "usd", "capacity": 0.3, "reset": "never"});
        assert_eq!(flood(&bucket(wallet, 0.3, 0.3), "0.1", [0]), Ok(3));
        let rate = bucket(json!({"unit": "usd", "rate": "0.5/s"}), 0.5, 0);
        assert_eq!(flood(&rate, "0.125", 0..=2), Ok(8));
        assert_eq!(flood(&rate, "0.125001", 0..=2), Ok(6));
    }

    #[test]
    fn a_shadow_limit_refuses_nothing_and_is_charged_only_what_fits() {
        let enforced = bucket(json!({"rate": "6/s"}), 6, 6);
        let shadow = bucket(json!({"rate": "2/s", "shadow": true}), 2, 2);
        let expected = Ideal {
            admitted: 18,
            shadowed: 12,
        };
        assert_eq!(replay(&[&enforced, &shadow], "1", 0..3), Ok(expected));
    }
}
