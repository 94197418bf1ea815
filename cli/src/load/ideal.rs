//! How many requests a perfect limiter would have admitted. No I/O.

use weir_rules::{Limit, Time};

/// The limits before the run.
#[derive(Default)]
pub struct Start {
    pub meters: Vec<Meter>,
    /// For each key, the meters that it draws on and how much. Keys share a parent's meters.
    pub draws: Vec<Vec<(usize, i64)>>,
}

/// One limit of one bucket, in ticks so small that a millisecond refills a whole number of them.
pub struct Meter {
    label: String,
    token: i128,
    per_ms: i128,
    full: i128,
    balance: i128,
    at: Time,
    /// When these terms stop holding, and why.
    change: Option<(Time, &'static str)>,
}

/// What `/check` said of a limit.
pub struct Reading {
    pub at: Time,
    pub capacity: i64,
    pub remaining: i64,
    pub resets_at: Option<Time>,
}

impl Meter {
    pub fn new(
        label: String,
        limit: &Limit,
        Reading {
            at,
            capacity,
            remaining,
            resets_at,
        }: Reading,
    ) -> Self {
        // A session that the run itself opens ends no sooner than this.
        let reset = resets_at.or(limit.reset_after.map(|period| at + period.millis()));
        let mut changes = Vec::from_iter(reset.map(|reset| (reset, "resets")));
        let (mut rate, mut scale) = (limit.rate, 1000);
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
        let (amount, period) = rate.map_or((0, 1), |rate| {
            (rate.amount.thousandths(), rate.period.millis())
        });
        let token = i128::from(period) * 1_000_000;
        Self {
            label,
            token,
            per_ms: i128::from(amount) * i128::from(scale),
            // A top-up can lift a quota above its capacity.
            full: token * i128::from(capacity.max(remaining)),
            balance: token * i128::from(remaining),
            at,
            change: changes.into_iter().min(),
        }
    }

    fn has(&mut self, amount: i64, now: Time) -> Result<bool, String> {
        if let Some((at, what)) = self.change.filter(|(at, _)| *at <= now) {
            return Err(format!("{} {what} at {at}, inside the run", self.label));
        }
        let refill = self.per_ms.saturating_mul((now - self.at).max(0).into());
        self.balance = self.balance.saturating_add(refill).min(self.full);
        self.at = self.at.max(now);
        Ok(self.balance >= self.token * i128::from(amount))
    }
}

/// Replays `arrivals`, each a time and a key, all or nothing. The error says why the answer is unknown.
pub fn admitted(
    Start { mut meters, draws }: Start,
    mut arrivals: Vec<(Time, usize)>,
) -> Result<u64, String> {
    arrivals.sort_by_key(|(at, _)| *at);
    let mut admitted = 0;
    for (now, key) in arrivals {
        let mut fits = true;
        for &(meter, amount) in &draws[key] {
            fits &= meters[meter].has(amount, now)?;
        }
        if fits {
            admitted += 1;
            for &(meter, amount) in &draws[key] {
                let meter = &mut meters[meter];
                meter.balance -= meter.token * i128::from(amount);
            }
        }
    }
    Ok(admitted)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn at(seconds: i64) -> Time {
        "2027-03-01T10:00:00Z".parse::<Time>().unwrap() + seconds * Time::SECOND
    }

    fn meter(limit: Value, capacity: i64, remaining: i64) -> Meter {
        let reading = Reading {
            at: at(0),
            capacity,
            remaining,
            resets_at: None,
        };
        Meter::new(
            "it".into(),
            &serde_json::from_value(limit).unwrap(),
            reading,
        )
    }

    /// Ten requests at each of these seconds.
    fn flood(
        meter: Meter,
        amount: i64,
        seconds: impl IntoIterator<Item = i64>,
    ) -> Result<u64, String> {
        let arrivals = seconds
            .into_iter()
            .flat_map(|second| [(at(second), 0); 10])
            .collect();
        admitted(
            Start {
                meters: vec![meter],
                draws: vec![vec![(0, amount)]],
            },
            arrivals,
        )
    }

    #[test]
    fn a_flood_gets_the_balance_and_the_refill_but_no_more_than_fits() {
        let rate = |remaining| meter(json!({"rate": "0.5/s", "capacity": 6}), 6, remaining);
        assert_eq!(flood(rate(4), 1, 0..=10), Ok(9));
        assert_eq!(flood(rate(4), 3, (0..=10).rev()), Ok(3));
        assert_eq!(flood(rate(-4), 1, 0..=10), Ok(1));
        assert_eq!(flood(rate(6), 1, [100]), Ok(6));
    }

    #[test]
    fn keys_share_a_parent_and_a_refusal_takes_nothing() {
        let meters = [1, 9, 5]
            .map(|left| meter(json!({"rate": "9/h"}), 9, left))
            .into();
        let start = Start {
            meters,
            draws: vec![vec![(0, 1), (2, 1)], vec![(1, 1), (2, 1)]],
        };
        let arrivals = [[(at(0), 0); 8], [(at(1), 1); 8]].concat();
        assert_eq!(admitted(start, arrivals), Ok(5));
    }

    #[test]
    fn a_window_sets_the_rate_and_an_edge_or_reset_inside_the_run_makes_it_unknown() {
        let during = |cron| {
            meter(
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
        let session = || meter(json!({"capacity": 3, "reset_after": "1min"}), 3, 7);
        assert_eq!(flood(session(), 1, 0..60), Ok(7));
        assert!(flood(session(), 1, 0..=60).unwrap_err().contains("resets"));
    }
}
