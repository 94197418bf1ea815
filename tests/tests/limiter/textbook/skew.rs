//! With clocks that disagree no answer is exact, but the promises hold.

use std::collections::BTreeMap;

use super::model::ModelAnswer;
use super::run::Comparison;
use super::terms::{Kind, MINUTE, ModelLimit, PARTS, next_minute, next_reset};

/// The most that a clock is off, either way.
const SKEW: i64 = 3000;

/// What one admitted request took of one limit.
struct Debit {
    at: i64,
    parts: i128,
    resets_at: Option<i64>,
}

fn largest_capacity(terms: &ModelLimit, around: i64) -> i128 {
    terms
        .level_at(around - SKEW)
        .capacity
        .max(terms.level_at(around + SKEW).capacity)
}

fn assert_no_more_than_refill(terms: &ModelLimit, taken: &[Debit], context: &str) {
    for (index, first) in taken.iter().enumerate() {
        let mut left = largest_capacity(terms, first.at);
        let mut at = first.at - SKEW;
        for take in &taken[index..] {
            while at < take.at + SKEW {
                let to = next_minute(at).min(take.at + SKEW);
                left += terms.level_at(at).per_ms * i128::from(to - at);
                at = to;
            }
            left -= take.parts;
            assert!(
                left >= 0,
                "over-admitted from {} to {}: {context}",
                first.at,
                take.at
            );
        }
    }
}

/// Gives the number of periods that were used.
fn assert_each_period_is_spent_once(terms: &ModelLimit, taken: &[Debit], context: &str) -> usize {
    let mut used = BTreeMap::<i64, i128>::new();
    let mut last = 0;
    for take in taken {
        let end = take.resets_at.unwrap();
        let possible = match &terms.kind {
            Kind::Reset(crons) => [-SKEW, SKEW]
                .iter()
                .any(|skew| end == next_reset(crons, take.at + skew)),
            Kind::Session(length) => {
                end == last || end >= last + length && (end - length - take.at).abs() <= SKEW
            }
            Kind::Rate(_) => unreachable!(),
        };
        assert!(
            possible && end > take.at - SKEW,
            "no period ends at {end}, as told at {}: {context}",
            take.at
        );
        assert!(end >= last, "turned back at {}: {context}", take.at);
        let used = used.entry(end).or_default();
        *used += take.parts;
        last = end;
        assert!(
            *used <= largest_capacity(terms, take.at),
            "over-admitted at {}: {context}",
            take.at
        );
    }
    used.len()
}

#[tokio::test(start_paused = true)]
async fn skewed_clocks_neither_reset_twice_nor_admit_more_than_the_skew_refills() {
    let mut periods = 0;
    let mut refilled = 0;
    for seed in 1000..1012 {
        let mut run = Comparison::new(seed).await;
        run.skews = [
            -SKEW,
            SKEW,
            run.rng.i64(-SKEW..SKEW),
            run.rng.i64(-SKEW..SKEW),
        ];
        let policy = run.policy.clone();
        let mut admitted = vec![];
        for _ in 0..70 {
            let amounts = run.amounts();
            if let ModelAnswer::Yes(figures) = run.ask(amounts, true).await {
                admitted.push((run.now, amounts, figures));
            }
            // Stay near the edges, where the clocks disagree about the period.
            run.now += match run.rng.u8(..12) {
                0 => next_minute(run.now + SKEW) + run.rng.i64(0..4) * MINUTE - SKEW - run.now,
                1 => {
                    let ends = admitted
                        .last()
                        .and_then(|last| last.2.iter().find_map(|limit| limit.resets_at));
                    ends.map_or(0, |ends| (ends - SKEW - run.now).max(0))
                }
                _ => run.rng.i64(0..800),
            };
            if run.rng.u8(..30) == 0 {
                // A limit that comes and goes moves the others to new terms. It sorts last.
                if run.policy.remove("visitor").is_none() {
                    let terms = ModelLimit::random(0, Kind::random(2, &mut run.rng), &mut run.rng);
                    run.policy.insert("visitor".into(), terms);
                }
                run.publish().await;
            }
            run.aggregate().await;
        }
        for (index, terms) in policy.values().enumerate().filter(|(_, terms)| !terms.soft) {
            let taken = admitted.iter().map(|(at, amounts, figures)| Debit {
                at: *at,
                parts: i128::from(amounts[terms.unit]) * PARTS,
                resets_at: figures[index].resets_at,
            });
            let taken = taken.collect::<Vec<_>>();
            let context = format!("seed {seed}, {}", terms.json());
            if let Kind::Rate(_) = terms.kind {
                assert_no_more_than_refill(terms, &taken, &context);
                refilled += taken.len();
            } else {
                periods += assert_each_period_is_spent_once(terms, &taken, &context);
            }
        }
        run.assert_usage_is_exact().await;
    }
    assert!(
        periods > 20 && refilled > 80,
        "too little was tried: {periods} periods, {refilled} charges"
    );
}
