//! A daily quota becomes a monthly one on its first day. Days pass and items expire, but the month has one capacity.

use fastrand::Rng;
use weir_rules::Time;

use super::Story;
use super::bursts::{ENTITIES, burst};
use crate::sim::Faults;
use crate::sim::admin::{self, AdminChange};
use crate::sim::ask::Ask;
use crate::sim::caller;
use crate::sim::checked::Checked;
use crate::sim::model::{Limit, Reset, policy, rules};
use crate::sim::time::wait;

pub(super) async fn tell(story: &mut Story) -> Checked {
    wait(Time::HOUR).await;
    let capacity = story.pick(&[20, 150, 1000]);
    story.limits = vec![Limit::quota(capacity, Reset::Monthly)];
    let shards = story.shards();
    let daily = policy(&rules(&[Limit::quota(capacity, Reset::Daily)], shards), "");
    let faults = Faults::all(&mut story.rng).with_rare_crashes();
    let processes = story.pick(&[0, 0, 2]);
    story.open(&daily, faults, processes).await;
    burst(story, false).await?;

    // The other entity is idle, so its bucket keeps the old terms.
    let job = |rng: &mut Rng| Ask::new(ENTITIES[0], rng.u64(1..=capacity / 2)).into();
    let lengthen = admin::change(
        &story.world,
        AdminChange::Apply(policy(&rules(&story.limits, shards), "")),
    );
    let per_second = [1, 20][story.rng.usize(..2)];
    futures_util::try_join!(
        lengthen,
        caller::offer(&story.world, &mut story.rng, 12, per_second, job)
    )?;
    for _ in 0..2 {
        let days = story.rng.i64(1..13);
        story.idle_for_days(days).await;
        burst(story, false).await?;
    }
    story.close().await
}
