//! What entity records say of each other and of plans.

use std::collections::BTreeMap;

use weir_rules::Namespace;
use weir_store::Paging;

use crate::sim::checked::Checked;
use crate::sim::world::World;

/// The most entities in a chain of parents, the child included.
const LONGEST_CHAIN: usize = 4;

/// Every plan and parent that a record names exists, and no chain is a cycle or too long. No admin may be at work.
pub async fn relations_hold(world: &World) -> Checked {
    let control = world.control();
    let namespace = &Namespace::default();
    let (_, document) = control
        .policy(namespace, None)
        .await
        .expect("it can be read")
        .expect("there is a policy");
    let page = control
        .entities(
            namespace,
            None,
            Paging {
                after: None,
                limit: 1000,
            },
        )
        .await
        .expect("they can be read");
    let records: BTreeMap<_, _> = page.items.into_iter().collect();
    for (id, record) in &records {
        if let Some(plan) = record
            .plan
            .as_ref()
            .filter(|plan| !document.policy.plans.contains_key(*plan))
        {
            return Err(format!(
                "broken relation: {id} is on the missing plan {plan}"
            ));
        }
        if let Some(parent) = record
            .parent
            .as_ref()
            .filter(|parent| !records.contains_key(*parent))
        {
            return Err(format!(
                "broken relation: {id} has the missing parent {parent}"
            ));
        }
        let chain = std::iter::successors(Some(id), |child| records.get(*child)?.parent.as_ref());
        let chain: Vec<_> = chain.take(LONGEST_CHAIN + 1).collect();
        if chain.len() > LONGEST_CHAIN {
            return Err(format!(
                "broken relation: the chain {chain:?} is a cycle, or too long"
            ));
        }
    }
    Ok(())
}
