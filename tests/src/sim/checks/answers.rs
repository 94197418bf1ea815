//! When a call may fail or be degraded, and how.

use weir_limiter::{Error, Settings};
use weir_rules::Time;

use crate::sim::checked::Checked;
use crate::sim::journal::{Attempt, Outcome};
use crate::sim::table::Trouble;

/// How long past the deadline a call that is not charged may go on returning what it took.
const RETURN_MS: i64 = 900;

/// A refusal this recent shows what the instance knows.
const JUST_NOW_MS: i64 = 500;

/// A wait this long is more than a back-off and the skew, so the bucket is spent.
const SPENT_MS: i64 = 3 * Time::SECOND;

/// Every answer comes in time, and a failure is one of the three that a fault can cause.
pub fn fails_quickly_and_by_name(journal: &[Attempt]) -> Checked {
    let deadline = Settings::default().deadline.as_millis() as i64;
    let time_allowed = |entry: &Attempt| {
        if entry.succeeded() {
            deadline
        } else {
            deadline + RETURN_MS
        }
    };
    journal.iter().try_for_each(|entry| match &entry.outcome {
        _ if entry.ended - entry.began > time_allowed(entry) => {
            Err(format!("missed deadline: {entry:?}"))
        }
        Outcome::Failed(Error::Overloaded(_) | Error::Unavailable(_) | Error::InProgress) => Ok(()),
        Outcome::Failed(_) => Err(format!("wrong error: {entry:?}")),
        _ => Ok(()),
    })
}

/// An admission is degraded only if the table failed its instance, and not if that knew the bucket to be spent.
pub fn degrades_only_in_an_outage(journal: &[Attempt]) -> Checked {
    for entry in journal
        .iter()
        .filter(|entry| matches!(entry.outcome, Outcome::Degraded))
    {
        if entry.trouble != Trouble::Down {
            return Err(format!(
                "false outage: the table answered every call of {entry:?}"
            ));
        }
        let Some(refusal) = journal
            .iter()
            .rfind(|earlier| shows_it_spent(earlier, entry))
        else {
            continue;
        };
        // Another request that was at work may have returned tokens since.
        let returned = |other: &Attempt| {
            other.began <= refusal.ended
                && other.ended >= refusal.began
                && !std::ptr::eq(other, refusal)
                || other.ended >= refusal.began
                    && other.began <= entry.ended
                    && matches!(other.outcome, Outcome::Amended { .. })
        };
        if !journal.iter().any(returned) {
            return Err(format!(
                "degraded though spent: {entry:?} came just after {refusal:?}"
            ));
        }
    }
    Ok(())
}

fn shows_it_spent(earlier: &Attempt, later: &Attempt) -> bool {
    matches!(earlier.outcome, Outcome::Refused { retry_at, .. } if retry_at > later.ended + SPENT_MS)
        && earlier.instance == later.instance
        && (0..JUST_NOW_MS).contains(&(later.began - earlier.ended))
        && earlier.ask.entities().eq(later.ask.entities())
        && earlier.ask.tokens <= later.ask.tokens
}
