//! Calls that are safe to repeat, repeated until they are answered.

use weir_limiter::Limiter;
use weir_rules::Time;

use super::ask::Ask;
use super::checked::Checked;
use super::journal::Outcome;
use super::time::wait;
use super::world::World;

/// A caller who is still unanswered after so many tries fails the run.
pub(super) const TRIES: i64 = 100;

/// By then no stalled write of an earlier try can still land.
pub(super) const DRAIN: i64 = 2 * Time::SECOND;

/// Calls whichever instance is free until one answers. Says whether that took more than one try.
pub(super) async fn insist(
    world: &World,
    verb: &'static str,
    ask: Ask,
    call: &impl AsyncFn(&Limiter) -> Outcome,
) -> Result<(Outcome, bool), String> {
    let mut last = Outcome::Lost;
    for failures in 0..TRIES {
        last = world.attempt(verb, ask, call).await.outcome;
        match last {
            Outcome::Failed(_) | Outcome::Lost | Outcome::Degraded => {
                wait(50 << failures.min(6)).await
            }
            answer => return Ok((answer, failures > 0)),
        }
    }
    Err(format!(
        "no answer: {verb} of {ask:?} failed {TRIES} times, last with {last:?}"
    ))
}

/// The same, and if `doubled`, twice at once.
pub(super) async fn amend(
    world: &World,
    verb: &'static str,
    ask: Ask,
    doubled: bool,
    call: &impl AsyncFn(&Limiter) -> Outcome,
) -> Checked {
    let copies = (0..=u8::from(doubled)).map(|_| insist(world, verb, ask, call));
    futures_util::future::try_join_all(copies).await.map(drop)
}
