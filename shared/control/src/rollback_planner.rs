//! The calls by which a client of the API works out a rollback.

use weir_api::PutPolicyReply;
use weir_rules::{Document, Entity, Id};

use crate::rollback::{Restored, Rollback};

/// How often a client plans afresh because an entity was edited.
pub const MAX_PLANS: usize = 8;

/// Why it gives up after that.
pub const KEEPS_CHANGING: &str =
    "the policy's entities keep being edited, so nothing was applied: try again";

/// One namespace, as a client of the API reaches it.
pub trait PolicyServer {
    type Error: From<String>;

    /// `GET /policy`, with the revision's number.
    fn policy(
        &self,
        revision: Option<u64>,
    ) -> impl Future<Output = Result<(u64, Document), Self::Error>>;

    /// `GET /entity`. None if it has no record.
    fn record(&self, id: &Id) -> impl Future<Output = Result<Option<Entity>, Self::Error>>;

    /// Dry-runs the document that restores revision `restored`, while revision `current` is in force.
    fn dry_run(
        &self,
        document: &Document,
        restored: u64,
        current: u64,
    ) -> impl Future<Output = Result<PutPolicyReply, Self::Error>>;
}

/// Finds what a rollback applies.
pub struct RollbackPlanner<'a, Server> {
    server: &'a Server,
    revision: u64,
    current: u64,
    rollback: Rollback,
    standing: Document,
    plans: usize,
}

impl<'a, Server: PolicyServer> RollbackPlanner<'a, Server> {
    /// By default it goes back to the revision before the one in force.
    pub async fn new(server: &'a Server, revision: Option<u64>) -> Result<Self, Server::Error> {
        let (current, standing) = server.policy(None).await?;
        let revision = revision
            .or(current.checked_sub(1))
            .ok_or_else(|| "no policy has been applied, so none can be undone".to_owned())?;
        let (_, earlier) = server.policy(Some(revision)).await?;
        let (_, in_force) = server.policy(Some(current)).await?;
        Ok(Self {
            server,
            revision,
            current,
            rollback: Rollback::new(earlier, in_force),
            standing,
            plans: 0,
        })
    }

    /// The revision that it goes back to.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// What to apply, and its dry run, whose digest goes in `if_changes`. If an edit refuses that apply, plan again.
    pub async fn plan(&mut self) -> Result<(Restored, PutPolicyReply), Server::Error> {
        let revision = self.revision;
        while self.plans < MAX_PLANS {
            self.plans += 1;
            let restored = self.rollback.document(&self.standing).map_err(|mistakes| {
                format!("revision {revision} does not suit the entities as they were edited since: {mistakes}")
            })?;
            let dry_run = self
                .server
                .dry_run(&restored.document, revision, self.current);
            let reply = dry_run.await?;
            let found_edits = self.rollback.spare(&reply.changes);
            // This reading catches an edit from before the plan, and the plan's digest one from after it.
            let standing = self.read_standing().await?;
            let seen = std::mem::replace(&mut self.standing, standing);
            if !found_edits && seen == self.standing {
                return Ok((restored, reply));
            }
        }
        Err(KEEPS_CHANGING.to_owned().into())
    }

    async fn read_standing(&self) -> Result<Document, Server::Error> {
        let (_, mut standing) = self.server.policy(None).await?;
        let ids: Vec<Id> = self.rollback.edited_elsewhere().cloned().collect();
        for id in ids {
            if let Some(record) = self.server.record(&id).await? {
                standing.entities.insert(id, record);
            }
        }
        Ok(standing)
    }
}
