//! What a client may take of the listener.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many connections are served at once. One that hangs up counts until its request has ended.
    pub connections: u32,
    /// How long a client has for each of: sending its first request's head, sending a body, and taking an answer.
    pub client_time: Duration,
    /// How long a client has, after an answer, to finish the head of its next request.
    pub idle_time: Duration,
}

impl Limits {
    /// Out of any client's reach, for a server at which a person may sit in a debugger.
    pub const NONE: Self = Self {
        connections: 1 << 24,
        client_time: YEAR,
        idle_time: YEAR,
    };
}

const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
