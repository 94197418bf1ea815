//! The regroup: the one protocol that grows, shrinks, levels, rolls and edits a bucket that others are writing to.
//!
//! Close the root, seal every shard, publish the next generation. Each step is conditional on the generation, so
//! whoever finds a closing root can finish the job, and a crash loses nothing.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;
use weir_rules::{Closing, Edit, State, Time, roll};
use weir_store::{Action, BucketItem, Guard, Read, Write};

use super::handle::{Bucket, Needs};
use crate::error::Error;

/// Whoever closed the root gets between this many milliseconds and twice as many to finish undisturbed.
const PATIENCE: u64 = 80;

/// A bucket whose root is closed and whose shards are sealed.
pub(crate) struct Frozen {
    /// What the next generation starts from.
    pub next: State,
    guard: Guard,
}

impl Frozen {
    /// The write that ends the regroup, unless somebody else has.
    pub fn publication(&self, bucket: &Bucket) -> Write {
        let action = Action::Replace {
            state: self.next.clone(),
            guard: self.guard,
            closing: None,
        };
        bucket.write(None, action, self.next.updated_at)
    }
}

/// Makes the bucket [ready](Bucket::is_ready) for a write, by whatever reads and regroups that takes.
pub(crate) async fn prepare(bucket: &mut Bucket, needs: Needs) -> Result<(), Error> {
    loop {
        if is_root_due(bucket) {
            // A first sight is only a guess for the write's condition, so it may as well be the cheap kind.
            let first = bucket.view.lock().root.is_none();
            bucket
                .read(
                    &[None],
                    if first {
                        Read::Eventual
                    } else {
                        Read::Consistent
                    },
                )
                .await?;
        }
        bucket.confirm_limits().await?;
        let root = {
            let view = bucket.view.lock();
            if bucket.is_ready(&view, needs) {
                return Ok(());
            }
            if !bucket.is_confirmed(&view) {
                continue;
            }
            view.root.clone()
        };
        match root {
            None => create(bucket).await?,
            Some(root) if root.closing.is_some() => Box::pin(wait_out(bucket, &root)).await?,
            Some(root) => {
                let edits = Vec::from_iter(needs.open_sessions.then_some(Edit::OpenSessions));
                Box::pin(run(
                    bucket,
                    &root.state,
                    Closing {
                        edits,
                        ..Closing::default()
                    },
                ))
                .await?;
            }
        }
    }
}

/// Whether the root is unknown, or must be read in this call: because a shard was found not to be open, or because
/// a roll seems due, which somebody else has most likely made already.
fn is_root_due(bucket: &Bucket) -> bool {
    let cx = bucket.cx();
    let view = bucket.view.lock();
    let to_open = || {
        view.shards
            .values()
            .any(|(item, seen)| item.is_none() && seen.is_fresh(cx))
    };
    let to_roll = || {
        view.state(None)
            .is_some_and(|state| !state.is_current(&bucket.limits, cx.now))
    };
    view.root_seen.is_none() || !view.has_fresh_root(cx) && (to_open() || to_roll())
}

async fn create(bucket: &Bucket) -> Result<(), Error> {
    let now = bucket.cx().now;
    let action = Action::Replace {
        state: roll(None, &bucket.limits, now),
        guard: Guard::Missing,
        closing: None,
    };
    bucket
        .send_idempotent(bucket.write(None, action, now))
        .await
        .map(drop)
}

/// Ends the generation of `state`, unless somebody else already has or is about to.
pub(crate) async fn run(bucket: &mut Bucket, state: &State, closing: Closing) -> Result<(), Error> {
    if close(bucket, state, closing).await? {
        finish(bucket).await?;
    }
    Ok(())
}

/// The same for the generation in view, but it stops short of publishing. Until that, nothing can be charged.
pub(crate) async fn freeze(bucket: &mut Bucket) -> Result<Option<Frozen>, Error> {
    let Some(state) = bucket.view.lock().state(None).cloned() else {
        return Ok(None);
    };
    if close(bucket, &state, Closing::default()).await? {
        seal_all(bucket).await
    } else {
        Ok(None)
    }
}

/// Says whether it was this call that closed the root.
async fn close(bucket: &Bucket, state: &State, closing: Closing) -> Result<bool, Error> {
    let closing = Closing {
        at: bucket.cx().instance.now(),
        ..closing
    };
    let generation = state.terms.generation;
    let action = Action::Close {
        generation,
        closing,
    };
    let write = bucket.write(None, action, bucket.cx().now.max(state.updated_at));
    loop {
        match bucket.offer_idempotent(&write).await? {
            Ok(ours) => return Ok(ours),
            Err(blocked) => bucket.cx().pause(blocked).await?,
        }
        // A refused write uses up throughput too. If all who want to close a hot root kept sending theirs, the one who
        // did close it could not publish.
        let has_ended =
            |root: &BucketItem| root.closing.is_some() || root.state.terms.generation != generation;
        if let Some(root) = bucket.read_root().await?.filter(has_ended) {
            return Ok(root.writer == write.id);
        }
    }
}

/// Gives whoever closed the root a moment to finish, then finishes for them.
async fn wait_out(bucket: &mut Bucket, closed: &BucketItem) -> Result<(), Error> {
    let cx = bucket.cx();
    let abandoned = closed
        .closing
        .as_ref()
        .is_some_and(|closing| cx.now - closing.at > 4 * PATIENCE as i64);
    let patience = if abandoned {
        0
    } else {
        PATIENCE + cx.instance.random(PATIENCE)
    };
    let give_up = Instant::now() + Duration::from_millis(patience);
    loop {
        if !abandoned {
            bucket
                .cx()
                .pause(Error::Overloaded(
                    "the bucket's shards are being regrouped".into(),
                ))
                .await?;
        }
        let taking_over = Instant::now() >= give_up;
        if taking_over {
            // Shows which shards are sealed, so that each caller who takes over has less left to write.
            bucket.read_whole(Read::Consistent).await?;
        } else {
            bucket.read_root().await?;
        }
        if bucket.view.lock().generation() != Some(closed.state.terms.generation) {
            return Ok(());
        }
        if taking_over {
            return finish(bucket).await;
        }
    }
}

/// Seals the shards of a closing root and publishes the next generation.
pub(crate) async fn finish(bucket: &mut Bucket) -> Result<(), Error> {
    if let Some(frozen) = seal_all(bucket).await? {
        bucket.send_idempotent(frozen.publication(bucket)).await?;
    }
    Ok(())
}

/// `None` if the regroup is already over.
async fn seal_all(bucket: &mut Bucket) -> Result<Option<Frozen>, Error> {
    let Some(root) = bucket.view.lock().root.clone() else {
        return Ok(None);
    };
    let Some(closing) = &root.closing else {
        return Ok(None);
    };
    let sealed = match root.state.terms.shards {
        1 => Some(vec![root.clone()]),
        count => try_join_all((0..count).map(|shard| seal(bucket, &root.state, shard)))
            .await?
            .into_iter()
            .collect(),
    };
    let Some(sealed) = sealed else {
        bucket.view.lock().root_seen = None;
        return Ok(None);
    };
    bucket.confirm_limits().await?;
    let writes = sealed.iter().map(|shard| shard.writes).sum();
    let states = Vec::from_iter(sealed.into_iter().map(|shard| shard.state));
    let now = bucket.cx().now.max(root.state.updated_at);
    Ok(Some(Frozen {
        next: weir_rules::regroup(&states, writes, closing, &bucket.limits, now),
        guard: Guard::unchanged(Some(&root)),
    }))
}

/// A shard's final state, as the table gave it, or `None` if the regroup is already over.
async fn seal(bucket: &Bucket, root: &State, shard: u8) -> Result<Option<BucketItem>, Error> {
    let generation = root.terms.generation;
    loop {
        // A seal's time only sets its TTL, and a shard that holds money must have none.
        let at = if root.expires_at() == Time::END {
            Time::END
        } else {
            bucket.cx().now
        };
        let closing = Closing {
            at,
            ..Closing::default()
        };
        let action = {
            let view = bucket.view.lock();
            if view.root_seen.is_none() || view.generation() != Some(generation) {
                return Ok(None);
            }
            match view.shards.get(&shard) {
                Some((Some(item), _)) if item.closing.is_some() => return Ok(Some(item.clone())),
                // Written with the root's state, so that nobody can open it late.
                Some((None, _)) => Action::Replace {
                    state: root.clone(),
                    guard: Guard::Behind,
                    closing: Some(closing),
                },
                _ => Action::Close {
                    generation,
                    closing,
                },
            }
        };
        bucket
            .send_idempotent(bucket.write(Some(shard), action, root.updated_at))
            .await?;
    }
}
