//! Random calls, through the real store from several instances, against a bucket written the textbook way.

mod model;
mod run;
mod skew;
mod terms;

use model::{ModelAnswer, ModelBucket};
use run::Comparison;
use terms::{MINUTE, next_minute};

/// Adds to `seen` how many calls were admitted, told to wait and refused for good, and the aggregator's rolls.
async fn compare(seed: u64, seen: &mut [u32; 4]) {
    let mut run = Comparison::new(seed).await;
    let mut bucket = ModelBucket::default();
    let mut again = None;
    for step in 0..50 {
        let amounts = again.take().unwrap_or_else(|| run.amounts());
        let charge = run.rng.u8(..5) > 0;
        let got = run.ask(amounts, charge).await;
        let want = bucket.ask(&run.policy, amounts, run.now, charge);
        assert_eq!(
            got,
            want,
            "seed {seed}, step {step}, {amounts:?} at {} against {}",
            run.weir.now(),
            run.document()
        );
        let rng = &mut run.rng;
        let to_edge = next_minute(run.now) - run.now - rng.i64(0..=1);
        let pauses = [
            0,
            0,
            1,
            rng.i64(0..2000),
            rng.i64(0..200_000),
            to_edge,
            rng.i64(0..90 * MINUTE),
        ];
        run.now += match want {
            // Come back with the same request exactly on time, or a millisecond early.
            ModelAnswer::Wait(millis, _) if rng.bool() => {
                again = Some(amounts);
                millis - rng.i64(0..=1)
            }
            _ => pauses[rng.usize(..pauses.len())],
        };
        seen[match want {
            ModelAnswer::Yes(_) => 0,
            ModelAnswer::Wait(..) => 1,
            ModelAnswer::Never => 2,
        }] += 1;
        if run
            .rng
            .u8(..if want == ModelAnswer::Never { 3 } else { 10 })
            == 0
        {
            run.change_policy().await;
        }
        if run.aggregate().await {
            bucket.touch(&run.policy, run.now);
            seen[3] += 1;
        }
    }
    run.assert_usage_is_exact().await;
}

#[tokio::test(start_paused = true)]
async fn several_instances_answer_exactly_as_one_textbook_bucket() {
    let mut seen = [0; 4];
    for seed in 0..18 {
        compare(seed, &mut seen).await;
    }
    assert!(
        seen.iter().all(|count| *count > 10),
        "too few of some outcome: {seen:?}"
    );
}
