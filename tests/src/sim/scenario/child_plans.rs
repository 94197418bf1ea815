//! A parent changes plan in the middle of its children's traffic, and so moves them. Both child plans have the same
//! limits, so no move may refill one. Without a child plan they would be disabled, as a deleted key must be.

use fastrand::Rng;
use weir_limiter::Error;

use super::Story;
use super::bursts::limits;
use crate::sim::admin::{self, AdminChange};
use crate::sim::ask::{Ask, HOME, KIDS, RESOURCE};
use crate::sim::checked::Checked;
use crate::sim::journal::Outcome;
use crate::sim::model::{policy, rules};
use crate::sim::time::wait;
use crate::sim::{Faults, caller};

struct Tiers {
    /// The rules of the child plans `c0` and `c1`.
    rules: [String; 2],
    /// The parent is on `t0` or `t1`.
    chosen: usize,
    /// `t0` names `c1`, and `t1` names `c0`.
    crossed: bool,
}

impl Tiers {
    fn child_plan(&self, tier: usize) -> String {
        format!("c{}", tier ^ usize::from(self.crossed))
    }

    fn policy(&self) -> String {
        let plans = [0, 1].map(|n| {
            let tier = format!(
                "child_plan: {}, limits: {{ wide: {{ rate: 100000/min }} }}",
                self.child_plan(n)
            );
            format!("t{n}: {{ {tier} }}, c{n}: {{ {} }}", self.rules[n])
        });
        let kids = KIDS.map(|kid| format!("{kid}: {{ parent: {HOME} }}"));
        policy(
            &format!(
                "prefixes: {{ kid: closed }}, plans: {{ closed: {{ mode: disabled }}, {} }}",
                plans.join(", ")
            ),
            &format!("{HOME}: {{ plan: t{} }}, {}", self.chosen, kids.join(", ")),
        )
    }

    fn next_change(&mut self, rng: &mut Rng) -> AdminChange {
        if rng.bool() {
            self.chosen ^= 1;
            return AdminChange::set(HOME, "plan", &format!("t{}", self.chosen));
        }
        self.crossed ^= true;
        self.chosen = rng.usize(..2);
        AdminChange::Apply(self.policy())
    }
}

pub(super) async fn tell(story: &mut Story) -> Checked {
    story.limits = limits(&mut story.rng);
    let shards = [story.shards(), story.shards()];
    let mut tiers = Tiers {
        rules: shards.map(|shards| rules(&story.limits, shards)),
        chosen: 0,
        crossed: false,
    };
    let faults = Faults::all(&mut story.rng).with_rare_crashes();
    let processes = story.pick(&[0, 1, 2, 3]);
    story.open(&tiers.policy(), faults, processes).await;

    let changes = [(); 2].map(|()| (story.rng.i64(1000..9000), tiers.next_change(&mut story.rng)));
    let world = &story.world;
    let admin = async {
        for (pause, change) in changes {
            wait(pause).await;
            admin::change(world, change).await?;
        }
        Ok(())
    };
    let capacity = story.limits[0].capacity;
    let job = |rng: &mut Rng| Ask::new(KIDS[rng.usize(..2)], rng.u64(1..=capacity / 2)).into();
    futures_util::try_join!(admin, caller::offer(world, &mut story.rng, 40, 2, job))?;
    story.close().await?;

    let expected = tiers.child_plan(tiers.chosen);
    for kid in KIDS {
        let plan = story.world.inspect(kid, RESOURCE).await.rules.plan;
        if plan.as_deref() != Some(&expected) {
            return Err(format!("wrong plan: {kid} is on {plan:?}, not {expected}"));
        }
    }
    admin::change(&story.world, AdminChange::Delete(KIDS[0])).await?;
    story.calm().await;
    match story.world.check(Ask::new(KIDS[0], 1)).await {
        Outcome::Failed(Error::Disabled(_)) => Ok(()),
        other => Err(format!("wrong plan: a deleted key got {other:?}")),
    }
}
