//! What a batch prompts once its usage is stored. None of it fails the batch.

pub(crate) mod consumers;
pub(crate) mod consumption;
pub(crate) mod maintenance;
pub(crate) mod metrics;
pub(crate) mod record_errors;
