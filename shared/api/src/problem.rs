//! Errors, as RFC 9457 problems.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::is_default;

macro_rules! error_codes {
    ($($(#[doc = $meaning:literal])+ $name:ident: $status:literal $text:literal;)+) => {
        /// What a caller branches on. Each code has one status.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum ErrorCode {
            $($(#[doc = $meaning])+ $name),+
        }

        impl ErrorCode {
            pub const ALL: &[Self] = &[$(Self::$name),+];

            /// As a problem's `code` has it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$name => $text),+ }
            }

            pub fn status(self) -> u16 {
                match self { $(Self::$name => $status),+ }
            }

            /// When it is given, in a sentence.
            pub fn meaning(self) -> &'static str {
                match self { $(Self::$name => concat!($($meaning),+).trim_start()),+ }
            }
        }
    };
}

error_codes! {
    /// The body, query or namespace is malformed.
    InvalidRequest: 400 "invalid-request";
    /// The policy does not name a unit of the request.
    UnknownUnit: 400 "unknown-unit";
    /// The policy or entity record has `mistakes`.
    InvalidPolicy: 400 "invalid-policy";
    /// The lease is altered, from another namespace, or signed by a revoked key.
    InvalidLease: 400 "invalid-lease";
    /// A quota that never resets cannot cover the request. Nothing was charged, and no wait helps.
    UsedUp: 402 "used-up";
    /// The entity or an ancestor is disabled or blocked.
    Disabled: 403 "disabled";
    /// No limit applies, the resource is not public, or there is no such policy or revision.
    NoPolicy: 404 "no-policy";
    /// There is no such route or entity record.
    NotFound: 404 "not-found";
    /// The path has other methods, which `Allow` lists.
    MethodNotAllowed: 405 "method-not-allowed";
    /// The lease is settled.
    AlreadySettled: 409 "already-settled";
    /// The same request is still being served.
    InProgress: 409 "in-progress";
    /// The entity to delete is a parent.
    HasChildren: 409 "has-children";
    /// The lease was not settled in time, so its estimate stands, or a hold that was to be renewed has ended.
    LeaseExpired: 410 "lease-expired";
    /// `If-Match` does not name the `revision` in force.
    RevisionMismatch: 412 "revision-mismatch";
    /// An entity's record is no longer as `If-Match`, `If-None-Match` or `if_changes` requires.
    ChangedMeanwhile: 412 "changed-meanwhile";
    /// The body is over 64 KiB without its lease, or 4 MiB for a policy.
    TooLarge: 413 "too-large";
    /// A limit can never hold this much.
    ExceedsCapacity: 422 "exceeds-capacity";
    /// The `Idempotency-Key` was used for another request.
    KeyReused: 422 "key-reused";
    /// Not yet. Nothing was charged.
    QuotaExceeded: 429 "quota-exceeded";
    /// The table or a permission is missing, or an item is unreadable.
    Internal: 500 "internal";
    /// The table is down, throttling or contended.
    Unavailable: 503 "unavailable";
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An error, as RFC 9457 has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    #[serde(rename = "type")]
    pub type_uri: String,
    pub title: String,
    pub status: u16,
    /// Branch on this. A later version may add codes.
    pub code: String,
    /// The cause, for a person.
    pub detail: String,
    /// With `invalid-policy`: what is wrong, and where.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mistakes: Vec<Mistake>,
    /// With `revision-mismatch`: the revision in force.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<u64>,
}

/// One thing that is wrong with a policy or an entity record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Mistake {
    /// From 1. It is 0 for something outside the text, such as a stored entity.
    pub line: usize,
    pub column: usize,
    /// Such as `resources.chat.limits.tpm.rate`. Empty for the document as a whole.
    pub path: String,
    pub message: String,
}

/// An error of API Gateway's own, where a [`Problem`] would be Weir's.
#[derive(Deserialize)]
pub struct GatewayError {
    #[serde(alias = "Message")]
    pub message: String,
}

impl Problem {
    /// `None` for a code that this version does not know.
    pub fn error_code(&self) -> Option<ErrorCode> {
        let mut codes = ErrorCode::ALL.iter().copied();
        codes.find(|code| code.as_str() == self.code)
    }
}
