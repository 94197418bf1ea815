//! What one part of a policy says of another: plans, parents and `counts_toward`.

use std::collections::HashMap;

use weir_rules::{Document, Entity, Id, MAX_CHAIN, Policy};

use crate::diagnostics::Diagnostics;
use crate::path::path_to;
use crate::stated::levels;

const MAX_COUNTS_TOWARD: usize = 15;

/// What it means that a parent is not among the entities.
#[derive(Clone, Copy)]
pub(crate) enum Absent {
    MayBeStored,
    NotInFile,
    Missing,
}

pub(crate) fn check(
    policy: &Policy,
    entities: &[(&Id, &Entity)],
    absent: Absent,
    diagnostics: &Diagnostics,
) {
    let prefixed = policy
        .prefixes
        .iter()
        .map(|(prefix, plan)| (path_to("prefixes", prefix), plan));
    let named = entities
        .iter()
        .filter_map(|(id, entity)| entity.plan.as_ref().map(|plan| (key_of(id, "plan"), plan)));
    let passed_down = policy.plans.iter().filter_map(|(name, plan)| {
        let path = path_to(&path_to("plans", name), "child_plan");
        Some((path, plan.child_plan.as_ref()?))
    });
    for (path, plan) in prefixed
        .chain(passed_down)
        .chain(named)
        .filter(|(_, plan)| !policy.plans.contains_key(*plan))
    {
        diagnostics.add_at(
            &path,
            format_args!("{plan:?} is not a plan: {}", plans_in(policy)),
        );
    }
    for level in levels(policy, entities.iter().copied()) {
        let targets = level.rules.counts_toward.as_deref().unwrap_or_default();
        if let Some(extra) = targets.get(MAX_COUNTS_TOWARD) {
            let count = targets.len();
            let message =
                format!("this names {count} resources, and the most is {MAX_COUNTS_TOWARD}");
            diagnostics.add_at(
                &path_to(&level.path(), "counts_toward"),
                format_args!("{message}: {extra:?} is over that"),
            );
        }
    }
    let indexes: HashMap<_, _> = entities
        .iter()
        .enumerate()
        .map(|(index, (id, _))| (*id, index))
        .collect();
    let parent_of = |(id, entity): &(&Id, &Entity)| {
        let parent = entity.parent.as_ref()?;
        let index = indexes.get(parent).copied();
        if let Some(problem) = absent.problem().filter(|_| index.is_none()) {
            diagnostics.add_at(&key_of(id, "parent"), format_args!("{parent:?} {problem}"));
        }
        index
    };
    Hierarchy {
        entities,
        parents: entities.iter().map(parent_of).collect(),
    }
    .check(diagnostics);
}

/// An entity's record, then those of its ancestors, as far as the document has them.
pub fn lineage<'a>(document: &'a Document, id: &Id) -> impl Iterator<Item = &'a Entity> + use<'a> {
    let parent = |entity: &&Entity| document.entities.get(entity.parent.as_ref()?);
    std::iter::successors(document.entities.get(id), parent).take(MAX_CHAIN)
}

impl Absent {
    fn problem(self) -> Option<&'static str> {
        match self {
            Self::MayBeStored => None,
            Self::NotInFile => Some(
                "is not an entity in this file: declare it, or if it is only in the table, check with ?dry_run=true",
            ),
            Self::Missing => Some("would have no entity record, and a parent needs one"),
        }
    }
}

fn key_of(entity: &Id, key: &str) -> String {
    path_to(&path_to("entities", entity), key)
}

fn plans_in(policy: &Policy) -> String {
    const SHOWN: usize = 8;
    let names: Vec<&str> = policy
        .plans
        .keys()
        .take(SHOWN)
        .map(|name| &name[..])
        .collect();
    let more = if policy.plans.len() > SHOWN {
        ", ..."
    } else {
        ""
    };
    if names.is_empty() {
        "the policy has none".into()
    } else {
        format!("the policy has {}{more}", names.join(", "))
    }
}

/// Entities and their parents, by index.
struct Hierarchy<'a> {
    entities: &'a [(&'a Id, &'a Entity)],
    parents: Vec<Option<usize>>,
}

impl Hierarchy<'_> {
    /// Climbs past each entity once. A cycle is reported at its first member, and a long chain where it gets too long.
    fn check(&self, diagnostics: &Diagnostics) {
        let mut climbed = vec![false; self.parents.len()];
        // The length of each entity's chain, unless it leads to a cycle.
        let mut lengths = vec![None; self.parents.len()];
        for start in 0..self.parents.len() {
            let trail: Vec<_> = self
                .upwards(start)
                .take_while(|&at| !std::mem::replace(&mut climbed[at], true))
                .collect();
            let above = trail.last().and_then(|&top| self.parents[top]);
            if let Some(&first) = trail.iter().skip_while(|&&at| Some(at) != above).min() {
                self.refuse(first, "makes a cycle of parents", diagnostics);
            }
            let mut length = above.map_or(Some(0), |above| lengths[above]);
            for &at in trail.iter().rev() {
                length = length.map(|length| length + 1);
                lengths[at] = length;
                if length == Some(MAX_CHAIN + 1) {
                    self.refuse(
                        at,
                        &format!("makes a chain of more than {MAX_CHAIN} entities"),
                        diagnostics,
                    );
                }
            }
        }
    }

    fn upwards(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |&at| self.parents[at])
    }

    fn refuse(&self, child: usize, problem: &str, diagnostics: &Diagnostics) {
        let mut chain = vec![];
        for at in self.upwards(child) {
            if chain.len() > MAX_CHAIN {
                chain.push("...".into());
                break;
            }
            chain.push(format!("{:?}", self.entities[at].0));
            if at == child && chain.len() > 1 {
                break;
            }
        }
        let path = key_of(self.entities[child].0, "parent");
        diagnostics.add_at(
            &path,
            format_args!("{} {problem}: {}", chain[1], chain.join(" -> ")),
        );
    }
}
