//! The regroup: the one protocol that grows, shrinks, levels, rolls and edits a bucket that others are writing to.
//!
//! Close the root, seal every shard, publish the next generation. Each step is conditional on the generation, so
//! whoever finds a closing root can finish the job, and a crash loses nothing.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;
use weir_rules::{Closing, Edit, State, regroup, roll};
use weir_store::{Action, BucketItem, Guard, Read};

use crate::{Error, bucket::Bucket, view::View};

/// Whoever closed the root gets between this many milliseconds and twice as many to finish undisturbed.
const PATIENCE: u64 = 80;

/// What a caller needs of a bucket before it writes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs {
    /// Session quotas must be open.
    pub opening: bool,
    /// A roll must be stored already, since the caller's write cannot carry it or keeps losing to other writers.
    pub rolled: bool,
}

impl Bucket<'_> {
    /// Brings the view to a generation that takes charges, or to an unsharded root that can roll with the charge.
    pub async fn prepare(&mut self, needs: Needs) -> Result<(), Error> {
        loop {
            if self.is_root_due() {
                // A first sight is only a guess for the write's condition, so it may as well be the cheap kind.
                let first = self.view.lock().root.is_none();
                self.read(
                    &[None],
                    if first {
                        Read::Eventual
                    } else {
                        Read::Consistent
                    },
                )
                .await?;
            }
            self.confirm_limits().await?;
            let (root, now) = {
                let view = self.view.lock();
                if self.is_ready(&view, needs) {
                    return Ok(());
                }
                if !self.is_confirmed(&view) {
                    continue;
                }
                (view.root.clone(), self.now(&view))
            };
            let Some(root) = root else {
                let action = Action::Replace {
                    state: roll(None, &self.limits, now),
                    guard: Guard::Missing,
                    closing: None,
                };
                self.send_idempotent(self.write(None, action, now)).await?;
                continue;
            };

            if root.closing.is_some() {
                self.wait_out(&root).await?;
            } else {
                let edits = Vec::from_iter(needs.opening.then_some(Edit::OpenSessions));
                self.regroup(
                    &root.state,
                    Closing {
                        edits,
                        ..Closing::default()
                    },
                )
                .await?;
            }
        }
    }

    pub fn is_ready(&self, view: &View, needs: Needs) -> bool {
        let can_roll = self.limits.shards() == 1 && view.shard_count() == 1 && !needs.rolled;
        view.root
            .as_ref()
            .map_or(can_roll, |BucketItem { state, closing, .. }| {
                let usable = state.is_current(&self.limits, self.now(view))
                    && !(needs.opening && state.has_closed_session());
                closing.is_none() && (usable || can_roll && self.is_confirmed(view))
            })
    }

    /// Whether the root is unknown, or must be read in this call: because a shard was found not to be open, or because
    /// a roll seems due, which somebody else has most likely made already.
    fn is_root_due(&self) -> bool {
        let view = self.view.lock();
        let to_open = || {
            view.shards
                .values()
                .any(|(item, seen)| item.is_none() && self.call.saw(Some(*seen)))
        };
        let to_roll = || {
            view.state(None)
                .is_some_and(|state| !state.is_current(&self.limits, self.call.now))
        };
        view.root_seen.is_none() || !self.call.saw(view.root_seen) && (to_open() || to_roll())
    }

    /// Ends the generation of `state`, unless somebody else already has or is about to.
    pub async fn regroup(&mut self, state: &State, closing: Closing) -> Result<(), Error> {
        let action = Action::Close {
            generation: state.terms.generation,
            closing: Closing {
                at: self.call.limiter.now(),
                ..closing
            },
        };
        if self
            .send_idempotent(self.write(None, action, self.call.now.max(state.updated_at)))
            .await?
        {
            self.finish().await?;
        }
        Ok(())
    }

    /// Gives whoever closed the root a moment to finish, then finishes for them.
    async fn wait_out(&mut self, closed: &BucketItem) -> Result<(), Error> {
        let abandoned = closed
            .closing
            .as_ref()
            .is_some_and(|closing| self.call.now - closing.at > 4 * PATIENCE as i64);
        let patience = if abandoned {
            0
        } else {
            PATIENCE + self.call.limiter.random(PATIENCE)
        };
        let give_up = Instant::now() + Duration::from_millis(patience);
        loop {
            if !abandoned {
                self.call
                    .pause(Error::Overloaded(
                        "the bucket's shards are being regrouped".into(),
                    ))
                    .await?;
            }
            let taking_over = Instant::now() >= give_up;
            if taking_over {
                // Shows which shards are sealed, so that each caller who takes over has less left to write.
                self.survey(Read::Consistent).await?;
            } else {
                self.read(&[None], Read::Consistent).await?;
            }
            if self.view.lock().generation() != Some(closed.state.terms.generation) {
                return Ok(());
            }
            if taking_over {
                return self.finish().await;
            }
        }
    }

    /// Seals the shards of a closing root and publishes the next generation.
    pub async fn finish(&mut self) -> Result<(), Error> {
        let Some(root) = self.view.lock().root.clone() else {
            return Ok(());
        };
        let Some(closing) = &root.closing else {
            return Ok(());
        };
        let sealed = match root.state.terms.shards {
            1 => Some(vec![root.clone()]),
            count => try_join_all((0..count).map(|shard| self.seal(&root.state, shard)))
                .await?
                .into_iter()
                .collect(),
        };
        let Some(sealed) = sealed else {
            self.view.lock().root_seen = None;
            return Ok(());
        };
        self.confirm_limits().await?;
        let writes = sealed.iter().map(|shard| shard.writes).sum();
        let states: Vec<_> = sealed.into_iter().map(|shard| shard.state).collect();
        let state = regroup(
            &states,
            writes,
            closing,
            &self.limits,
            self.call.now.max(root.state.updated_at),
        );
        let at = state.updated_at;
        let action = Action::Replace {
            state,
            guard: Guard::unchanged(Some(&root)),
            closing: None,
        };
        self.send_idempotent(self.write(None, action, at))
            .await
            .map(drop)
    }

    /// A shard's final state, or `None` if the regroup is already over.
    async fn seal(&self, root: &State, shard: u8) -> Result<Option<BucketItem>, Error> {
        let generation = root.terms.generation;
        loop {
            let closing = Closing {
                at: self.call.now,
                ..Closing::default()
            };
            let action = {
                let view = self.view.lock();
                if view.root_seen.is_none() || view.generation() != Some(generation) {
                    return Ok(None);
                }
                match view.shards.get(&shard) {
                    Some((Some(item), _)) if item.closing.is_some() => {
                        return Ok(Some(item.clone()));
                    }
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
            self.send_idempotent(self.write(Some(shard), action, root.updated_at))
                .await?;
        }
    }
}
