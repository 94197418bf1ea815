//! Random calls, through the real store from several instances, against a bucket written the textbook way.

mod model;
mod run;
mod skew;
mod terms;

use model::{Answer, Bucket};
use run::Run;
use terms::{MINUTE, next_minute};

/// Adds to `seen` how many calls were admitted, told to wait and refused for good, and the aggregator's rolls.
async fn compare(seed: u64, seen: &mut [u32; 4]) {
    let (mut run, mut bucket, mut again) = (Run::new(seed).await, Bucket::default(), None);
    for step in 0..50 {
        let (amounts, charge) = (
            again.take().unwrap_or_else(|| run.amounts()),
            run.rng.u8(..5) > 0,
        );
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
            Answer::Wait(millis, _) if rng.bool() => {
                again = Some(amounts);
                millis - rng.i64(0..=1)
            }
            _ => pauses[rng.usize(..pauses.len())],
        };
        seen[match want {
            Answer::Yes(_) => 0,
            Answer::Wait(..) => 1,
            Answer::Never => 2,
        }] += 1;
        if run.rng.u8(..if want == Answer::Never { 3 } else { 10 }) == 0 {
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
