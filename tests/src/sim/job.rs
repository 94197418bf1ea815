//! What one caller sets out to do.

use super::ask::Ask;

#[derive(Clone, Copy, Debug)]
pub(super) enum Opening {
    Plain,
    /// An acquire with this `Idempotency-Key`.
    Keyed(u64),
    /// A record with this `Idempotency-Key`.
    Record(u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Keep,
    /// To so many tokens.
    Settle(u64),
    Release,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub ask: Ask,
    pub opening: Opening,
    /// Before each renewal, and before the ending.
    pub work_ms: i64,
    pub renewals: u8,
    /// Goes on with the acquire's token, though renewals have given it others.
    pub keeps_first_token: bool,
    pub ending: Ending,
    /// Sends a keyed acquire again after its answer, and a renewal, settlement or record twice at once.
    pub doubled: bool,
}

impl From<Ask> for Job {
    fn from(ask: Ask) -> Self {
        Self {
            ask,
            opening: Opening::Plain,
            work_ms: 0,
            renewals: 0,
            keeps_first_token: false,
            ending: Ending::Keep,
            doubled: false,
        }
    }
}
