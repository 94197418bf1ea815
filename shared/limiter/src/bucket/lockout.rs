//! Starting a lockout. The lock is in the bucket's terms, so once it is stored no charge of any instance applies.

use weir_rules::{Amounts, Closing};

use super::handle::{Bucket, Needs};
use super::regroup;
use crate::error::Error;

/// Locks each limit that has a `lockout` and does not hold `amounts`: the shadow ones, or the others.
pub(crate) async fn start(
    bucket: &mut Bucket,
    amounts: &Amounts,
    shadow: bool,
) -> Result<(), Error> {
    while !bucket.outlook().locks(amounts, shadow).is_empty() {
        regroup::prepare(bucket, Needs::ROLLED).await?;
        bucket.refresh().await?;
        let edits = bucket.outlook().locks(amounts, shadow);
        let state = bucket.view.lock().state(None).cloned();
        if let Some(state) = state.filter(|_| !edits.is_empty()) {
            Box::pin(regroup::run(
                bucket,
                &state,
                Closing {
                    edits,
                    ..Closing::default()
                },
            ))
            .await?;
        }
    }
    Ok(())
}
