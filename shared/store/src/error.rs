//! DynamoDB's failures, classified once, by what a caller can do about them.

use aws_sdk_dynamodb::config::http::HttpResponse;
use aws_sdk_dynamodb::error::{BuildError, DisplayErrorContext, ProvideErrorMetadata, SdkError};

use crate::Cause;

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
    Unreachable(Cause),
    /// A 5xx, a timeout or a broken connection. A write may have applied, or may yet.
    #[error("DynamoDB failed: {0}")]
    Unknown(Cause),
    /// Missing permissions, credentials or table, or a request that DynamoDB refuses. Retrying cannot help.
    #[error("DynamoDB refused the call: {0}")]
    Rejected(Cause),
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

/// The error's text, with the SDK's own error as the source if there was one.
impl From<StoreError> for Cause {
    fn from(error: StoreError) -> Self {
        match &error {
            StoreError::Unreachable(cause)
            | StoreError::Unknown(cause)
            | StoreError::Rejected(cause) => cause.reworded(error.to_string()),
            _ => error.to_string().into(),
        }
    }
}

impl From<BuildError> for StoreError {
    fn from(error: BuildError) -> Self {
        Self::Rejected(Cause::new(error.to_string(), error))
    }
}

impl<E> From<SdkError<E, HttpResponse>> for StoreError
where
    E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let SdkError::ServiceError(service) = &error else {
            return unanswered(error);
        };
        let code = error.code().unwrap_or_default();
        let status = service.raw().status();
        // Three exception types carry throttling reasons, each in a field of its own: the body has them all.
        let body = String::from_utf8_lossy(service.raw().body().bytes().unwrap_or_default());
        if let Some(overload) = Self::from_code(code, &body) {
            return overload;
        }
        let message = format!(
            "{status} {code}: {}",
            error.message().unwrap_or("no message")
        );
        if status.is_client_error() && !code.is_empty() {
            Self::Rejected(Cause::new(message, error))
        } else {
            Self::Unknown(Cause::new(message, error))
        }
    }
}

/// Classifies a call that got no reply from DynamoDB.
fn unanswered<E>(error: SdkError<E, HttpResponse>) -> StoreError
where
    E: std::error::Error + Send + Sync + 'static,
{
    let variant = match &error {
        SdkError::ConstructionFailure(_) => StoreError::Rejected,
        SdkError::DispatchFailure(_) => {
            // The SDK has no typed way to tell these from a connection that broke after sending.
            let chain = DisplayErrorContext(&error).to_string();
            if chain.contains("CredentialsNotLoaded")
                || chain.contains("ResolveEndpointError")
                || chain.contains("NoMatchingAuthScheme")
            {
                StoreError::Rejected
            } else if chain.contains("client error (Connect)") {
                StoreError::Unreachable
            } else {
                StoreError::Unknown
            }
        }
        _ => StoreError::Unknown,
    };
    variant(Cause::new(causes(&error), error))
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
