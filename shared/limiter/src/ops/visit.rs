//! Finding an end user's entity, within the deadline of the call that it is for.

use weir_rules::{Decision, Id, Namespace, Visitor};
use weir_store::Read;

use crate::bucket::Env;
use crate::error::Error;

/// What came of an end user's call, and the entity that they were taken for.
pub struct Visit {
    pub entity: Id,
    pub outcome: Result<Decision, Error>,
}

/// The visitor's entity, and whether the policy that it depends on could be read.
/// If not, it goes by the last one, as a degraded answer does.
pub(crate) async fn identify(
    env: &Env,
    namespace: &Namespace,
    visitor: &Visitor,
) -> (Id, Result<(), Error>) {
    if !visitor.is_ipv6() {
        return (visitor.entity(None), Ok(()));
    }
    match env.catalog.policy(&env.cx, namespace, Read::Eventual).await {
        Ok(in_force) => (visitor.entity(in_force.value.policy.ipv6_prefix), Ok(())),
        Err(error) => {
            let last = env.catalog.last_policy(namespace);
            let prefix = last.and_then(|last| last.policy.ipv6_prefix);
            (visitor.entity(prefix), Err(error))
        }
    }
}
