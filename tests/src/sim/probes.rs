//! One caller's questions to a quiet bucket, once the faults have stopped.

use weir_rules::Time;

use super::ask::Ask;
use super::caller;
use super::checked::Checked;
use super::journal::{Exceeded, Outcome};
use super::model::{Limit, Standing, named};
use super::time::wait;
use super::world::World;

/// `check` and `acquire` agree, a refusal starts any lockout, and a retry at the stated time passes.
pub(super) async fn answers_hold(world: &World, limits: &[Limit], ask: Ask) -> Checked {
    // Limits change at the turn of a minute, which must not fall between the two calls.
    if world.table.now() % Time::MINUTE > 59 * Time::SECOND {
        wait(Time::SECOND).await;
    }
    let checked = world.check(ask).await;
    let acquired = caller::acquire(world, ask).await;
    let retry_at = match (&checked, &acquired) {
        (Outcome::Admitted { .. }, Outcome::Admitted { .. }) => return Ok(()),
        (Outcome::Refused { retry_at, .. }, Outcome::Admitted { .. })
            if *retry_at <= world.table.now() =>
        {
            return Ok(());
        }
        (Outcome::Refused { .. }, Outcome::Refused { retry_at, by }) => {
            let has_lockout = |exceeded: &Exceeded| {
                named(limits, &exceeded.name).is_some_and(|limit| {
                    limit.lockout.is_some() && limit.standing != Standing::Shadow
                })
            };
            if by
                .iter()
                .any(|exceeded| has_lockout(exceeded) && exceeded.locked_until.is_none())
            {
                return Err(format!(
                    "wrong lock: {ask:?} got {acquired:?}, which starts none"
                ));
            }
            *retry_at
        }
        _ => {
            return Err(format!(
                "disagreement: for {ask:?}, check says {checked:?} and acquire {acquired:?}"
            ));
        }
    };
    wait(retry_at - world.table.now()).await;
    match caller::acquire(world, ask).await {
        Outcome::Admitted { .. } => Ok(()),
        other => Err(format!(
            "false Retry-After: {ask:?} was told {retry_at}, and then got {other:?}"
        )),
    }
}

/// Waits until every limit of every scenario is full, and no window is in force.
pub(super) async fn until_full(world: &World) {
    wait(22 * Time::MINUTE - world.table.now() % (2 * Time::MINUTE) - 5 * Time::SECOND).await;
}

/// A request that fits is admitted.
pub(super) async fn admits(world: &World, ask: Ask) -> Checked {
    match caller::acquire(world, ask).await {
        Outcome::Admitted { .. } => Ok(()),
        other => Err(format!("stuck bucket: {ask:?} fits, and got {other:?}")),
    }
}
