//! Plans are renamed and entities move between them, in the middle of traffic. Every plan has the same limits, so
//! no change may refill one, or leave an entity without.

use fastrand::Rng;

use super::Story;
use super::bursts::{ENTITIES, limits};
use crate::sim::Faults;
use crate::sim::admin::{self, AdminChange};
use crate::sim::ask::Ask;
use crate::sim::caller;
use crate::sim::checked::Checked;
use crate::sim::checks::relations_hold;
use crate::sim::model::{policy, rules};
use crate::sim::time::wait;

struct Plans {
    /// The rest of the policy's top.
    top: &'static str,
    /// Each plan's number and rules.
    plans: Vec<(usize, String)>,
    /// The number of each entity's plan.
    chosen: [usize; 2],
}

impl Plans {
    /// Gives the new plan's number.
    fn add(&mut self, story: &mut Story) -> usize {
        let number = self.plans.last().map_or(0, |(last, _)| last + 1);
        let shards = story.shards();
        self.plans.push((number, rules(&story.limits, shards)));
        number
    }

    fn policy(&self) -> String {
        let plans: Vec<_> = self
            .plans
            .iter()
            .map(|(n, rules)| format!("p{n}: {{ {rules} }}"))
            .collect();
        let entities: Vec<_> = ENTITIES
            .iter()
            .zip(self.chosen)
            .map(|(id, n)| format!("{id}: {{ plan: p{n} }}"))
            .collect();
        policy(
            &format!("{}, plans: {{ {} }}", self.top, plans.join(", ")),
            &entities.join(", "),
        )
    }

    fn next_changes(&mut self, story: &mut Story) -> Vec<AdminChange> {
        match story.rng.u8(..4) {
            0 | 1 => {
                let numbers = self
                    .plans
                    .iter_mut()
                    .map(|(number, _)| number)
                    .chain(&mut self.chosen);
                numbers.for_each(|number| *number += 100);
                vec![AdminChange::Apply(self.policy())]
            }
            2 => {
                self.chosen[0] = self.add(story);
                self.plans
                    .retain(|(number, _)| self.chosen.contains(number));
                vec![AdminChange::Apply(self.policy())]
            }
            _ => {
                let added = self.add(story);
                let apply = AdminChange::Apply(self.policy());
                self.chosen[0] = added;
                vec![
                    apply,
                    AdminChange::set(ENTITIES[0], "plan", &format!("p{added}")),
                ]
            }
        }
    }
}

pub(super) async fn tell(story: &mut Story) -> Checked {
    story.limits = limits(&mut story.rng);
    // An entity that seems to have no plan is left with a generous limit, or with none.
    let top = story.pick(&["limits: { wide: { rate: 100000/min } }", "limits: {}"]);
    let mut plans = Plans {
        top,
        plans: vec![],
        chosen: [0, 0],
    };
    plans.add(story);
    let faults = Faults::all(&mut story.rng).with_rare_crashes();
    let processes = story.pick(&[0, 1, 2, 3]);
    story.open(&plans.policy(), faults, processes).await;

    let changes: Vec<_> = (0..2)
        .map(|_| (story.rng.i64(1000..12_000), plans.next_changes(story)))
        .collect();
    let world = &story.world;
    let admin = async {
        for (pause, changes) in changes {
            wait(pause).await;
            for change in changes {
                admin::change(world, change).await?;
            }
        }
        Ok(())
    };
    let capacity = story.limits[0].capacity;
    // Traffic is thin, so that an instance reads the policy and each record at different times.
    let job = |rng: &mut Rng| {
        Ask::new(
            ENTITIES[usize::from(rng.u8(..3) == 0)],
            rng.u64(1..=capacity / 2),
        )
        .into()
    };
    futures_util::try_join!(admin, caller::offer(world, &mut story.rng, 60, 2, job))?;
    story.close().await?;
    relations_hold(&story.world).await
}
