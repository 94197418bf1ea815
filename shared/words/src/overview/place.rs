//! Where a rule stands in a policy, and whom it is for.

use serde::Serialize;
use weir_rules::{Id, Name};

use crate::numbers::grouped;

const ENTITIES_NAMED: usize = 3;

#[derive(Serialize)]
pub struct Place<'a> {
    /// For the first entity, if there are several.
    path: String,
    /// The plan that states the rule.
    plan: Option<&'a Name>,
    resource: Option<&'a Id>,
    /// How many entities this is for. With 0, it is for all that say nothing else.
    entity_count: usize,
    /// The first few.
    entities: Vec<&'a Id>,
}

impl<'a> Place<'a> {
    pub fn new(path: String, plan: Option<&'a Name>, resource: Option<&'a Id>) -> Self {
        Self {
            path,
            plan,
            resource,
            entity_count: 0,
            entities: vec![],
        }
    }

    pub fn count(&mut self, entity: Option<&'a Id>) {
        self.entity_count += usize::from(entity.is_some());
        self.entities
            .extend(entity.filter(|_| self.entity_count <= ENTITIES_NAMED));
    }

    /// The top, the resources, the plans, and then the entities.
    pub fn order(&self) -> impl Ord + use<'a> {
        (
            self.entities.clone(),
            self.entity_count,
            self.plan.filter(|_| self.entity_count == 0),
            self.resource,
        )
    }

    pub fn heading(&self) -> String {
        let named = self
            .entities
            .iter()
            .map(|id| format!("{id:?}"))
            .collect::<Vec<_>>()
            .join(", ");
        let on = self
            .resource
            .map(|resource| format!(" on {resource:?}"))
            .unwrap_or_default();
        match self.entity_count {
            0 => match (self.plan, self.resource) {
                (Some(plan), _) => format!("Plan {plan:?}{on}"),
                (None, Some(resource)) => format!("Resource {resource:?}"),
                (None, None) => "Every resource".into(),
            },
            1 => format!("Entity {named}{on}"),
            2..=ENTITIES_NAMED => format!("Entities {named}{on}"),
            count => format!("{} entities ({named}, ...){on}", grouped(count)),
        }
    }
}
