//! What an end user is told.

use weir_limiter::Error;
use weir_rules::Decision;

use crate::answer::Answer;
use crate::failure::{Failure, Outcome};

/// What `/me/acquire` answers for this outcome.
pub fn answer(outcome: Result<&Decision, &Error>, entity: &str) -> Outcome {
    Answer::for_end_user(decision(outcome)?, entity).acquired()
}

/// An end user cannot ask for 0 of a unit, so a wallet that is used up is a 200 too.
pub fn answer_check(outcome: Result<&Decision, &Error>, entity: &str) -> Outcome {
    Answer::for_end_user(decision(outcome)?, entity).checked()
}

fn decision<'a>(outcome: Result<&'a Decision, &'a Error>) -> Result<&'a Decision, Failure> {
    match outcome {
        Ok(decision) => Ok(decision),
        Err(Error::UsedUp(_, refusal)) => Ok(refusal),
        Err(error) => Err(covered(error.clone())),
    }
}

/// The limiter's own words can name a parent, a table or a role, so an end user gets none of them.
fn covered(error: Error) -> Failure {
    let cover = match error {
        Error::NoPolicy { .. } | Error::NotPublic(_) => {
            "no public resource with a limit has this name"
        }
        Error::Disabled(_) => "access to this resource is disabled",
        Error::ExceedsCapacity { .. } => "a limit on this resource can never hold a request",
        Error::Overloaded(_) | Error::Unavailable(_) => {
            "the limiter's store is busy or not answering"
        }
        Error::Internal(_) => "the limiter cannot use its store; its log has the cause",
        _ => "the request does not fit this resource's policy",
    };
    Failure::from(error).covered(cover)
}
