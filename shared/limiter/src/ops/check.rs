//! Check: what an acquire would answer now. It reads every bucket afresh, and writes nothing.

use futures_util::future::try_join_all;
use weir_rules::{Decision, Namespace, Request};
use weir_store::Read;

use super::acquire::require_public;
use super::charges::{self, Charges};
use super::refusal;
use crate::bucket::Env;
use crate::error::Error;

/// For an end user, who may reach public resources only.
pub(crate) async fn check_public(
    env: &Env,
    namespace: &Namespace,
    request: Request,
) -> Result<Decision, Error> {
    let in_force = env
        .catalog
        .policy(&env.cx, namespace, Read::Eventual)
        .await?;
    require_public(&in_force.value.policy, &request.resource)?;
    check(env, namespace, &[request]).await
}

pub(crate) async fn check(
    env: &Env,
    namespace: &Namespace,
    requests: &[Request],
) -> Result<Decision, Error> {
    let mut charges = Charges::open(env, charges::resolve(env, namespace, requests).await?)?;
    try_join_all(charges.list.iter_mut().map(|charge| async {
        charge.bucket.read_whole(Read::Consistent).await?;
        charge.bucket.confirm_limits().await
    }))
    .await?;
    match refusal::judge(&env.cx, &charges) {
        // To ask for none of a unit is to ask for the balance, even of a wallet that is in debt.
        Err(Error::UsedUp(_, refusal))
            if refusal
                .limits
                .iter()
                .all(|limit| !limit.refuses() || limit.requested == 0) =>
        {
            Ok(*refusal)
        }
        decision => decision,
    }
}
