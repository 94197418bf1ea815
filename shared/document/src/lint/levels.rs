//! Warnings about a limit that replaces or removes a wider level's.

use std::collections::{BTreeSet, HashMap};

use weir_rules::{Document, Limit, Name};

use crate::stated::{Stated, stated_limits};

/// Finds what a mention of a limit replaces or removes.
pub(super) struct Wider<'a> {
    document: &'a Document,
    /// What each name counts in a plan, or with no plan at the top, on any resource.
    anywhere: HashMap<(Option<&'a Name>, &'a Name), BTreeSet<Name>>,
}

impl<'a> Wider<'a> {
    pub fn new(document: &'a Document) -> Self {
        let mut anywhere = HashMap::<_, BTreeSet<_>>::new();
        for stated in stated_limits(document).take_while(|stated| stated.entity.is_none()) {
            anywhere
                .entry((stated.plan, stated.name))
                .or_default()
                .extend(stated.limit.map(Limit::unit));
        }
        Self { document, anywhere }
    }

    /// The warning for this mention, if it has one.
    pub fn check(&self, stated: &Stated<'a>) -> Option<String> {
        let replaced = self.units(stated);
        let Some(limit) = stated.limit else {
            let name: &str = stated.name;
            return replaced
                .is_empty()
                .then(|| format!("this removes nothing: no wider level sets {name:?}"));
        };
        let unit = replaced.first()?;
        let forgets_unit = limit.unit.is_none() && !replaced.contains(&Name::requests());
        forgets_unit.then(|| {
            format!("this counts requests, but replaces a limit on {unit}: repeat its unit")
        })
    }

    /// The units of the limits that would be in force without this mention.
    fn units(&self, stated: &Stated<'a>) -> BTreeSet<Name> {
        let policy = &self.document.policy;
        let entity = stated.entity.and_then(|id| self.document.entities.get(id));
        let plan = stated
            .plan
            .or_else(|| self.document.plan_of(stated.entity?));
        // From the scope that holds the mention outwards, each with its key in `anywhere`.
        let own = entity.map(|entity| (None, &entity.scope));
        let planned = plan.and_then(|name| Some((plan, policy.plans.get(name)?)));
        let scopes = own
            .into_iter()
            .chain(planned)
            .chain([(None, &policy.scope)]);
        if let Some(resource) = stated.resource {
            let levels =
                scopes.flat_map(|(_, scope)| [scope.resources.get(resource), Some(&scope.rules)]);
            let nearest = levels
                .skip(1)
                .flatten()
                .find_map(|rules| rules.limits.get(stated.name));
            return nearest
                .into_iter()
                .flatten()
                .map(|limit| limit.unit())
                .collect();
        }
        let mut units = BTreeSet::new();
        for (plan, scope) in scopes.skip(1) {
            units.extend(
                self.anywhere
                    .get(&(plan, stated.name))
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            if scope.rules.limits.contains_key(stated.name) {
                break;
            }
        }
        units
    }
}
