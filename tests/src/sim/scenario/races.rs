//! Admins make changes at once, each of which is valid alone.

use fastrand::Rng;
use futures_util::future::try_join_all;

use super::Story;
use super::bursts::{ENTITIES, limits};
use crate::sim::Faults;
use crate::sim::admin::{self, AdminChange};
use crate::sim::ask::Ask;
use crate::sim::caller;
use crate::sim::checked::Checked;
use crate::sim::checks::relations_hold;
use crate::sim::insist::DRAIN;
use crate::sim::model::{policy, rules};
use crate::sim::time::wait;

/// They have records, and send no requests.
const KIN: [&str; 5] = ["a", "b", "c", "d", "e"];

pub(super) async fn tell(story: &mut Story) -> Checked {
    story.limits = limits(&mut story.rng);
    let top = rules(&story.limits, 1);
    let kin = KIN.map(|id| format!("{id}: {{}}")).join(", ");
    let faults = Faults::all(&mut story.rng).with_rare_crashes();
    story
        .open(
            &policy(&format!("{top}, plans: {{ spare: {{}} }}"), &kin),
            faults,
            0,
        )
        .await;
    for _ in 0..3 {
        let changes = rivals(&mut story.rng, &policy(&top, ""));
        let spread = story.pick(&[0, 10, 60]);
        let world = &story.world;
        let racers: Vec<_> = changes
            .iter()
            .map(|change| (story.rng.i64(0..=spread), change))
            .collect();
        let race = try_join_all(racers.into_iter().map(async |(delay, change)| {
            wait(delay).await;
            admin::propose(world, change).await
        }));
        futures_util::try_join!(
            race,
            caller::offer(world, &mut story.rng, 5, 50, |_| Ask::new(ENTITIES[0], 1)
                .into())
        )?;
        wait(DRAIN).await;
        relations_hold(world).await?;
    }
    story.close().await
}

/// Changes that would break a relation if they all applied.
fn rivals(rng: &mut Rng, without_the_plan: &str) -> Vec<AdminChange> {
    let mut kin = KIN;
    rng.shuffle(&mut kin);
    let [a, b, c, ..] = kin;
    let adopt = |child, parent| AdminChange::set(child, "parent", parent);
    match rng.u8(..5) {
        0 => vec![adopt(a, b), adopt(b, a)],
        1 => vec![adopt(a, b), adopt(b, c), adopt(c, a)],
        2 => kin.windows(2).map(|pair| adopt(pair[0], pair[1])).collect(),
        3 => vec![adopt(a, b), AdminChange::Delete(b)],
        _ => vec![
            AdminChange::set(a, "plan", "spare"),
            AdminChange::Apply(without_the_plan.into()),
        ],
    }
}
