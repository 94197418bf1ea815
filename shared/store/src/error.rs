//! DynamoDB's failures, classified once, by what a caller can do about them.

use aws_sdk_dynamodb::config::http::HttpResponse;
use aws_sdk_dynamodb::error::{DisplayErrorContext, ProvideErrorMetadata, SdkError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// Not applied. `hot_key` means that the key's partition is at its limit, which may be a neighbour's doing.
    #[error("DynamoDB is throttling {}", if *hot_key { "this key" } else { "the table" })]
    Throttled { hot_key: bool },
    /// Not applied. A cancelled transaction names the item, but not whether its partition or the table is at its limit.
    #[error("DynamoDB is throttling an item of the transaction")]
    ThrottledInTransaction,
    /// Not applied.
    #[error("a transaction is holding the item")]
    Conflict,
    /// Not applied: the request was never sent.
    #[error("DynamoDB cannot be reached: {0}")]
    Unreachable(String),
    /// A 5xx, a timeout or a broken connection. A write may have applied, or may yet.
    #[error("DynamoDB failed: {0}")]
    Unknown(String),
    /// Missing permissions, credentials or table, or a request that DynamoDB refuses. Retrying cannot help.
    #[error("DynamoDB refused the call: {0}")]
    Rejected(String),
    /// An item that this release cannot read.
    #[error("a stored item is unreadable: {0}")]
    Corrupt(String),
}

impl StoreError {
    /// Whether the same call could succeed later.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Rejected(_) | Self::Corrupt(_))
    }

    /// Whether the table answered, and turned the call away for now without applying it.
    pub fn is_overload(&self) -> bool {
        matches!(
            self,
            Self::Throttled { .. } | Self::ThrottledInTransaction | Self::Conflict
        )
    }

    /// Classifies an error code, or a transaction's cancellation reason. `detail` is any text that came with it.
    pub(crate) fn from_code(code: &str, detail: &str) -> Option<Self> {
        match code.trim_end_matches("Exception") {
            "ProvisionedThroughputExceeded"
            | "Throttling"
            | "ThrottlingError"
            | "RequestLimitExceeded" => Some(Self::Throttled {
                hot_key: detail.contains("TableWriteKeyRangeThroughputExceeded"),
            }),
            "TransactionConflict" | "TransactionInProgress" => Some(Self::Conflict),
            _ => None,
        }
    }
}

impl<E: ProvideErrorMetadata + std::error::Error + 'static> From<SdkError<E, HttpResponse>>
    for StoreError
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let whole = || causes(&error);
        match &error {
            SdkError::ServiceError(service) => {
                let (code, raw) = (error.code().unwrap_or_default(), service.raw());
                // Three exception types carry throttling reasons, each in a field of its own: the body has them all.
                let body = String::from_utf8_lossy(raw.body().bytes().unwrap_or_default());
                Self::from_code(code, &body).unwrap_or_else(|| {
                    let message = format!(
                        "{} {code}: {}",
                        raw.status(),
                        error.message().unwrap_or("no message")
                    );
                    if raw.status().is_client_error() && !code.is_empty() {
                        Self::Rejected(message)
                    } else {
                        Self::Unknown(message)
                    }
                })
            }
            SdkError::ConstructionFailure(_) => Self::Rejected(whole()),
            SdkError::DispatchFailure(_) => {
                // The SDK has no typed way to tell these from a connection that broke after sending.
                let chain = DisplayErrorContext(&error).to_string();
                if chain.contains("CredentialsNotLoaded")
                    || chain.contains("ResolveEndpointError")
                    || chain.contains("NoMatchingAuthScheme")
                {
                    Self::Rejected(whole())
                } else if chain.contains("client error (Connect)") {
                    Self::Unreachable(whole())
                } else {
                    Self::Unknown(whole())
                }
            }
            _ => Self::Unknown(whole()),
        }
    }
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
