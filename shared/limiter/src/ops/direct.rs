//! Whether an acquire's charges can be written directly, without a transaction, and what must be read before that.

use futures_util::future::try_join_all;
use weir_rules::{State, Time};

use super::charges::BucketCharge;
use crate::bucket::{Bucket, Probe, scaling};
use crate::context::Context;
use crate::error::Error;

/// Longer than an acquire and its return take, together with the skew between clocks.
const NEAR_AN_EDGE: i64 = 15 * Time::SECOND;

/// How charges are to be written.
pub(super) enum Way {
    Directly,
    /// With the turn that other requests wait for, if it is to try a throttled bucket.
    InTransaction(Option<Probe>),
}

/// Reads the buckets that are not to be written unseen. It takes a transaction if a return might be needed and could
/// go wrong.
pub(super) async fn prepare(cx: &Context, all: &[BucketCharge]) -> Result<Way, Error> {
    if all.iter().all(BucketCharge::is_in_batch) {
        return Ok(Way::Directly);
    }
    let may_need_a_return = all.len() > 1;
    // Under throttling a return can fail as easily as a charge.
    if may_need_a_return && let Some(throttled) = all.iter().find(|charge| charge.is_throttled()) {
        // A request that looks like being refused neither waits for a turn nor keeps one.
        let fits = || all.iter().all(BucketCharge::fits);
        if !fits() {
            return Ok(Way::InTransaction(None));
        }
        if let Some(probe) = Box::pin(Probe::wait_for(&throttled.bucket)).await? {
            return Ok(Way::InTransaction(fits().then_some(probe)));
        }
    }
    try_join_all(
        to_read(all)
            .into_iter()
            .filter(|charge| !charge.is_in_batch())
            .map(|charge| charge.bucket.refresh()),
    )
    .await?;
    // An alert fires once, and the stream shows a charge that is then returned like any other.
    let cannot_be_undone = |charge: &BucketCharge| {
        has_credit_near_an_edge(&charge.bucket, cx.now) || charge.would_alert()
    };
    if may_need_a_return && all.iter().any(cannot_be_undone) {
        return Ok(Way::InTransaction(None));
    }
    Ok(Way::Directly)
}

fn to_read(all: &[BucketCharge]) -> Vec<&BucketCharge> {
    let any_needs_a_look = all
        .iter()
        .any(|charge| needs_a_look(charge, all.len() == 1));
    if !any_needs_a_look || !all.iter().all(BucketCharge::fits) {
        return all
            .iter()
            .filter(|charge| may_draw_on_credit_unseen(&charge.bucket))
            .collect();
    }
    // Reading every shard of a busy parent for each child that is new here would cost far more than it saves.
    let has_session = all.iter().any(|charge| charge.bucket.limits.has_session());
    let worth_it = |charge: &&BucketCharge| {
        has_session || needs_a_look(charge, false) || scaling::is_quiet(&charge.bucket)
    };
    all.iter().filter(worth_it).collect()
}

/// Whether to read before writing directly. A lone, unsharded bucket's one write decides everything. Any other charge
/// may have to be given back, and that cannot close a session again.
fn needs_a_look(BucketCharge { bucket, .. }: &BucketCharge, alone: bool) -> bool {
    let limits = &bucket.limits;
    let view = bucket.view.lock();
    let opens =
        |state: &State| state.has_closed_session() || !state.is_current(limits, bucket.cx().now);
    let one_write = alone && limits.shards() == 1 && view.shard_count() == 1;
    !one_write
        && (view.root_seen.is_none() || limits.has_session() && view.state(None).is_none_or(opens))
}

/// A lease says what it drew on credit, which on a sharded bucket only all the shards together can show.
fn may_draw_on_credit_unseen(bucket: &Bucket) -> bool {
    let state = bucket
        .view
        .lock()
        .state(None)
        .map(|state| state.terms.clone());
    state.is_some_and(|terms| terms.shards > 1 && terms.has_credit()) && scaling::is_quiet(bucket)
}

/// A return has no receipt, so after a reset or an expiry it cannot tell which credit its charge drew on.
fn has_credit_near_an_edge(bucket: &Bucket, now: Time) -> bool {
    let view = bucket.view.lock();
    view.state(None)
        .is_some_and(|State { terms, .. }| terms.has_credit() && terms.until - now < NEAR_AN_EDGE)
}
